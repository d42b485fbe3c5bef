"""Get a session's new turns: from the unread end of its transcript, or from the text in an event."""

import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from trinitas import times
from trinitas.exchange import json_values
from trinitas.exchange.formats.transcripts import Transcript, reply_stand_in
from trinitas.exchange.items import ImportedRecord, source_of
from trinitas.hosts.hooks.state import Position
from trinitas.hosts.known.base import Host
from trinitas.hosts.known.transcripts import INJECTED_TAG, message_text, without_blocks
from trinitas.memory.spool import Turn

CHUNK_BYTES = 2 * 2**20
CHECKSUM_BYTES = 64


def from_transcript(
    host: Host, path: Path, session_id: str, start: Position, *, wait_for_results: bool = False
) -> Iterator[tuple[list[ImportedRecord], Position]]:
    """Yield the turns after `start` in batches, each with the position to continue from.

    With `wait_for_results`, the position stays before a tool's call until its result is there too, since
    neither makes an event alone.
    """
    if not path.is_file():
        return
    transcript = Transcript(host, session_id)
    with path.open("rb") as file:
        offset = start[0]
        if _position_at(file, offset) != start:  # it was rewritten; the store will skip the turns that it has
            offset = 0
        position = _position_at(file, offset)
        while lines := _read_complete_lines(file):
            offset += sum(map(len, lines))
            batch = _parse(transcript, lines)
            if not (wait_for_results and transcript.awaits_results()):
                position = _position_at(file, offset)
            yield batch, position


def from_prompt(session_id: str, prompt: str, prompt_id: str | None) -> list[Turn]:
    """Return the turn for a prompt that an event carries, or none if the user wrote nothing in it."""
    text = message_text("user", prompt)
    if not text:
        return []
    now = times.iso(times.now())
    source = source_of("prompt", f"{session_id} {prompt_id or now} {text}")
    return [Turn(source.hex(), "user", text, now)]


def from_reply(session_id: str, reply: str | None) -> list[Turn]:
    """Return the turn for a reply that an event carries, or none if it is empty."""
    text = without_blocks(reply or "", [INJECTED_TAG])
    if not text:
        return []
    return [Turn(reply_stand_in(session_id, text).hex(), "assistant", text, times.iso(times.now()))]


def _position_at(file: BinaryIO, offset: int) -> Position:
    """Return the position for an offset, and leave the file there."""
    checked_from = file.seek(max(offset - CHECKSUM_BYTES, 0))
    return offset, zlib.crc32(file.read(offset - checked_from))


def _read_complete_lines(file: BinaryIO) -> list[bytes]:
    """Read a chunk of lines. A last line that the host is still writing is left for the next hook."""
    lines = file.readlines(CHUNK_BYTES)
    if lines and not _is_complete(lines[-1]):
        lines.pop()
    return lines


def _is_complete(line: bytes) -> bool:
    if line.endswith(b"\n"):
        return True
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _parse(transcript: Transcript, lines: list[bytes]) -> list[ImportedRecord]:
    text = b"".join(lines).decode(errors="replace")
    items = transcript.read(json_values.values(io.StringIO(text), named_as_lines=True))
    return [item for _, item in items if isinstance(item, ImportedRecord)]


def as_turn(imported: ImportedRecord) -> Turn:
    """Return a transcript's record in the form that is stored, spooled or sent."""
    record = imported.record
    (source,) = imported.sources
    return Turn(
        source=source.hex(),
        role=record.role or "",
        content=record.content,
        created_at=times.iso(record.created_at),
        branch=record.branch,
        stand_in=imported.stand_in.hex() if imported.stand_in else None,
        type=record.type,
        refs=record.refs,
        status=record.status,
        details=record.details,
    )
