"""Brief results: a passage, with only what helps an agent to judge it and to read on."""

from collections.abc import Sequence

import msgspec

from trinitas.records import Hit, Record
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json

REPLY_BYTES = 6000
BYTES_PER_HIT = 300
"""A reply to a search with a high `limit` may be longer, by this rate."""
ENVELOPE_BYTES = 60
REMARK_BYTES = 100
REMARKS_SHOWN_IN_TOP = 10
"""An assistant's one-liner says little for what it costs, so it is shown only if it ranks so high."""
LONGEST_LABEL = 80


def item(record: Record, *, with_ns: bool = False) -> Json:
    """Return a hit's passage, or any other record whole. Only a part of a memory has an `offset`."""
    start, end = record.passage if isinstance(record, Hit) else (0, len(record.content))
    text = record.content[start:end]
    shown: Json = {"id": record.id, "content": text.strip()}
    before, length = (isinstance(record, Hit) and record.excerpt) or (0, len(record.content))
    if end - start < length:
        shown["offset"] = before + end - len(text.lstrip())
    shown["date"] = record.created_at.astimezone().date().isoformat()
    labels = {
        "by": bylines.of(record) or record.speaker or record.role,
        "type": None if record.type == "turn" else record.type,
        "title": None if record.title and record.title in text else record.title,
        "status": record.status,
        "branch": record.branch if record.type == "handoff" else None,
        "superseded_by": record.superseded_by,
    }
    shown |= {name: value[:LONGEST_LABEL] for name, value in labels.items() if value}
    if with_ns:
        shown["ns"] = record.ns
    return shown | shapes.marks(record)


def first_that_fit(hits: Sequence[Hit], limit: int, note: str | None, *, with_ns: bool) -> list[Json]:
    """Return the first hits that fit a brief reply to a search with this `limit` and `note`.

    Hits often come in runs from one conversation, so a turn leaves out what it shares with the turn before.
    It never leaves out that it is somebody else's.
    """
    room = max(REPLY_BYTES, limit * BYTES_PER_HIT) - ENVELOPE_BYTES
    if note:
        room -= len(msgspec.json.encode({"note": note}))
    items = []
    previous: Json = {}
    will_be_reordered = any(hit.anchor for hit in hits)  # by the client, which also removes the anchors
    for rank, hit in enumerate(hits):
        whole = item(hit, with_ns=with_ns)
        is_remark = hit.role == "assistant" and len(whole["content"].encode()) < REMARK_BYTES
        if is_remark and rank >= REMARKS_SHOWN_IN_TOP:
            continue
        may_omit = hit.is_turn and not will_be_reordered
        said_once = ("date",) if bylines.of(hit) else ("date", "by")
        repeated = [name for name in said_once if may_omit and whole.get(name) == previous.get(name)]
        shown = {name: value for name, value in whole.items() if name not in repeated}
        previous = whole if may_omit else {}
        room -= len(msgspec.json.encode({name: shown[name] for name in shown if name != "anchor"})) + 1
        if room < 0:
            break
        items.append(shown)
    return items
