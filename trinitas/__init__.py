"""Lasting, local memory for AI agents. `Memory` is the way in."""

TYPE_CHECKING = False  # `typing` is not imported for this alone
if TYPE_CHECKING:
    from trinitas.errors import Forbidden, InvalidInput, ModelError, NotFound, StoreError, TrinitasError
    from trinitas.memory import Memory
    from trinitas.minds.library import Minds
    from trinitas.reasoning.distilling import Distiller
    from trinitas.reasoning.reasoner import Reasoner
    from trinitas.reasoning.reviews import Reviews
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

__version__ = "0.3.0"
__all__ = [
    "Distiller",
    "Forbidden",
    "Forgotten",
    "Hit",
    "InvalidInput",
    "Link",
    "Memory",
    "Minds",
    "ModelError",
    "NotFound",
    "Page",
    "Reasoner",
    "Recalled",
    "Record",
    "Results",
    "Reviews",
    "Saved",
    "SessionStats",
    "Stats",
    "StoreError",
    "Task",
    "TrinitasError",
]
_MODULES = (
    "errors",
    "records",
    "memory",
    "minds.library",
    "reasoning.reviews",
    "reasoning.reasoner",
    "reasoning.distilling",
)


def __getattr__(name: str) -> object:
    """The names are imported on first use, so that a command pays only for what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'trinitas' has no attribute {name!r}")
    import importlib

    modules = (importlib.import_module(f"trinitas.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
