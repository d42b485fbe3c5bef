"""Read the end of a transcript that the host is still writing, from where the last hook stopped."""

import contextlib
import io
import json
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from trinitas.events.event import Event
from trinitas.events.readers.base import Read, TranscriptReader
from trinitas.files import json_values
from trinitas.hooks.state import START, Position

CHUNK_BYTES = 2**20
"""A hook must have the time to store one chunk, which ends with the line that passes this size."""
REREAD_BYTES = 64 * 2**20
"""A rewind to before so much of a transcript is left to `learn`, since a hook has little time."""
CHECKSUM_BYTES = 64
POLL_SECONDS = 0.01


def read(
    reader: TranscriptReader, path: Path, start: Position, *, wait_for_results: bool = False
) -> Iterator[tuple[list[tuple[str, Read]], Position]]:
    """Yield what follows `start` in parts, each with the position to continue from.

    With `wait_for_results`, the position stays before a tool's call until its result is there too, since
    neither makes an event alone.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        if _checksum_before(file, start.offset) != start.checksum:
            start = START  # it was rewritten; the store will skip the turns that it has
        file.seek(start.offset)
        reader.resume(start.checkpoint or {})
        position, has_earlier_lines = start, start.offset > 0
        while lines := _read_complete_lines(file):
            offset = file.tell()
            reader.has_met_a_rewind = False
            items = list(reader.read(_values(lines)))
            if reader.has_met_a_rewind and has_earlier_lines:
                items = _without_rewound(items, _withdrawals_before(offset, path, reader))
            has_earlier_lines = True
            if not (wait_for_results and reader.awaits_results()):
                position = Position(offset, _checksum_before(file, offset), reader.checkpoint())
            yield items, position


def _values(lines: list[bytes]) -> Iterator[json_values.Value]:
    return json_values.values(io.StringIO(b"".join(lines).decode(errors="replace")), named_as_lines=True)


def _withdrawals_before(end: int, path: Path, like: TranscriptReader) -> list[Event]:
    """Read a transcript again in one go, since only that shows what a rewind has undone."""

    def values(file: BinaryIO) -> Iterator[json_values.Value]:
        file.seek(max(end - REREAD_BYTES, 0))
        while file.tell() < end and (lines := _read_complete_lines(file)):
            yield from _values(lines)

    with path.open("rb") as file:
        read = (item for _, item in type(like)(like.session_id, like.folder).read(values(file)))
        return [item for item in read if isinstance(item, Event) and item.is_withdrawal]


def _without_rewound(items: list[tuple[str, Read]], withdrawals: list[Event]) -> list[tuple[str, Read]]:
    rewound = {event.source for event in withdrawals}
    kept = [one for one in items if not (isinstance(one[1], Event) and one[1].source in rewound)]
    return [*(("", event) for event in withdrawals), *kept]


def wait_for_write(path: Path, since: float, seconds: float) -> None:
    """Wait until the host has written to a transcript since a time, or so many seconds have passed since."""
    until = time.monotonic() + min(since + seconds - time.time(), seconds)
    while time.monotonic() < until:
        with contextlib.suppress(OSError, ValueError):
            if path.stat().st_mtime > since:
                return
        time.sleep(POLL_SECONDS)


def _checksum_before(file: BinaryIO, offset: int) -> int:
    """Return a checksum of the last bytes before an offset, and leave the file there."""
    checked_from = file.seek(max(offset - CHECKSUM_BYTES, 0))
    return zlib.crc32(file.read(offset - checked_from))


def _read_complete_lines(file: BinaryIO) -> list[bytes]:
    """Read a chunk of lines. A last line that the host is still writing is left for the next hook."""
    lines: list[bytes] = []
    end = file.tell()
    enough = end + CHUNK_BYTES
    while end < enough and _is_complete(line := _read_line(file)):
        lines.append(line)
        end = file.tell()
    file.seek(end)
    return lines


def _read_line(file: BinaryIO) -> bytes:
    """Read a line. One over the limit is passed in blank pieces, so that a hook can stop between two."""
    line = file.readline(json_values.LONGEST_RECORD)
    return line if len(line) < json_values.LONGEST_RECORD else b"\n"


def _is_complete(line: bytes) -> bool:
    if line.endswith(b"\n"):
        return True
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
