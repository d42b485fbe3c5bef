"""Read the part of a Claude Code transcript that is new."""

import io
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from trinitas import times
from trinitas.exchange import json_values
from trinitas.exchange.formats import transcripts
from trinitas.exchange.items import ImportedRecord, source_of
from trinitas.hosts.sessions import Turn

CHUNK_BYTES = 2 * 2**20
CHECKED_BYTES = 64


Place = tuple[int, int]
"""How far a transcript was read, with a checksum of what came just before, to notice a rewritten one."""


def end_of(path: Path) -> Place:
    with path.open("rb") as file:
        return _place(file, file.seek(0, os.SEEK_END))


def _place(file: BinaryIO, offset: int) -> Place:
    start = file.seek(max(offset - CHECKED_BYTES, 0))
    return offset, zlib.crc32(file.read(offset - start))


def new_turns(path: Path, session_id: str, place: Place) -> Iterator[tuple[list[Turn], Place]]:
    """Some turns at a time, each lot with the place to go on from. A half-written line is left for later."""
    if not path.is_file():
        return
    reader = transcripts.ClaudeCode(session_id)
    with path.open("rb") as file:
        # From the start, what is known will be skipped.
        offset = file.seek(place[0] if _place(file, place[0]) == place else 0)
        while lines := file.readlines(CHUNK_BYTES):
            if not lines[-1].endswith(b"\n") and not _is_whole(lines[-1]):
                lines.pop()
                if not lines:
                    return
            offset += sum(map(len, lines))
            # Most of a transcript is tools' output, which need not be parsed to be passed over.
            text = b"".join(line for line in lines if b'"toolUseResult":' not in line).decode(
                errors="replace"
            )
            items = reader.read(json_values.values(io.StringIO(text), named_as_lines=True))
            yield [_turn(item) for _, item in items if isinstance(item, ImportedRecord)], _place(file, offset)


def told(session_id: str, role: str, text: str, name: str | None = None) -> list[Turn]:
    """A turn that an event carries. A reply is known by its text, so that its line in a transcript is no
    repeat."""
    if not (text := transcripts.said(role, text)):
        return []
    now = times.iso(times.now())
    source = (
        transcripts.stand_in(session_id, text)
        if role == "assistant"
        else source_of("prompt", f"{session_id} {name or now} {text}")
    )
    return [Turn(source.hex(), role, text, now)]


def _turn(arrival: ImportedRecord) -> Turn:
    record, (source,) = arrival.record, arrival.sources
    stand_in = arrival.stand_in.hex() if arrival.stand_in else None
    return Turn(
        source.hex(), str(record.role), record.content, times.iso(record.created_at), record.branch, stand_in
    )


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
