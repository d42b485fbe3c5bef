"""Stream the records of a JSON or JSON Lines file of any size, each with its line number."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import msgspec

from trinitas.errors import InvalidInput
from trinitas.files import text_files

T = TypeVar("T")

LONGEST_RECORD = 64 * 2**20
"""In characters. A whole conversation is one record."""
LIST_KEYS = ("records", "captures", "messages", "memories", "conversations")
"""The keys under which exports keep their records."""

_CHUNK = 2**20
_TOO_LONG = f"This record is over the limit of {LONGEST_RECORD >> 20} million characters."
_NOT_UTF8 = "This is not UTF-8 or UTF-16. Save the file as UTF-8."
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_SEPARATORS = re.compile(r"[\s,\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


RECORD_ERRORS = (InvalidInput, msgspec.ValidationError, UnicodeError)
"""What parsing a bad record can raise."""


class Problem(NamedTuple):
    """A record that could not be read."""

    cause: str


class Value(NamedTuple):
    """One record, and the line where it starts."""

    line: int
    data: Any
    """A `Problem` if it could not be read."""


class _Broken(Exception):
    """The document cannot be read past this point."""


def values(text: IO[str], named_as_lines: bool = False) -> Iterator[Value]:
    """Return the records in a text. `named_as_lines` says that the file's name suggests JSON Lines."""
    start = text.read(_CHUNK)
    if _is_json_lines(start, named_as_lines):
        return _line_values(start, text)
    return _Document(start, text).values()


def records_in(path: Path) -> Iterator[Any]:
    """Yield the records of a JSON Lines file. Each `Problem` names its line."""
    with path.open("rb") as file:
        for line, data in values(text_files.reader(file), named_as_lines=True):
            yield Problem(f"Line {line}: {data.cause}") if isinstance(data, Problem) else data


