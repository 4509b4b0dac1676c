"""The errors that leaktrace raises."""


class Error(Exception):
    """The base of every error of ours. Its message is one line that names the cause."""


class InputError(Error, ValueError):
    """An argument or a file that cannot be used."""
