"""A memory as fields that can change apart from each other.

Each tag, each ref and each key of the metadata is a field, named as in `tags/urgent`. What would contradict
itself if it came from two edits is one field: the text with its details and its author, and a task's status
with its history. A field that is empty is left out.
"""

from collections.abc import Collection
from typing import Any

from trinitas.code import anchors
from trinitas.exchange.formats import own_json
from trinitas.memory import tidying
from trinitas.memory.lessons import listing
from trinitas.records import CONFLICTS, Record
from trinitas.results import shapes

Fields = dict[str, Any]
"""JSON values, by the name of their field."""

TEXT, STATUS, EXPIRY = "text", "status", "expires_at"
_SETS = ("tags", "refs")
_OF_THE_TEXT = ("content", "details", "author", "token_name")
_OF_ONE_STORE = frozenset({"id", "version", "updated_at"})
_NOTED_BY_CODE = (anchors.CONFIRMED, tidying.COEXISTS_WITH, listing.RETIRED, listing.PROMOTED)
_SEPARATE_DETAILS = frozenset({*listing.KEPT_BY_AN_EDIT, *_NOTED_BY_CODE})
NEVER_IN_CONFLICT = frozenset(f"details/{key}" for key in _NOTED_BY_CODE)
"""Fields that no person wrote, so that the latest value is all that matters."""


def of(record: Record, only: Collection[str] | None = None) -> Fields:
    """Take a record apart. `only` names the attributes to take, if not all."""
    given = shapes.full(record, _OF_ONE_STORE)
    given = {name: one for name, one in given.items() if one is not False and (only is None or name in only)}
    details = dict(given.pop("details", {}))
    details.pop(CONFLICTS, None)

    found = {f"{name}/{one}": True for name in _SETS for one in given.pop(name, ())}
    fields: Fields = found | {f"metadata/{key}": [one] for key, one in given.pop("metadata", {}).items()}
    for key in sorted(_SEPARATE_DETAILS & details.keys()):
        fields[f"details/{key}"] = [details.pop(key)]
    if STATUS in given:
        steps = details.pop("history", None) if record.type == "task" else None
        fields[STATUS] = shapes.without_empty({"status": given.pop(STATUS), "history": steps})
    given["details"] = details
    fields[TEXT] = shapes.without_empty({name: given.pop(name, None) for name in _OF_THE_TEXT})
    return fields | given


def record(id: str, fields: Fields) -> Record:
    """Put a record together. Fields of a kind that records lack, such as a road's own, are ignored.

    Raise `ValueError`, `TypeError` or `msgspec.ValidationError` if the values are not those of a record.
    """
    given: dict[str, Any] = {"tags": [], "refs": [], "metadata": {}, "details": {}}
    for name, value in fields.items():
        kind, is_part, part = name.partition("/")
        if is_part and kind in _SETS:
            given[kind].append(part)
        elif is_part and kind in ("metadata", "details"):
            (given[kind][part],) = value  # it is in a list, since a value of None would mean no field
        elif name == TEXT:
            text = {key: one for key, one in dict(value).items() if key in _OF_THE_TEXT}
            given["details"] |= text.pop("details", {})
            given |= text
        elif name == STATUS:
            status = dict(value)
            given[STATUS] = status.get("status")
            given["details"] |= {"history": status["history"]} if "history" in status else {}
        elif name not in (*_SETS, "metadata", *_OF_THE_TEXT):
            given[name] = value
    return own_json.record_of(given | {"id": id})
