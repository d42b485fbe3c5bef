"""The common constructor of `Minds`, `Reviews` and the other classes that work on a `Memory`."""

from typing import Self

from trinitas.memory.api import Memory


class Capability:
    """A feature on an open `Memory`. It reads and writes through `self.store`, with that memory's scope."""

    def __init__(self, memory: Memory) -> None:
        self.store = memory.store

    @classmethod
    def over(cls, memory: Memory) -> Self:
        """Another spelling of the constructor, which `docs/python.md` shows."""
        return cls(memory)
