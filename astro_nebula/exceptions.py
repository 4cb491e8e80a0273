"""Errors and warnings. Each error is also the built-in that a caller would already catch."""


class NebulaError(Exception):
    """A problem that the user can mend. Its message names the cause and the remedy."""


class InputError(NebulaError, ValueError):
    """A table, image, file or option cannot be used."""


class BackendError(NebulaError, RuntimeError):
    """A backend is unknown, fails to load, or breaks its contract."""


class ServiceError(NebulaError, ConnectionError):
    """A remote service gave no usable answer."""


class OutputExistsError(NebulaError, FileExistsError):
    """An output exists, and overwriting was not asked for."""


class NebulaWarning(UserWarning):
    """The result stands, but the user should know how it was reached."""
