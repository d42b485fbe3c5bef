"""Records as the JSON objects that tools and commands return."""

from datetime import datetime

import msgspec

from trinitas import times
from trinitas.records import CONFLICTS, RULE_TYPES, SESSION, Hit, Ongoing, Record, Stats
from trinitas.results import bylines
from trinitas.results.budget import Json, shrink

MAX_WHOLE_HIT_LENGTH = 1200
HIT_TOKENS = 1500
LONGEST_HELD = 50_000
"""Of a longer memory, a tool's search keeps only the passage in RAM."""
LESSONS = "user_asked_for"
"""The field in which `recall` gives the user's lessons: a line for each id."""
NOTHING_FOUND = "Nothing found."

_TIMES = ("created_at", "updated_at", "expires_at")
_MARKS = ("stale", "moved", "unmerged", "merged", "unchecked", "newer", "later_notes", "anchor")
_CONFLICT = "another edit of it disagrees; memory_get {} has both"
_FOR_THRESHOLDS = frozenset({"similarity", "coverage", "rarity", "specifics", "excerpt", "further"})
_PROVENANCE = frozenset({"client", "token_name", "branch", "details", "version", "author"})


def without_empty(fields: Json) -> Json:
    """Drop the fields that are empty, and write times as text. Zero and false stay."""
    return {
        name: times.iso(value) if isinstance(value, datetime) else value
        for name, value in fields.items()
        if value or isinstance(value, int | float)
    }


def full(record: Record, without: frozenset[str] = frozenset()) -> Json:
    """Every field of a record that has a value, except those in `without`. Zero and false stay."""
    fields = {
        name: value
        for name, value in msgspec.structs.asdict(record).items()
        if (value or value == 0) and name not in without and name not in _FOR_THRESHOLDS
    }
    del fields["key"]
    if "details" in fields:
        fields["details"] = bylines.without_machine_names(record.details)
    for name in _TIMES:
        if name in fields:
            fields[name] = times.iso(fields[name])
    return fields


def marks(record: Record) -> Json:
    """The reasons to doubt a memory, if it has been checked and has any."""
    found = {name: value for name in _MARKS if (value := getattr(record, name, None))}
    return found | ({"conflict": _CONFLICT.format(record.id)} if record.details.get(CONFLICTS) else {})


def told(record: Record, without: frozenset[str] = frozenset()) -> Json:
    """A whole record as it is shown: its fields, the reasons to doubt it, and a lesson's `when`.

    It has `by` unless it is the reader's words, or its role says as much.
    """
    by = bylines.of(record)
    when = {"when": record.details["when"]} if record.type in RULE_TYPES and "when" in record.details else {}
    return full(record, without) | marks(record) | when | ({"by": by} if by and by != record.role else {})


def listed(record: Record) -> Json:
    """A record as lists show it: without the client and the branch that it was written from."""
    return told(record, _PROVENANCE)


def compact(record: Record) -> Json:
    """A record for results that hold many: as `listed`, without the fields that have their default."""
    at_default = set()
    if not record.pinned:
        at_default.add("pinned")
    if not record.archived:
        at_default.add("archived")
    if record.updated_at == record.created_at:
        at_default.add("updated_at")
    return told(record, _PROVENANCE | at_default)


def hit(found: Hit) -> Json:
    """A search hit. A long one shows only its best passage, with its offset."""
    item = compact(found)
    start, end = item.pop("passage")
    if found.excerpt:
        item["offset"], item["length"] = found.excerpt
    elif len(found.content) > MAX_WHOLE_HIT_LENGTH:
        item |= {"content": found.content[start:end], "offset": start, "length": len(found.content)}
    return shrink(item, HIT_TOKENS)


def recalled(record: Record) -> Json:
    """A record as `recall` shows it: whole, and without a search's score and reasons."""
    item = {name: value for name, value in compact(record).items() if name not in ("passage", "score", "why")}
    if record.title == record.content:
        del item["title"]
    if (record.type == "handoff" or record.is_state) and record.branch:
        item["branch"] = record.branch
    return item


def preview(record: Record, characters: int) -> Json:
    """A record's id, title and a little of its text: enough to recognise it."""
    start = record.passage[0] if isinstance(record, Hit) else 0
    text = record.content[start : start + characters]
    if start + characters < len(record.content):
        text += "…"
    title = (record.title or "")[:characters]
    return without_empty({"id": record.id, "title": title, "content": text, "by": bylines.of(record)})


def event(record: Record) -> Json:
    """A memory as a timeline shows it. A session's digest is whole, and anything else is one line."""
    is_digest = record.type == SESSION
    text = record.content
    if record.title and record.title not in text:
        text = f"{record.title}: {text}"
    by = bylines.of(record)
    role_says_all = by in (None, record.role)
    ended = record.ended_at if isinstance(record, Ongoing) else None
    return without_empty(
        {
            "id": record.id,
            "time": f"{times.local(record.created_at):%Y-%m-%d %H:%M}",
            "ended": f"{times.local(ended):%Y-%m-%d %H:%M}" if ended else None,
            "type": record.role if record.role and role_says_all else record.type,
            "by": None if role_says_all else by,
            "status": record.status,
            "branch": record.branch,
            "session_id": record.session_id if is_digest else None,
            "content": text[:1500] if is_digest else one_line(text, 240),
        }
        | marks(record)
    )


def one_line(text: str, longest: int) -> str:
    """Join a text into one line, and cut it at a word if it is longer than `longest`."""
    line = " ".join(text[: 4 * longest].split())
    if len(line) <= longest:
        return line
    return line[:longest].rsplit(" ", 1)[0] + "…"


def stats(totals: Stats) -> Json:
    """A store's totals, with very long tags and names shortened."""
    fields = msgspec.structs.asdict(totals)
    counts = {
        name: {key[:100]: count for key, count in value.items()}
        for name, value in fields.items()
        if isinstance(value, dict)
    }
    return without_empty(fields) | counts
