"""The `tidy` toolset: what has gone out of date, and how to settle it."""

from typing import Annotated, Literal

from protocol.arguments import about
from protocol.registry import Effect
from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.memory import Memory, conflicts
from trinitas.records import Concern, Record
from trinitas.results import shapes
from trinitas.results.budget import Json, first_that_fit
from trinitas.tools.toolset import OK, Toolset

toolset = Toolset("tidy")

Action = Literal["list", "confirm", "replace", "archive"]
SHOWN_CHARACTERS = 300
MOST_FOR_CLIENTS_TO_CHECK = 1000


@toolset.tool(Effect.SETS)
def tidy(
    memory: Memory,
    action: Action = "list",
    id: str | None = None,
    content: str | None = None,
    by: Annotated[str | None, about("An id")] = None,
    ns: str | None = None,
) -> Json:
    """List stale, conflicting, duplicate notes. Settle one: replace takes content or by."""
    if action == "list":
        return listing(memory, ns)
    if not id:
        raise InvalidInput(f"{action} needs the id of a memory.")
    if action == "replace":
        return {"id": memory.replace(id, content, by=by).id}
    if action == "confirm":
        memory.confirm(id)
    else:
        memory.archive(id)
    return OK


def listing(memory: Memory, ns: str | None) -> Json:
    """Return as many concerns as fit. Those that a client has to check first do not count."""
    concerns = memory.concerns(ns=ns)
    to_check = [one for one in concerns if one.is_unchecked]
    known = [one for one in concerns if not one.is_unchecked]
    items, is_cut = first_that_fit(map(_item, known), memory.settings.max_tokens_search)
    result: Json = {"items": items, "truncated": is_cut}
    if to_check:
        result["to_check"] = list(map(_item, to_check[:MOST_FOR_CLIENTS_TO_CHECK]))
    if is_cut:
        result["hint"] = f"{len(known) - len(items)} more follow once these are settled."
    return result


def _item(concern: Concern) -> Json:
    item = {"kind": concern.kind} | _preview(concern.memory)
    if concern.other:
        return item | {"later": _preview(concern.other)}
    rivals = conflicts.rivals(concern.memory) if concern.kind == "conflicting" else []
    other_edits = [conflicts.described(one.field, one.value)[:SHOWN_CHARACTERS] for one in rivals]
    return item | shapes.marks(concern.memory) | shapes.without_empty({"other_edits": other_edits})


def _preview(record: Record) -> Json:
    date = times.local(record.created_at).date().isoformat()
    return shapes.preview(record, SHOWN_CHARACTERS) | {"date": date}
