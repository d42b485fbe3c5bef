"""Brief results: a passage, with only what helps an agent to judge it and to read on."""

from collections.abc import Sequence

import msgspec

from trinitas import times
from trinitas.records import COMPACTION, PLAN, REPORT, Hit, Record
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json
from trinitas.text import excerpts

REPLY_BYTES = 6000
BYTES_PER_HIT = 300
"""A reply to a search with a high `limit` may be longer, by this rate."""
ENVELOPE_BYTES = 60
LONGEST_LABEL = 80
_IN_MARKDOWN = (PLAN, REPORT, COMPACTION)


def item(record: Record, *, with_ns: bool = False) -> Json:
    """Return a hit's passage, or any other record whole. Only a part of a memory has an `offset`."""
    pieces = record.pieces if isinstance(record, Hit) else [(0, record.content)]
    text = joined(pieces)
    is_prose = record.role == "assistant" or (record.is_activity and record.type in _IN_MARKDOWN)
    shown: Json = {"id": record.id, "content": (is_prose and excerpts.compact(text)) or text.strip()}
    _, length = (isinstance(record, Hit) and record.excerpt) or (0, len(record.content))
    if pieces[0][0] or len(text) != length:
        shown["offset"] = pieces[0][0] + len(text) - len(text.lstrip())
    shown["date"] = times.local(record.created_at).date().isoformat()
    labels = {
        "by": bylines.of(record) or record.speaker or record.role,
        "type": None if record.type == "turn" else record.type,
        "title": None if record.title and record.title in text else record.title,
        "status": record.status,
        "branch": record.branch if isinstance(record, Hit) or record.type == "handoff" else None,
        "superseded_by": record.superseded_by,
    }
    shown |= {name: value[:LONGEST_LABEL] for name, value in labels.items() if value}
    if with_ns:
        shown["ns"] = record.ns
    return shown | shapes.marks(record)


def joined(pieces: list[tuple[int, str]]) -> str:
    """Return the passages of one memory as one text, with a mark where something is left out."""
    whole, end = "", pieces[0][0]
    for start, text in pieces:
        whole = f"{whole.rstrip()} […] {text.lstrip()}" if start > end else whole + text[end - start :]
        end = max(end, start + len(text))
    return whole


def first_that_fit(hits: Sequence[Hit], limit: int, note: str | None, *, with_ns: bool) -> list[Json]:
    """Return the first hits that fit a brief reply to a search with this `limit` and `note`.

    Hits often come in runs from one conversation, so a step leaves out what it shares with the one before.
    It never leaves out that it is somebody else's.
    """
    room = max(REPLY_BYTES, limit * BYTES_PER_HIT) - ENVELOPE_BYTES
    if note:
        room -= len(msgspec.json.encode({"note": note}))
    items = []
    previous: Json = {}
    will_be_reordered = any(hit.anchor for hit in hits)  # by the client, which also removes the anchors
    has_branches = any(hit.branch for hit in hits)
    for hit in hits:
        whole = item(hit, with_ns=with_ns)
        may_omit = not (hit.is_curated or will_be_reordered)
        said_once = ("date", "branch") if bylines.of(hit) else ("date", "branch", "by")
        repeated = [name for name in said_once if may_omit and whole.get(name) == previous.get(name)]
        shown = {name: value for name, value in whole.items() if name not in repeated}
        may_follow_a_branch = has_branches if will_be_reordered else "branch" in previous
        if may_follow_a_branch and not hit.branch:
            shown["branch"] = None
        previous = whole
        room -= len(msgspec.json.encode({name: shown[name] for name in shown if name != "anchor"})) + 1
        if room < 0:
            break
        items.append(shown)
    return items
