"""Results that may be larger than a host takes: each is cut, and says how to get the rest."""

from typing import NamedTuple

import msgspec

from trinitas.errors import InvalidInput, NotFound
from trinitas.memory import Memory
from trinitas.records import Recalled, Record
from trinitas.results import shapes
from trinitas.results.budget import ENVELOPE_TOKENS, Json, first_that_fit, json_tokens, shrink

MOST_LINKS = 50
MOST_CONTEXT = 50
_PAGED_FIELDS = ("content", "metadata", "details", "refs", "tags", "title", "links")


class Part(NamedTuple):
    offset: int = 0
    max_chars: int = 20_000
    version: int | None = None
    field: str | None = None


def one(memory: Memory, id: str, part: Part, context: int = 0, history: bool = False) -> Json:
    budget = memory.settings.max_tokens_result // (1 + bool(context) + history) - ENVELOPE_TOKENS
    result, hints = _item(memory, _version(memory, id, part.version), part, budget)
    if context:
        turns = memory.context(id, min(context, MOST_CONTEXT))
        items = (shrink(shapes.compact(turn), max(budget // len(turns), 150)) for turn in turns)
        result["context"], cut = first_that_fit(items, budget)
        hints += ["More turns did not fit: use retrieve_recent_context."] * cut
    if history:
        former = memory.history(id, through=part.version and part.version - 1)
        items = (shrink(shapes.compact(old) | {"version": old.version}, budget // 4) for old in former)
        result["history"], _ = first_that_fit(items, budget)
        if former and (
            result["history"][-1]["version"] > 1 or any("length" in old for old in result["history"])
        ):
            hints.append("Pass version to read a former version whole, with the history before it.")
    return result | shapes.without_empty({"hint": " ".join(hints)})


def recalled(found: Recalled, budget: int) -> Json:
    result: Json = {"results": list(map(shapes.recalled, found)), "truncated": found.truncated}
    result |= shapes.without_empty({"next_offset": found.next_offset})
    if found.left_out:
        result["hint"] = f"{len(found.left_out)} too long: use memory_get or raise max_tokens."
        for record in found.left_out:
            longer = result | {"left_out": [*result.get("left_out", ()), shapes.preview(record, 60)]}
            if json_tokens(longer) <= budget:
                result = longer
    noted = result | shapes.without_empty({"note": found.note})
    return noted if json_tokens(noted) <= budget else result


def _version(memory: Memory, id: str, version: int | None) -> Record:
    current = memory.get(id)
    if version in (None, 0, current.version):
        return current
    for former in memory.history(id, through=version, limit=1):
        if former.version == version:
            return former
    raise NotFound(f"This memory has no version {version}. Its latest is {current.version}.")


def _item(memory: Memory, record: Record, part: Part, budget: int) -> tuple[Json, list[str]]:
    links = msgspec.to_builtins(memory.links(record.id))
    item = shapes.full(record) | shapes.without_empty({"links": links[:MOST_LINKS]})
    text = record.content
    if part.field not in (None, "content"):
        if part.field not in _PAGED_FIELDS:
            raise InvalidInput(f"field must be one of {', '.join(_PAGED_FIELDS)}.")
        text = msgspec.json.encode(links if part.field == "links" else getattr(record, part.field)).decode()
        item = {"id": record.id, "field": part.field}
    item = shrink(item | {"content": text[part.offset : part.offset + part.max_chars]}, budget)
    item.pop("length", None)

    result: Json = {"item": item}
    hints = []
    if (end := part.offset + len(item["content"])) < len(text):
        result |= {"truncated": True, "next_offset": end, "length": len(text)}
        hints.append(f"Call again with offset {end} for the rest.")
    if omitted := item.get("omitted") or ["links"] * (len(links) > MOST_LINKS and "links" in item):
        hints.append(f'Pass field "{omitted[0]}" to read all of that as JSON text.')
    return result, hints
