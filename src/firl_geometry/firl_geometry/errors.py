"""The exceptions that every package raises. Their messages are one line, fit to show a user."""


class FirlError(Exception):
    """The task failed. The `firl` command exits with 1."""


class InputError(FirlError, ValueError):
    """A file, argument or parameter is wrong. The `firl` command exits with 2."""
