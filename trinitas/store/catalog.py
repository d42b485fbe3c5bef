"""What ranking needs of each memory, packed so that a million load in a fraction of a second."""

import enum
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trinitas.store.database import Transaction

CHUNK = 50_000


class Flag(enum.IntEnum):
    EXISTS = 1
    ARCHIVED = 2
    SUPERSEDED = 4
    PINNED = 8
    TURN = 16
    ASKS = 32
    NOT_LATIN = 64


class Facts(NamedTuple):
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
    about_start: float = 0
    about_end: float = 0
    """The period that the text speaks of, in days since 1970."""


CODES = "IIBBIIIIqqff"
"""The `struct` code of each field, which numpy reads in the same way."""

_PACKING = struct.Struct("<" + CODES)


def put(tx: Transaction, facts: Sequence[Facts]) -> None:
    rows = [(one.key, _PACKING.pack(*one)) for one in facts]
    tx.executemany("INSERT OR REPLACE INTO catalog (key, facts) VALUES (?, ?)", rows)


def head(tx: Transaction) -> tuple[int, int]:
    """The newest change, and the highest key."""
    query = "SELECT (SELECT max(seq) FROM catalog), (SELECT max(key) FROM catalog)"
    seq, key = tx.execute(query).get
    return seq or 0, key or 0


def changes(tx: Transaction, after: int, through: int) -> Iterator[bytes]:
    """The packed facts of the memories that changed, in chunks."""
    query = "SELECT CAST(group_concat(facts, '') AS BLOB) FROM catalog WHERE seq > ? AND seq <= ?"
    for start in range(after, through, CHUNK):
        yield tx.execute(query, (start, start + CHUNK)).get or b""
