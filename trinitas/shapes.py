"""Records as the JSON that tools and commands give, cut to fit a budget of tokens."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from trinitas import times, tokens
from trinitas.records import Hit, Record, Stats

Json = dict[str, Any]

LONGEST_WHOLE_HIT = 1200
HIT_TOKENS = 1500
ENVELOPE_TOKENS = 100
"""Kept free for the fields around a list."""
RECALL_ENVELOPE_TOKENS = 45
LEFT_OUT_TOKENS = 150

_PROVENANCE = frozenset({"client", "token_name", "branch", "details", "version"})
_SHEDDABLE = ("metadata", "details", "refs", "tags", "title", "notes", "links")


def lean(fields: Json) -> Json:
    """Without the fields that are empty, and with times as text."""
    return {
        name: times.iso(value) if isinstance(value, datetime) else value
        for name, value in fields.items()
        if value or isinstance(value, int | float)
    }


def whole(record: Record, without: frozenset[str] = frozenset()) -> Json:
    fields = msgspec.structs.asdict(record)
    return lean(
        {
            name: value
            for name, value in fields.items()
            if value is not None and name != "key" and name not in without
        }
    )


def listed(record: Record) -> Json:
    return whole(record, _PROVENANCE)


def brief(record: Record) -> Json:
    """For results that a model reads many of: what is false or says nothing new is left out too."""
    idle = {
        "pinned": not record.pinned,
        "archived": not record.archived,
        "updated_at": record.updated_at == record.created_at,
    }
    return whole(record, _PROVENANCE.union(name for name in idle if idle[name]))


def hit(found: Hit) -> Json:
    item = brief(found)
    start, end = item.pop("passage")
    if len(found.content) > LONGEST_WHOLE_HIT:
        item |= {"content": found.content[start:end], "offset": start, "length": len(found.content)}
    return shrunk(item, HIT_TOKENS)


def recalled(record: Record) -> Json:
    item = {name: value for name, value in brief(record).items() if name not in ("passage", "score", "why")}
    if record.title == record.content:
        del item["title"]
    return item | lean({"branch": record.branch if record.type == "handoff" else None})


def glimpse(record: Record, characters: int) -> Json:
    """Just enough to know a memory by."""
    start = record.passage[0] if isinstance(record, Hit) else 0
    text = record.content[start : start + characters]
    cut = "…" * (start + characters < len(record.content))
    return lean({"id": record.id, "title": (record.title or "")[:characters], "content": text + cut})


def one_line(text: str, longest: int) -> str:
    line = " ".join(text[: 4 * longest].split())
    return line if len(line) <= longest else line[:longest].rsplit(" ", 1)[0] + "…"


def stats(totals: Stats) -> Json:
    fields = msgspec.structs.asdict(totals)
    shortened = {
        name: {key[:100]: n for key, n in value.items()}
        for name, value in fields.items()
        if isinstance(value, dict)
    }
    return lean(fields) | shortened


def cost(value: object) -> int:
    return tokens.estimate(msgspec.json.encode(value))


def shrunk(item: Json, budget: int) -> Json:
    """The item within a budget. Bulky fields are named in `omitted`; cut content gains its full `length`."""
    encoded = msgspec.json.encode(item)
    if len(encoded) <= budget or tokens.estimate(encoded) <= budget:  # no byte costs more than a token
        return item
    item = dict(item)
    for name in sorted(item.keys() & _SHEDDABLE, key=lambda name: -cost(item[name])):
        if cost({**item, "content": ""}) > budget // 2 and cost(item[name]) > budget // 20:
            del item[name]
            item["omitted"] = [*item.get("omitted", ()), name]
    while (size := cost(item)) > budget and (content := item.get("content")):
        item.setdefault("length", len(content))
        item["content"] = content[: int(len(content) * min(budget / size, 0.95))]
    return item


def first_that_fit(items: Iterable[Json], budget: int) -> tuple[list[Json], bool]:
    """The first items that fit the budget together, and whether any were left out."""
    kept: list[Json] = []
    left = budget - ENVELOPE_TOKENS
    for item in items:
        item = item if kept else shrunk(item, left)
        left -= cost(item) + 1
        if left < 0 and kept:
            return kept, True
        kept.append(item)
    return kept, False
