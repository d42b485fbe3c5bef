"""Fit the results of `memory_get` and `recall` into their budgets, with hints on how to get the rest."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from trinitas.errors import InvalidInput, NotFound
from trinitas.memory import Memory
from trinitas.memory.lessons import evidence
from trinitas.records import QUOTATION, RULE_TYPES, Recalled, Record
from trinitas.results import brief, bylines, shapes
from trinitas.results.budget import ENVELOPE_TOKENS, Json, first_that_fit, json_tokens, shrink
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.links import DERIVED_FROM

MAX_LINKS = 50
MAX_SOURCES = 3
"""Of the links to what a memory was made from. A digest has dozens, which would dwarf its text."""
MAX_CONTEXT_TURNS = 50
_PAGED_FIELDS = ("content", "metadata", "details", "refs", "tags", "title", "links")


class Part(NamedTuple):
    """Which part of a memory to read: a range of one field, in one version."""

    offset: int = 0
    max_chars: int = 20_000
    version: int | None = None
    field: str | None = None


def read_memory(memory: Memory, id: str, part: Part, context: int = 0, history: bool = False) -> Json:
    """Return part of a memory, with `context` turns on each side and its earlier versions if asked for."""
    section_count = 1 + bool(context) + history
    budget = memory.settings.max_tokens_result // section_count - ENVELOPE_TOKENS
    result, hints = _read_part(memory, _get_version(memory, id, part.version), part, budget)
    if context:
        turns = memory.context(id, min(context, MAX_CONTEXT_TURNS))
        shape = brief.item if memory.store.default_detail == "brief" else shapes.compact
        items = (shrink(shape(turn), max(budget // len(turns), 150)) for turn in turns)
        result["context"], truncated = first_that_fit(items, budget)
        if truncated:
            hints.append("More turns did not fit: call memory_get on the last of these, with context.")
        elif not turns:
            hints.append("No turns of a session surround it. timeline with around lists its neighbours.")
    if history:
        result["history"], truncated = _read_history(memory, id, part.version, budget)
        if truncated:
            hints.append("Pass version to read a former version whole, with the history before it.")
    return result | shapes.without_empty({"hint": " ".join(hints)})


def recall_result(found: Recalled, budget: int, shape: Callable[[Record], Json]) -> Json:
    """Return what `recall` found. Previews of what was left out, and the note, are added if they fit."""
    result: Json = {"results": list(map(shape, found)), "truncated": found.truncated}
    result |= shapes.without_empty({"next_offset": found.next_offset})

    def add_if_it_fits(name: str, value: object) -> None:
        if json_tokens(result | {name: value}) <= budget:
            result[name] = value

    if found.left_out:
        result["hint"] = f"{len(found.left_out)} too long: use memory_get or raise max_tokens."
    for record in found.left_out:
        listed = result.get("left_out", ())
        for characters in (20, 60):  # the longer replaces the shorter, if there is room for it
            add_if_it_fits("left_out", [*listed, shapes.preview(record, characters)])
    if found.note:
        add_if_it_fits("note", found.note)
    return result


def _get_version(memory: Memory, id: str, version: int | None) -> Record:
    current = memory.check(id)
    if version in (None, 0, current.version):
        return current
    for former in memory.history(id, through=version, limit=1):
        if former.version == version:
            return former
    raise NotFound(f"This memory has no version {version}. Its latest is {current.version}.")


def _read_history(memory: Memory, id: str, before: int | None, budget: int) -> tuple[list[Json], bool]:
    """The versions before `before`, newest first, and whether any was cut or left out."""
    former = memory.history(id, through=before - 1 if before else before)
    items = (shrink(shapes.compact(old) | {"version": old.version}, budget // 4) for old in former)
    shown, _ = first_that_fit(items, budget)
    if not shown:
        return [], False
    has_older = shown[-1]["version"] > 1
    return shown, has_older or any("length" in item for item in shown)


def _links_of(memory: Memory, record: Record) -> list[Json]:
    """Return a memory's links, each with the other memory's byline and, unless that is hidden, its title."""
    links = memory.links(record.id)
    linked = Filter.in_any_state(ids=[link.id for link in links])
    with memory.store.read() as tx:
        by_id = {
            other.id: bylines.field(other) | ({"title": ""} if _is_silenced(tx, other, record) else {})
            for other in (memories.stream_newest(tx, linked) if links else ())
        }
    return [msgspec.to_builtins(link) | by_id.get(link.id, {}) for link in links]


def _is_silenced(tx: Transaction, other: Record, linked_from: Record) -> bool:
    if other.type == QUOTATION and linked_from.type in RULE_TYPES:  # every quotation is archived
        return other not in evidence.of_lesson(tx, linked_from)
    return other.archived


def _read_part(memory: Memory, record: Record, part: Part, budget: int) -> tuple[Json, list[str]]:
    """The result for one part of a record, and hints on how to read the rest."""
    links = _links_of(memory, record)
    if part.field in (None, "content"):
        sources = [link for link in links if link["relation"] == DERIVED_FROM]
        shown = [*(link for link in links if link["relation"] != DERIVED_FROM), *sources[:MAX_SOURCES]]
        item = {"id": record.id, "content": ""} | shapes.told(record)  # the text comes first
        item |= shapes.without_empty({"links": shown[:MAX_LINKS]})
        text = record.content
    elif part.field in _PAGED_FIELDS:
        item = {"id": record.id, "field": part.field} | bylines.field(record)
        for_reader = {"links": links, "details": bylines.without_machine_names(record.details)}
        text = msgspec.json.encode((msgspec.structs.asdict(record) | for_reader)[part.field]).decode()
    else:
        raise InvalidInput(f"field must be one of {', '.join(_PAGED_FIELDS)}.")
    item = shrink(item | {"content": text[part.offset : part.offset + part.max_chars]}, budget)
    item.pop("length", None)

    result: Json = {"item": item}
    hints = []
    end = part.offset + len(item["content"])
    if end < len(text):
        result |= {"truncated": True, "next_offset": end, "length": len(text)}
        hints.append(f"Call again with offset {end} for the rest.")
    incomplete_fields = list(item.get("omitted", ()))
    if "links" in item and len(links) > len(item["links"]):
        incomplete_fields.append("links")
    if incomplete_fields:
        hints.append(f'Pass field "{incomplete_fields[0]}" to read all of that as JSON text.')
    return result, hints
