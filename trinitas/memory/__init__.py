"""What users keep. Each module adds one group of methods to `Core`, and `Memory` has them all."""

from trinitas.memory.dialog import Dialog
from trinitas.memory.editing import Editing
from trinitas.memory.forgetting import Forgetting
from trinitas.memory.overview import Overview
from trinitas.memory.recalling import Recalling
from trinitas.memory.summaries import Summaries
from trinitas.memory.upkeep import Upkeep
from trinitas.memory.work import Work


class Memory(Recalling, Dialog, Editing, Forgetting, Work, Summaries, Overview, Upkeep):
    """A store of memories. It is safe to share between threads, and its file between processes.

    >>> with Memory(ns="shop") as memory:
    ...     memory.capture("Refunds over 500 euros need a second approval.", "decision")
    ...     hits = memory.search("who signs off large refunds?")
    """
