"""Cut a byte stream into messages, without doing any I/O.

Two framings are told apart message by message: one JSON text a line, and a block of headers with a
`Content-Length` followed by that many bytes. The parser is a generator that yields None whenever it needs
more bytes, so it reads like blocking code and cannot depend on how the bytes were split.
"""

import codecs
import enum
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import TypeVar

from protocol import limits
from protocol.codec import ID_WINDOW, recover_id
from protocol.errors import INVALID_REQUEST, PARSE_ERROR, Unreadable

_HEADER = re.compile(rb"([A-Za-z][\w-]*)[ \t]*:(.*)", re.DOTALL)
_FIRST_HEADER = re.compile(rb"(content-length|content-type|authorization)[ \t]*:", re.IGNORECASE)
_NEXT_FRAME = re.compile(rb"content-(length|type)[ \t]*:", re.IGNORECASE)


class Framing(enum.Enum):
    """How a message is marked off from the next."""

    LINE = enum.auto()
    CONTENT_LENGTH = enum.auto()

    def wrap(self, payload: bytes) -> bytes:
        if self is Framing.LINE:
            return payload + b"\n"
        return b"Content-Length: %d\r\n\r\n%b" % (len(payload), payload)


@dataclass(frozen=True)
class Frame:
    """One message's bytes, or the reason why there are none, and the framing to answer in."""

    framing: Framing
    payload: bytes | Unreadable


@dataclass(frozen=True)
class Authorization:
    """The value of an `Authorization` header, on a line of its own or in a frame."""

    value: str
    framing: Framing
    """As far as the headers before it tell."""


Event = Frame | Authorization
T = TypeVar("T")
Parsing = Generator[Event | None, None, T]


class Framer:
    """Takes a stream's bytes as they arrive, and gives its frames and `Authorization` headers."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._ended = False
        self._has_headers = False
        self._events = self._parse()

    @property
    def is_mid_message(self) -> bool:
        """Whether a message has begun and not ended. An `Authorization` line alone begins none."""
        return self._has_headers or bool(self._buffer)

    def feed(self, data: bytes) -> Iterator[Event]:
        """Take the next bytes, or b"" at the end of the stream, and give the events that they complete."""
        self._buffer += data
        self._ended = not data
        return iter(self._events.__next__, None)

    def _parse(self) -> Parsing[None]:
        while True:
            line = yield from self._read_line()
            if isinstance(line, bytes) and _FIRST_HEADER.match(line):
                yield from self._read_frame(line)
                self._has_headers = False
            elif line:
                yield Frame(Framing.LINE, line)
            elif self._ended and not self._buffer:
                yield None

    def _read_frame(self, line: bytes | Unreadable) -> Parsing[None]:
        headers: dict[bytes, bytes] = {}
        size = 0
        while isinstance(line, bytes) and (header := _HEADER.match(line)):
            name, value = header[1].lower(), header[2].strip()
            size += len(line)
            if name == b"authorization":
                yield Authorization(
                    value.decode("latin-1"), Framing.CONTENT_LENGTH if headers else Framing.LINE
                )
            elif size <= limits.HEADER_BYTES:
                headers[name] = value
                self._has_headers = True
            line = yield from self._read_line()

        length = headers.get(b"content-length", b"")
        if not headers:  # only credentials, before messages on lines
            if line:
                yield Frame(Framing.LINE, line)
        elif line:
            yield _bad_frame("A frame's headers must end with a blank line.")
            if isinstance(line, bytes):
                self._resume_at_next_frame(line)
        elif not length.isdigit() or len(length) > 18 or size > limits.HEADER_BYTES:
            yield _bad_frame("A frame needs a Content-Length that is a number, within 64 KiB of headers.")
            if isinstance(line := (yield from self._read_line()), bytes):
                self._resume_at_next_frame(line)
        else:
            yield from self._read_body(int(length))

    def _read_body(self, length: int) -> Parsing[None]:
        if length > limits.MESSAGE_BYTES:
            yield Frame(Framing.CONTENT_LENGTH, Unreadable(INVALID_REQUEST, limits.MESSAGE_TOO_LARGE))
            while len(self._buffer) < length and not self._ended:
                length -= len(self._take(length))
                yield None
            self._take(length)
            return
        while len(self._buffer) < length and not self._ended:
            yield None
        body = self._take(length)
        if len(body) == length:
            yield Frame(Framing.CONTENT_LENGTH, body)
        else:
            yield _bad_frame(f"The stream ended after {len(body)} of the frame's {length} bytes.")

    def _resume_at_next_frame(self, line: bytes) -> None:
        """A body has no newline at its end, so the next frame's first header may share its line."""
        header = _NEXT_FRAME.search(line)
        self._buffer[:0] = (line[header.start() :] if header else line) + b"\n"

    def _read_line(self) -> Parsing[bytes | Unreadable]:
        """The next line, stripped. One that is too long is dropped as it arrives, but for its two ends."""
        head = b""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0 and not self._ended:
            if len(self._buffer) > limits.MESSAGE_BYTES + 1:
                head = head or bytes(self._buffer[:ID_WINDOW])
                del self._buffer[: -ID_WINDOW - 1]
            searched = len(self._buffer)
            yield None
        line = self._take(len(self._buffer) if end < 0 else end + 1).removesuffix(b"\n").removesuffix(b"\r")
        if head or len(line) > limits.MESSAGE_BYTES:
            return Unreadable(INVALID_REQUEST, limits.MESSAGE_TOO_LARGE, recover_id(head or line, line))
        return line.removeprefix(codecs.BOM_UTF8).strip()

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken


def _bad_frame(problem: str) -> Frame:
    return Frame(Framing.CONTENT_LENGTH, Unreadable(PARSE_ERROR, problem))
