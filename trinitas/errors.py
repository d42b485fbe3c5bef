"""Failures that a user can act on. Each message names the cause and the way out."""


class TrinitasError(Exception):
    """The base of all the others. When one is raised, nothing was changed."""


class InvalidInput(TrinitasError, ValueError):
    """An argument or a setting is wrong."""


class NotFound(TrinitasError, LookupError):
    """There is no such thing, or the caller may not see it."""


class Forbidden(TrinitasError):
    """The caller's token or the server's mode does not allow it."""


class Conflict(TrinitasError):
    """Somebody else changed a memory after the caller had read it."""


class StoreError(TrinitasError):
    """The database cannot be used: it is foreign, newer, damaged, locked or out of room."""


class Unavailable(StoreError):
    """A server cannot be reached or is busy, whatever it is asked."""


class ModelError(TrinitasError):
    """A model cannot be fetched, loaded or reached."""


class NoRuntime(ModelError):
    """No model can run here, since ONNX Runtime is not installed. On some machines that is to be expected."""
