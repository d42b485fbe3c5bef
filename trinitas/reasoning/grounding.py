"""Put users' text and memories into a prompt, as data that cannot pass for instructions."""

import hashlib
from collections.abc import Iterable

import msgspec

from trinitas.records import Hit, Record
from trinitas.results import shapes


def fenced(label: str, text: str) -> str:
    """The fence holds a digest of the text, so the text cannot hold the fence."""
    mark = f"{label}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return f"<{mark}>\n{text}\n</{mark}>"


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def line_for(record: Record, longest: int) -> str:
    """One line of JSON, so that no memory can look like two."""
    start = record.passage[0] if isinstance(record, Hit) and len(record.content) > longest else 0
    fields = {
        "id": record.id,
        "by" if record.is_turn else "type": record.speaker or record.role or record.type,
        "on": f"{record.created_at:%Y-%m-%d}",
        "title": clipped(record.title or "", 200),
        "text": clipped(record.content[start : start + longest + 1], longest),
    }
    return msgspec.json.encode(shapes.without_empty(fields)).decode()


def listed(label: str, records: Iterable[Record], longest: int) -> str:
    return fenced(label, "\n".join(line_for(record, longest) for record in records))
