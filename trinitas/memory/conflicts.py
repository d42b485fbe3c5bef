"""What a sync keeps when two sides changed one field of a memory, each without seeing the other's change.

The memory has one side's value. The others are in its `details`, so they are exported, backed up and
forgotten with it. A conflict is settled when they are taken out, and the next sync passes that on.
"""

import json
import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from trinitas.records import CONFLICTS, Record


class Winner(msgspec.Struct, frozen=True):
    """Who gave a field the value that is in use, and when."""

    by: str
    at: datetime
    checksum: int
    """Of that value, since an edit may have replaced it."""


class Rival(msgspec.Struct, frozen=True):
    """A value that another person or machine gave to a field. `sync/fields.py` names the fields."""

    field: str
    value: Any
    by: str
    at: datetime
    road: str = ""
    """The sync that found it: `team` or `machines`."""
    lost_to: Winner | None = None

    def is_same(self, field: str, value: Any) -> bool:
        """Return whether a field's value says what this one says."""
        return field == self.field and described(field, value) == described(field, self.value)

    def has_lost_to(self, value: Any) -> bool:
        """Return whether a value of its field is the one that won."""
        return self.lost_to is not None and self.lost_to.checksum == checksum(self.field, value)


def rivals(record: Record) -> list[Rival]:
    """Return the values that are in conflict with a memory's."""
    try:
        return msgspec.convert(record.details.get(CONFLICTS, []), list[Rival])
    except msgspec.ValidationError:  # an import may have put anything there
        return []


def text_of(rival: Rival) -> str | None:
    """Return a rival's wording, if it is one of the text."""
    return rival.value.get("content") if rival.field == "text" and isinstance(rival.value, dict) else None


def unsettled(record: Record, road: str) -> set[str]:
    """Return the fields in which one sync has found a conflict that is still open."""
    return {rival.field for rival in rivals(record) if rival.road == road}


def marked(record: Record, road: str, found: Sequence[Rival]) -> Record:
    """Return a record with the rivals that one sync has found, in place of those that it found before."""
    others = [rival for rival in rivals(record) if rival.road != road]
    return with_rivals(record, [*others, *(replace(rival, road=road) for rival in found)])


def with_rivals(record: Record, kept: Sequence[Rival]) -> Record:
    """Return a record that has just these rivals."""
    details = {key: value for key, value in record.details.items() if key != CONFLICTS}
    return replace(record, details=details | ({CONFLICTS: msgspec.to_builtins(list(kept))} if kept else {}))


def described(field: str, value: Any) -> str:
    """Return a field's value for a person to read. Any but the text has the field's name before it."""
    if isinstance(value, dict):
        value = value.get("content") or value.get("status") or value
    elif isinstance(value, list) and len(value) == 1:
        (value,) = value
    elif value is None or value is True:  # such as a tag, which is there or not
        value = "set" if value else "not set"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.strip() if field == "text" else f"{field}: {text}"


def checksum(field: str, value: Any) -> int:
    """Return a number that changes with what a field's value says."""
    return zlib.crc32(described(field, value).encode(errors="replace"))
