"""The things that the executive can be asked to do, one to a module."""
