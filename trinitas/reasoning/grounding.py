"""Put users' text and memories into a prompt, as data that cannot pass for instructions."""

import hashlib
from collections.abc import Iterable

import msgspec

from trinitas.records import Hit, Record
from trinitas.results import shapes


def fenced(label: str, text: str) -> str:
    """Wrap a text in tags. Their name includes a digest of the text, so the text cannot close them."""
    tag = f"{label}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return f"<{tag}>\n{text}\n</{tag}>"


def clipped(text: str, longest: int) -> str:
    """Cut a text to `longest` characters, ending in an ellipsis if it was cut."""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def line_for(record: Record, longest: int) -> str:
    """Format a memory as one line of JSON, so that it cannot look like two. A long one is cut."""
    start = record.passage[0] if isinstance(record, Hit) and len(record.content) > longest else 0
    kind = "by" if record.is_turn else "type"
    fields = {
        "id": record.id,
        kind: record.speaker or record.role or record.type,
        "on": f"{record.created_at:%Y-%m-%d}",
        "title": clipped(record.title or "", 200),
        "text": clipped(record.content[start : start + longest + 1], longest),
    }
    return msgspec.json.encode(shapes.without_empty(fields)).decode()


def listed(label: str, records: Iterable[Record], longest: int) -> str:
    """Format memories as a fenced block, one on each line."""
    return fenced(label, "\n".join(line_for(record, longest) for record in records))
