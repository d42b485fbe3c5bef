"""What users keep. Each module adds one group of methods to `Core`, and `Memory` has them all."""

from trinitas.memory.dialog import Dialog
from trinitas.memory.notes import Notes
from trinitas.memory.upkeep import Upkeep


class Memory(Notes, Dialog, Upkeep):
    """A store of memories. It is safe to share between threads, and its file between processes.

    >>> with Memory(ns="shop") as memory:
    ...     memory.capture("Refunds over 500 euros need a second approval.", "decision")
    ...     hits = memory.search("who signs off large refunds?")
    """
