"""The indexes that a database engine keeps for search. All can be rebuilt from the memories.

Reads that may cover a million memories return numpy arrays. numpy is imported only by those, since a server
answers its handshake without it.
"""

import enum
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from trinitas.store.filters import Filter

    Ints = NDArray[np.integer[Any]]

NamespaceNumbers = Sequence[int] | None
"""Namespaces by the numbers that `namespaces.numbers` gives. None means all of them."""


CURATED = "_curated"
"""A term that no text can give. Curated memories have it in their first passage."""


class KeywordEntry(NamedTuple):
    """One passage as the keyword index takes it."""

    id: int
    """As `passages.id_of` gives it."""
    ns: int
    terms: str
    """Joined by spaces. Those of a phrase are side by side."""


class KeywordIndex(ABC):
    """Which passages have which terms. It only finds them: `search` does the scoring."""

    @abstractmethod
    def add(self, entries: Sequence[KeywordEntry]) -> None:
        """Index every passage of some memories that are not in the index."""

    @abstractmethod
    def remove(self, keys: Sequence[int]) -> None:
        """Take every passage of these memories out of the index."""

    @abstractmethod
    def occurrences(self, terms: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> "list[Ints]":
        """For each term, a passage's id for each time that it has it, up to `limit` a namespace.

        The ids of one passage are side by side.
        """

    @abstractmethod
    def newest_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> "Ints":
        """The highest ids of the passages that have these terms side by side, up to `limit` a namespace."""

    @abstractmethod
    def keys_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> list[int]:
        """As `newest_with`, without numpy, for a term that only first passages have. Their ids are keys."""

    @abstractmethod
    def curated_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> list[int]:
        """As `keys_with`, for curated memories only. An empty phrase matches all of those."""

    @abstractmethod
    def term_counts(self, ids: Sequence[int], terms: Sequence[str]) -> list[list[int]]:
        """For each term, how often each of these passages has it."""

    @abstractmethod
    def terms_starting(self, prefix: str, namespaces: NamespaceNumbers, limit: int) -> list[str]:
        """Terms in use that start with `prefix`, in alphabetical order."""

    @abstractmethod
    def count_unindexed(self) -> int:
        """How many memories are missing from this index or from the catalog."""


class Flag(enum.IntEnum):
    """The bits of `Facts.flags`."""

    EXISTS = 1
    ARCHIVED = 2
    SUPERSEDED = 4
    PINNED = 8
    TURN = 16
    ASKS = 32
    NOT_ENGLISH = 64
    SEVERAL_PASSAGES = 128


class Facts(NamedTuple):
    """What ranking needs to know of one memory. A deleted memory has nothing but its key."""

    key: int
    ns: int = 0
    flags: int = 0
    importance: int = 0
    """In hundredths."""
    length: int = 0
    """In terms."""
    previous: int = 0
    """The key of the turn before."""
    session: int = 0
    speaker: int = 0
    created: int = 0
    expires: int = 0


FACT_TYPES = "IIBBIIIIqq"
"""The type of each field of `Facts`, as `struct` and numpy both spell it."""
FACT_PACKING = struct.Struct("<" + FACT_TYPES)
FACT_FIELDS = [(name, "<" + code) for name, code in zip(Facts._fields, FACT_TYPES, strict=True)]
"""How facts are stored: packed by `struct`, and read back by numpy."""
STORED_FACTS = f"substr(facts, 1, {FACT_PACKING.size})"
"""The SQL that reads them. Rows from formats 1 and 2 end in further fields, which nothing uses."""


class Changes(NamedTuple):
    """What has changed in the catalog since a reader last looked."""

    position: object
    """How far the reader has come once it has taken these."""
    highest_key: int
    chunks: "Iterable[NDArray[np.void]]"
    """Arrays with the fields of `Facts`."""


class Catalog(ABC):
    """The `Facts` of every memory, as a log of changes that each process follows into its own arrays."""

    @abstractmethod
    def put(self, facts: Sequence[Facts]) -> None:
        """Replace the facts of these memories."""

    @abstractmethod
    def revision(self) -> object:
        """A value that changes with every write to a memory."""

    @abstractmethod
    def changes(self, namespaces: Sequence[str] | None, after: object) -> Changes | None:
        """The changes since an earlier position, or all facts if `after` is None.

        They cover at least these namespaces, which must be the same each time. The result is None if the
        position is no longer valid, as after a restore.
        """

    @abstractmethod
    def facts(self, keys: Sequence[int]) -> "NDArray[np.void]":
        """The facts of these memories, in any order."""

    @abstractmethod
    def keys(self, wanted: "Filter") -> "Ints":
        """The keys of the memories that pass a filter."""


class SketchChunk(NamedTuple):
    """Some passages' sketches: their vectors at one bit a dimension."""

    keys: "Ints"
    """The memory that each passage is from."""
    bits: "Ints"
    """A row of 64-bit words for each passage."""


class Codes(NamedTuple):
    """Passages' vectors at one byte a dimension, for a list of memories."""

    owners: "Ints"
    """The places in that list of the memories that have vectors."""
    counts: "Ints"
    """How many passages each of those has."""
    matrix: "Ints"
    """A row for each passage."""


class StoredVectors(NamedTuple):
    """One model's vectors of one memory, in a form that any engine can take."""

    key: int
    model: int
    codes: bytes
    passages: int
    bits: bytes

    def sketches(self) -> list[bytes]:
        """The bits of each passage."""
        width = len(self.bits) // self.passages
        return [self.bits[start : start + width] for start in range(0, len(self.bits), width)]


class Nearest(NamedTuple):
    """Passages, nearest first."""

    keys: "Ints"
    """The memory that each is from."""
    distances: "Ints"
    """In bits."""


class VectorStore(ABC):
    """Each model's vectors for the passages of each memory."""

    def put(self, model: int, key: int, codes: "Ints", bits: "Ints") -> None:
        """Store a memory's vectors in both forms, with a row for each passage."""
        self.put_stored(StoredVectors(key, model, codes.tobytes(), len(bits), bits.tobytes()))

    @abstractmethod
    def put_stored(self, vectors: StoredVectors) -> None:
        """Store a memory's vectors. It must have none of that model yet."""

    @abstractmethod
    def remove(self, key: int) -> None:
        """Delete a memory's vectors, of every model."""

    @abstractmethod
    def remove_some(self, keep_model: int | None) -> bool:
        """Delete a batch of other models' vectors. Return True once none is left."""

    @abstractmethod
    def codes(self, model: int, dimensions: int, keys: Sequence[int]) -> Codes:
        """The vectors of these memories."""

    @abstractmethod
    def stored(self, keys: Sequence[int]) -> list[StoredVectors]:
        """Every model's vectors of these memories, by key and model."""


class ScannedVectors(VectorStore):
    """Vectors whose sketches each process loads and scans for itself."""

    @abstractmethod
    def head(self) -> int:
        """The number of the newest `put`. No lower one may commit later."""

    @abstractmethod
    def sketches(self, model: int, words: int, after: int, through: int) -> Iterator[SketchChunk]:
        """The sketches that were put between two heads, in chunks. Each is `words` words wide."""


class SearchedVectors(VectorStore):
    """Vectors whose sketches the database searches."""

    @abstractmethod
    def nearest_in(
        self, model: int, bits: "Ints", namespaces: NamespaceNumbers, is_turn: bool, count: int
    ) -> Nearest:
        """The passages nearest to a sketch among the turns of some namespaces, or among their notes."""

    @abstractmethod
    def nearest_among(self, model: int, bits: "Ints", keys: Sequence[int], count: int) -> Nearest:
        """The passages nearest to a sketch among these memories."""
