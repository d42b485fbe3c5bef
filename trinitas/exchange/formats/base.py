"""The two kinds of reader, and helpers for the loosely typed fields in other programs' files."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import IO, Any

import msgspec

from trinitas import times
from trinitas.exchange.items import Item, Located
from trinitas.files import json_values
from trinitas.files.json_fields import decoded
from trinitas.files.json_values import Value
from trinitas.results.budget import Json


class JsonReader:
    """Reads one JSON or JSON Lines file, whose format is recognised by its content."""

    name: str
    """The format's name, as users see it."""
    location = ""
    """Where the record that is being parsed is, such as `memory.jsonl, line 12`."""

    def recognises(self, value: Json) -> bool:
        """Return whether a record shows that its file is in this format."""
        raise NotImplementedError

    def parse(self, value: Json) -> Iterable[Item]:
        """Return one record's items. Raise one of `json_values.RECORD_ERRORS` for a bad record."""
        raise NotImplementedError

    def finish(self) -> Iterable[Located]:
        """Return the items that were held back until the end of the file."""
        return ()

    def read(self, values: Iterable[Value], prefix: str = "") -> Iterator[Located]:
        """Yield the items of all records. A bad record becomes a `Problem`, and reading goes on."""
        yield from json_values.parsed(values, self._parse_at, prefix)
        yield from self.finish()

    def _parse_at(self, value: Json, location: str) -> Iterable[Item]:
        self.location = location
        return self.parse(value)


class InputFile(msgspec.Struct, frozen=True):
    """A file on disk or in an archive."""

    path: str
    """Relative to the folder or archive that is imported."""
    address: str
    """Absolute, so the same at every import of this file."""
    size: int
    modified_at: datetime | None
    open: Callable[[], IO[bytes]]


class FileReader:
    """Reads a format that is recognised by the file's suffix. One reader gets all such files of an import."""

    name: str
    """The format's name, as users see it."""
    description: str
    """What its files are called in a sentence, such as "Markdown notes"."""
    suffixes: tuple[str, ...]
    """In lower case, with the dot."""

    def read(self, file: InputFile, stream: IO[bytes]) -> Iterable[Located]:
        """Return one file's items, with a `Problem` for whatever is wrong in it."""
        raise NotImplementedError

    def finish(self) -> Iterable[Located]:
        """Return the items that were held back until all files were read."""
        return ()


def parse_time(value: Any, field: str) -> datetime | None:
    """Return a time, or None for an empty value or 0. `field` names it in the error message."""
    return times.parse(value or None, field)


def parse_labels(value: Any) -> list[str]:
    """Return the strings in a list, in a JSON list inside a string, or in a comma-separated string."""
    value = _decode_embedded_json(value)
    if isinstance(value, str):
        return value.split(",")
    if isinstance(value, list):
        return [str(item) for item in value if item is not None]
    return []


def parse_metadata(value: Any) -> Json:
    """Return an object, also from JSON inside a string. Any other value is kept under the key `metadata`."""
    value = _decode_embedded_json(value)
    if isinstance(value, dict):
        return value
    if value in (None, "", "null"):
        return {}
    return {"metadata": value}


def _decode_embedded_json(value: Any) -> Any:
    found = decoded(value) if isinstance(value, str) else None
    return found if isinstance(found, list | dict) else value
