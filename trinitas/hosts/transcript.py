"""Read the part of a Claude Code transcript that is new."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from trinitas import times
from trinitas.exchange import json_values
from trinitas.exchange.formats import transcripts
from trinitas.exchange.items import Arrival, source_of
from trinitas.hosts.sessions import Turn

CHUNK_BYTES = 2 * 2**20


def new_turns(path: Path, session_id: str, offset: int) -> Iterator[tuple[list[Turn], int]]:
    """Some turns at a time, each lot with the offset to go on from. A half-written line is left for later."""
    if not path.is_file():
        return
    reader = transcripts.ClaudeCode(session_id)
    with path.open("rb") as file:
        file.seek(max(offset - 1, 0))
        if offset and not file.read(1):  # it was rewritten shorter; what is known will be skipped
            offset = file.seek(0)
        while lines := file.readlines(CHUNK_BYTES):
            if not lines[-1].endswith(b"\n") and not _is_whole(lines[-1]):
                lines.pop()
            offset += sum(map(len, lines))
            # Most of a transcript is tools' output, which need not be parsed to be passed over.
            text = b"".join(line for line in lines if b'"toolUseResult":' not in line).decode(
                errors="replace"
            )
            items = reader.read(json_values.values(io.StringIO(text), named_as_lines=True))
            yield [_turn(item) for _, item in items if isinstance(item, Arrival)], offset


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


def _turn(arrival: Arrival) -> Turn:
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
