"""Exceptions and warnings."""


class InputError(ValueError):
    """The data, a file or an option cannot be used. The message gives the cause and the remedy."""


class NearfoldWarning(UserWarning):
    """A result was produced, but there is something about it that the user should know."""
