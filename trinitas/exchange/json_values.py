"""The records of a JSON or JSON Lines file, one at a time and each with its line, however large the file."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from trinitas.exchange.items import Problem

LONGEST_RECORD = 64 * 2**20
"""In characters. A whole conversation is one record."""
LISTS = ("records", "captures", "messages", "memories", "conversations")
"""The keys under which exports keep their records."""

_CHUNK = 2**20
_TOO_LONG = f"This record is over the limit of {LONGEST_RECORD >> 20} million characters."
_NOT_UTF8 = "This is not UTF-8 or UTF-16. Save the file as UTF-8."
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_FILLER = re.compile(r"[\s,\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


class Value(NamedTuple):
    line: int
    data: Any
    """A `Problem` if it could not be read."""


class _Broken(Exception):
    pass


def values(text: IO[str], named_as_lines: bool = False) -> Iterator[Value]:
    start = text.read(_CHUNK)
    first_line = start.lstrip().partition("\n")[0].strip()
    first = _parsed(first_line)
    if isinstance(first, Problem):  # a document, or lines of which the first is damaged or very long
        by_lines = named_as_lines and first_line[:1] != "[" and first_line[-1:] not in "{["
    else:
        by_lines = isinstance(first, dict) and not _is_wrapper(first)
    return _lines(start, text) if by_lines else _Document(start, text).values()


def _is_wrapper(value: dict[str, Any]) -> bool:
    return any(isinstance(value.get(key), list) for key in LISTS if key != "messages")


def _lines(start: str, rest: IO[str]) -> Iterator[Value]:
    def every_line() -> Iterator[str]:
        *whole, begun = start.split("\n")
        yield from whole
        while line := begun + rest.readline(LONGEST_RECORD + 1):
            yield line
            begun = ""
            while len(line) > LONGEST_RECORD and not line.endswith("\n"):
                line = rest.readline(LONGEST_RECORD + 1)

    for number, line in enumerate(every_line(), 1):
        if len(line) > LONGEST_RECORD:
            yield Value(number, Problem(_TOO_LONG))
        elif line := line.strip("\ufeff\0 \t\n,"):
            yield Value(number, _parsed(line))


def _parsed(line: str) -> Any:
    if not line.isascii() and _BAD_BYTE.search(line):
        return Problem(_NOT_UTF8)
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        return Problem(_explained(error))


def _explained(error: Exception) -> str:
    reason = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else "too deep or large"
    return f"This is cut short, or is not valid JSON ({reason})."


class _Document:
    """Walks the outer brackets, and leaves each record to the standard decoder."""

    def __init__(self, start: str, rest: IO[str]) -> None:
        self._buffer, self._rest = start, rest
        self._place, self._line = 0, 1

    def values(self) -> Iterator[Value]:
        try:
            while opening := self._peek():
                yield from (
                    self._object() if opening == "{" else self._list() if opening == "[" else [self._value()]
                )
        except _Broken as error:
            yield Value(self._line, Problem(f"{error} The rest of the file was not read."))

    def _list(self) -> Iterator[Value]:
        self._place += 1
        while self._peek() != "]":
            yield self._value()
        self._place += 1

    def _object(self) -> Iterator[Value]:
        """The records in its lists; or itself, if it has none."""
        line, has_lists = self._line, False
        fields: dict[str, Any] = {}
        self._place += 1
        while self._peek() != "}":
            key = self._value().data
            if not isinstance(key, str) or self._peek() != ":":
                raise _Broken("This is not valid JSON (Expecting a name and a colon).")
            self._place += 1
            # Beside captures, `messages` is a list of records. Anywhere else it is one conversation's.
            is_list = key in LISTS and (key != "messages" or has_lists or "exported_at" in fields)
            if is_list and self._peek() == "[":
                has_lists = True
                yield from self._list()
            else:
                fields[key] = self._value().data
        self._place += 1
        if has_lists and isinstance(fields.get("messages"), list):  # they came before their captures
            yield from (Value(line, message) for message in fields["messages"])
        elif not has_lists:
            yield Value(line, next((one for one in fields.values() if isinstance(one, Problem)), fields))

    def _value(self) -> Value:
        self._peek()
        while True:
            try:
                data, end = _DECODER.raw_decode(self._buffer, self._place)
                if end < len(self._buffer) or not self._read_more():  # a number may go on
                    break
            except json.JSONDecodeError as error:
                if not self._read_more():
                    self._advance(error.pos)
                    raise _Broken(_explained(error)) from None
            except (ValueError, RecursionError) as error:
                raise _Broken(_explained(error)) from None
        is_spoiled = _BAD_BYTE.search(self._buffer, self._place, end)
        value = Value(self._line, Problem(_NOT_UTF8) if is_spoiled else data)
        self._advance(end)
        return value

    def _peek(self) -> str:
        while True:
            filler = _FILLER.match(self._buffer, self._place)
            self._advance(filler.end() if filler else self._place)
            if self._place < len(self._buffer) or not self._read_more():
                return self._buffer[self._place : self._place + 1]

    def _advance(self, place: int) -> None:
        self._line += self._buffer.count("\n", self._place, place)
        self._place = place

    def _read_more(self) -> bool:
        held = len(self._buffer) - self._place
        if held > LONGEST_RECORD:
            raise _Broken(f"{_TOO_LONG[:-1]}, or is not valid JSON.")
        if more := self._rest.read(min(max(_CHUNK, held), LONGEST_RECORD + 1 - held)):
            self._buffer, self._place = self._buffer[self._place :] + more, 0
        return bool(more)
