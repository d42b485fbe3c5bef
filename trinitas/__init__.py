"""Lasting, local memory for AI agents. `Memory` is the way in."""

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
