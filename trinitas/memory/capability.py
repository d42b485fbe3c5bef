"""The common constructor of `Minds`, `Reviews` and the other classes that work on a `Memory`."""

import os
from typing import TYPE_CHECKING, Any, Self

from trinitas.memory.api import Memory


class Capability:
    """A feature that is handed the open store, as `self.store`, and reads and writes through that alone."""

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, memory: Memory | None = None, **options: Any
    ) -> None:
        """Work on `memory`. Without one, open a `Memory` with the other arguments."""
        self._memory = Memory(path, **options) if memory is None else memory
        self.store = self._memory.store

    @classmethod
    def over(cls, memory: Memory) -> Self:
        """This feature on a store that is open already, with the same scope: `Minds.over(memory)`."""
        return cls(memory=memory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._memory.close()

    if not TYPE_CHECKING:  # hidden from mypy, so that our own code cannot lean on it

        def __getattr__(self, name):
            """Offer the methods of `Memory` too. Users' programs may call `minds.search` or `minds.close`."""
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(self._memory, name)