def small_object(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, or an empty one if the file is missing, too long or anything else."""
    try:
        with path.open("rb") as file:
            found = json.loads(text_files.reader(file).read(LONGEST_RECORD))
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def numbered(records: Iterable[Any]) -> Iterator[Value]:
    """Return records that are parsed already, as if each had been a line."""
    return (Value(line, data) for line, data in enumerate(records, 1))


def parsed(
    records: Iterable[Value], parse: Callable[[dict[str, Any], str], Iterable[T] | None], prefix: str
) -> Iterator[tuple[str, T | Problem]]:
    """Yield what `parse` makes of each record and its location, such as `memory.jsonl, line 12`.

    A bad record becomes a `Problem`, and reading goes on.
    """
    for line, data in records:
        location = f"{prefix}line {line}"
        if not isinstance(data, dict):
            yield location, data if isinstance(data, Problem) else Problem("This is not a JSON object.")
            continue
        try:
            for item in parse(data, location) or ():
                yield location, item
        except UnicodeError:
            yield location, Problem("A name in it holds half of a surrogate pair.")
        except RECORD_ERRORS as error:
            yield location, Problem(str(error))


def _is_json_lines(start: str, named_as_lines: bool) -> bool:
    first_line = start.lstrip().partition("\n")[0].strip()
    first = _parse_line(first_line)
    if not isinstance(first, Problem):
        return isinstance(first, dict) and not _is_wrapper(first)
    # Either a document starts here, or the first of the lines is damaged or very long.
    opens_document = not first_line or first_line.startswith("[") or first_line.endswith(("{", "["))
    return named_as_lines and not opens_document


def _is_wrapper(value: dict[str, Any]) -> bool:
    """Return whether an object holds lists of records, rather than being a record."""
    return any(isinstance(value.get(key), list) for key in LIST_KEYS if key != "messages")


def _line_values(start: str, rest: IO[str]) -> Iterator[Value]:
    for number, line in enumerate(_lines(start, rest), 1):
        if len(line) > LONGEST_RECORD:
            yield Value(number, Problem(_TOO_LONG))
            continue
        record = line.strip("\ufeff\0 \t\n,")
        if record:
            yield Value(number, _parse_line(record))


def _lines(start: str, rest: IO[str]) -> Iterator[str]:
    """Yield every line. One that is over the limit is cut just past it, so that it cannot fill memory."""
    *complete, partial = start.split("\n")
    yield from complete
    while line := partial + rest.readline(LONGEST_RECORD + 1):
        yield line
        partial = ""
        while len(line) > LONGEST_RECORD and not line.endswith("\n"):
            line = rest.readline(LONGEST_RECORD + 1)


def _parse_line(line: str) -> Any:
    if not line.isascii() and _BAD_BYTE.search(line):
        return Problem(_NOT_UTF8)
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        return Problem(_explain(error))


def _explain(error: Exception) -> str:
    reason = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else "too deep or large"
    return f"This is cut short, or is not valid JSON ({reason})."


class _Document:
    """Streams a JSON document. It parses the outer brackets, and the standard decoder parses each record."""

    def __init__(self, start: str, rest: IO[str]) -> None:
        self._buffer, self._rest = start, rest
        self._position, self._line = 0, 1

    def values(self) -> Iterator[Value]:
        try:
            while opening := self._peek():
                if opening == "{":
                    yield from self._object()
                elif opening == "[":
                    yield from self._list()
                else:
                    yield self._value()
        except _Broken as error:
            yield Value(self._line, Problem(f"{error} The rest of the file was not read."))

    def _list(self) -> Iterator[Value]:
        self._position += 1
        while self._peek() != "]":
            yield self._value()
        self._position += 1

    def _object(self) -> Iterator[Value]:
        """Yield the records in an object's lists, or the object itself if it has no such list."""
        line, has_lists = self._line, False
        fields: dict[str, Any] = {}
        self._position += 1
        while self._peek() != "}":
            key = self._value().data
            if not isinstance(key, str) or self._peek() != ":":
                raise _Broken("This is not valid JSON (Expecting a name and a colon).")
            self._position += 1
            # Beside captures, `messages` is a list of records. Anywhere else it is one conversation's.
            is_list = key in LIST_KEYS and (key != "messages" or has_lists or "exported_at" in fields)
            if is_list and self._peek() == "[":
                has_lists = True
                yield from self._list()
            else:
                fields[key] = self._value().data
        self._position += 1
        if not has_lists:
            problems = [field for field in fields.values() if isinstance(field, Problem)]
            yield Value(line, problems[0] if problems else fields)
        elif isinstance(fields.get("messages"), list):  # they came before their captures
            yield from (Value(line, message) for message in fields["messages"])

    def _value(self) -> Value:
        self._peek()
        while True:
            try:
                data, end = _DECODER.raw_decode(self._buffer, self._position)
                # A number may go on in the next chunk, even after "1." or "1e-".
                if end + len("e-") < len(self._buffer) or not self._read_more():
                    break
            except json.JSONDecodeError as error:
                if not self._read_more():
                    self._advance(error.pos)
                    raise _Broken(_explain(error)) from None
            except (ValueError, RecursionError) as error:
                raise _Broken(_explain(error)) from None
        has_bad_byte = _BAD_BYTE.search(self._buffer, self._position, end)
        value = Value(self._line, Problem(_NOT_UTF8) if has_bad_byte else data)
        self._advance(end)
        return value

    def _peek(self) -> str:
        """Skip spaces and commas, and return the next character, or "" at the end."""
        while True:
            separators = _SEPARATORS.match(self._buffer, self._position)
            self._advance(separators.end() if separators else self._position)
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Add to the buffer, and return False at the end of the file."""
        unparsed = len(self._buffer) - self._position
        if unparsed > LONGEST_RECORD:
            raise _Broken(f"{_TOO_LONG[:-1]}, or is not valid JSON.")
        # Doubling the buffer keeps the retries on a long record linear in time.
        size = min(max(_CHUNK, unparsed), LONGEST_RECORD + 1 - unparsed)
        more = self._rest.read(size)
        if not more:
            return False
        self._buffer = self._buffer[self._position :] + more
        self._position = 0
        return True
