"""One module for each `firl` command."""
