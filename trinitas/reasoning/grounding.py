"""Find memories for a prompt, and put texts into it as data that cannot pass for instructions."""

import hashlib
from collections.abc import Iterable

import msgspec

from trinitas.memory import searching
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors.statuses import DECISION_TYPES
from trinitas.records import Hit, Record
from trinitas.results import bylines, shapes
from trinitas.store.filters import Filter
from trinitas.text.query import LONGEST_QUERY

MAX_KEY_WORDS = 25
SCANNED_CHARACTERS = 50_000


def related_memories(
    store: ScopedStore, text: str, ns: str, limit: int, types: tuple[str, ...] = ()
) -> list[Record]:
    """Search for the memories related to a text. A long text is reduced to its key words first."""
    from trinitas.text.sentences import key_words  # it needs numpy

    if len(text) > LONGEST_QUERY // 4:
        text = " ".join(key_words("", text[:SCANNED_CHARACTERS], MAX_KEY_WORDS))
    if not text.strip():
        return []
    wanted = Filter(namespaces=searching.namespaces_to_search(store, ns), types=types)
    return list(searching.search(store, text, wanted, limit=limit, rerank=False))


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
    marks = shapes.marks(record)
    fields = {
        "id": record.id,
        "type": None if record.is_turn else record.type,
        "by": bylines.of(record) or record.speaker or record.role,
        "on": f"{record.created_at:%Y-%m-%d}",
        "status": record.status if record.type in DECISION_TYPES else None,
        "stale": marks.get("stale"),
        "unchecked": marks.get("unchecked"),
        "title": clipped(record.title or "", 200),
        "text": clipped(record.content[start : start + longest + 1], longest),
    }
    return msgspec.json.encode(shapes.without_empty(fields)).decode()


def listed(label: str, records: Iterable[Record], longest: int) -> str:
    """Format memories as a fenced block, one on each line."""
    return fenced(label, "\n".join(line_for(record, longest) for record in records))
