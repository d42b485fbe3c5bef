"""Get a session's new turns: from the unread end of its transcript, or from the text in an event."""

import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from trinitas import times
from trinitas.events.readers.activity_log import LONGEST_TEXT, ActivityLog
from trinitas.events.readers.base import Message, message_text, without_injections
from trinitas.exchange import json_values
from trinitas.exchange.formats.transcripts import Transcript, reply_stand_in
from trinitas.exchange.items import ImportedRecord
from trinitas.git import project
from trinitas.hooks.state import START, Position
from trinitas.hooks.tool_events import ToolEvent
from trinitas.memory.spool import Turn
from trinitas.records import COMPACTION
from trinitas.redaction import masking
from trinitas.store import sources

CHUNK_BYTES = 2 * 2**20
CHECKSUM_BYTES = 64


def from_transcript(
    transcript: Transcript, path: Path, start: Position, *, wait_for_results: bool = False
) -> Iterator[tuple[list[ImportedRecord], Position]]:
    """Yield the turns after `start` in batches, each with the position to continue from.

    With `wait_for_results`, the position stays before a tool's call until its result is there too, since
    neither makes an event alone.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        if _checksum_before(file, start.offset) != start.checksum:
            start = START  # it was rewritten; the store will skip the turns that it has
        file.seek(start.offset)
        transcript.resume(start.checkpoint or {})
        position = start
        while lines := _read_complete_lines(file):
            offset = file.tell()
            batch = _parse(transcript, lines)
            if not (wait_for_results and transcript.awaits_results()):
                position = Position(offset, _checksum_before(file, offset), transcript.checkpoint())
            yield batch, position


def from_entries(transcript: Transcript, entries: list[Any]) -> list[ImportedRecord]:
    """Return the turns in the entries that an event carries."""
    return _records(transcript, json_values.numbered(entries))


def from_tool(tool: ToolEvent, session_id: str, folder: str, root: str) -> list[Turn]:
    """Return the command or the change that a tool event tells of, in a project with this root."""
    now, log = times.now(), ActivityLog()
    at = Message(key=os.urandom(8).hex(), location="", session_id=session_id, role=None, text="", time=now)
    if tool.command:
        log.ran(at, without_injections(tool.command), "", without_injections(tool.output), failed=tool.failed)
    else:
        for path in filter(None, (project.path_from(root, file, folder) for file in tool.files)):
            log.touched(at, path, changed=True)
    return [
        Turn(
            source=sources.foreign("tool", event.key).hex(),
            role="",
            content=event.text,
            created_at=times.iso(now),
            type=event.type,
            refs=event.refs,
            status=event.status,
            details=event.details,
        )
        for event in log.take()
    ]


def from_summary(session_id: str, summary: str | None) -> list[Turn]:
    """Return the summary that an event carries after compaction, if it has one."""
    text = masking.shortened(without_injections(summary or ""), LONGEST_TEXT)
    if not text:
        return []
    source = sources.foreign(COMPACTION, f"{session_id} {text}")
    return [Turn(source.hex(), "", text, times.iso(times.now()), type=COMPACTION)]


def from_prompt(session_id: str, prompt: str, prompt_id: str | None) -> list[Turn]:
    """Return the turn for a prompt that an event carries, or none if the user wrote nothing in it."""
    text = message_text("user", prompt)
    if not text:
        return []
    now = times.iso(times.now())
    source = sources.foreign("prompt", f"{session_id} {prompt_id or now} {text}")
    return [Turn(source.hex(), "user", text, now)]


def from_reply(session_id: str, reply: str | None) -> list[Turn]:
    """Return the turn for a reply that an event carries, or none if it is empty."""
    text = without_injections(reply or "")
    if not text:
        return []
    return [Turn(reply_stand_in(session_id, text).hex(), "assistant", text, times.iso(times.now()))]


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


def _parse(transcript: Transcript, lines: list[bytes]) -> list[ImportedRecord]:
    text = b"".join(lines).decode(errors="replace")
    return _records(transcript, json_values.values(io.StringIO(text), named_as_lines=True))


def _records(transcript: Transcript, values: Iterable[json_values.Value]) -> list[ImportedRecord]:
    return [item for _, item in transcript.read(values) if isinstance(item, ImportedRecord)]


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
