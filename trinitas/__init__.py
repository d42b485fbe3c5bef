"""Lasting, local memory for AI agents. `Memory` is the way in."""

from trinitas.errors import Forbidden, InvalidInput, NotFound, StoreError, TrinitasError
from trinitas.memory import Memory
from trinitas.records import Hit, Record, Results, Saved

__version__ = "0.1.0"
__all__ = [
    "Forbidden",
    "Hit",
    "InvalidInput",
    "Memory",
    "NotFound",
    "Record",
    "Results",
    "Saved",
    "StoreError",
    "TrinitasError",
]
