"""Failures that the user can mend."""


class InputError(Exception):
    """A bad call or input. The message is one line that names the cause; the command exits with 2."""


class BackendError(Exception):
    """The models' process failed. The message is one line that names the cause; the command exits with 1."""
