"""Convert values on their way to PostgreSQL and back.

PostgreSQL's text cannot hold NUL. So NUL is stored as U+FDD0 and "0", and U+FDD0 itself, which Unicode keeps
for such uses, as U+FDD0 and "1". Every text comes back as it was given.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from trinitas.store.database import Row

if TYPE_CHECKING:
    from trinitas.store.indexes import Ints

_MARK = "\ufdd0"


def to_database(value: object) -> object:
    """A value as it is sent. A list becomes the text of an array, whose type the statement decides."""
    if isinstance(value, str):
        return _escaped(value)
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, list | tuple):
        return _array(value)
    return value


def from_database(row: Row) -> Row:
    """A row as the store functions expect it."""
    return tuple([_plain(value) if isinstance(value, str | Decimal) else value for value in row])


def numbers(joined: bytes | None) -> "Ints":
    """The numbers in `string_agg(int8send(…), '')`, which is many times faster than a row for each."""
    import numpy as np

    return np.frombuffer(joined or b"", ">i8").astype(np.int64)


def _escaped(text: str) -> str:
    return text.replace(_MARK, f"{_MARK}1").replace("\0", f"{_MARK}0")


def _plain(value: str | Decimal) -> str | int:
    if isinstance(value, Decimal):  # a sum of whole numbers
        return int(value)
    return value.replace(f"{_MARK}0", "\0").replace(f"{_MARK}1", _MARK) if _MARK in value else value


def _array(items: Sequence[Any]) -> str:
    """Write an array as text. psycopg can do so too, but takes ten times as long over a list of keys."""
    if items and isinstance(items[0], bytes):
        items = [f"\\x{item.hex()}" for item in items]
    if items and isinstance(items[0], str):
        items = ['"' + _escaped(item).replace("\\", "\\\\").replace('"', '\\"') + '"' for item in items]
    return "{" + ",".join(map(str, items)) + "}"
