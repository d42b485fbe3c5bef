"""Lasting, local memory for AI agents. `Memory` is the way in."""

TYPE_CHECKING = False  # `typing` is not imported for this alone
if TYPE_CHECKING:
    from trinitas.errors import Forbidden, InvalidInput, ModelError, NotFound, StoreError, TrinitasError
    from trinitas.memory import Memory
    from trinitas.records import (
        Forgotten,
        Hit,
        Link,
        Page,
        Recalled,
        Record,
        Results,
        Saved,
        SessionStats,
        Stats,
        Task,
    )

__version__ = "0.1.0"
__all__ = [
    "Forbidden",
    "Forgotten",
    "Hit",
    "InvalidInput",
    "Link",
    "Memory",
    "ModelError",
    "NotFound",
    "Page",
    "Recalled",
    "Record",
    "Results",
    "Saved",
    "SessionStats",
    "Stats",
    "StoreError",
    "Task",
    "TrinitasError",
]


def __getattr__(name: str) -> object:
    """The names are imported on first use, so that a command pays only for what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'trinitas' has no attribute {name!r}")
    from trinitas import errors, memory, records

    return next(getattr(module, name) for module in (errors, records, memory) if hasattr(module, name))
