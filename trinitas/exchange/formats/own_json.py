"""Our own export format: a JSON object for each memory, review, Mind and tombstone.

`docs/data.md` describes it.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange.formats.base import JsonReader
from trinitas.exchange.items import ImportedRecord, Item, PendingLink, Tombstone
from trinitas.memory import writing
from trinitas.records import Link, Record
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json
from trinitas.store import sources
from trinitas.store.minds import Mind
from trinitas.store.runs import Run

VERSION = 1
_TIME_FIELDS = ("created_at", "updated_at", "expires_at")

_Digest = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
_Stamp = Annotated[str, msgspec.Meta(pattern=r"^[ -~]{0,200}$")] | None


class _Link(msgspec.Struct, rename={"source": "from"}):
    source: str
    to: str
    relation: str = "related"


class _Extras(msgspec.Struct):
    """The fields of a memory's line that are not part of its record."""

    links: list[_Link] = []
    history: list[Json] = []
    sources: dict[_Digest, _Stamp] = {}
    distilled: bool = False
    review: Json | None = None


class _Tombstone(msgspec.Struct):
    ns: str
    source: _Digest
    stamp: _Stamp = None


class OwnExport(JsonReader):
    """Reads what `trinitas export` writes."""

    name = "Trinitas"

    def recognises(self, value: Json) -> bool:
        return "trinitas" in value

    def parse(self, value: Json) -> Iterator[Item]:
        version = value.get("trinitas", VERSION)
        if version != VERSION:
            raise InvalidInput(
                f"This is version {version!r:.20} of the export, from a newer Trinitas. Upgrade."
            )
        kind = value.get("kind", "memory")
        if kind == "memory":
            yield from _parse_memory(value)
        elif kind == "review":
            yield _parse_review(value)
        elif kind == "mind":
            yield Mind(msgspec.convert(value.get("ns"), str), read_only=value.get("read_only") is True)
        elif kind == "forgotten":
            given = msgspec.convert(value, _Tombstone)
            yield Tombstone(given.ns, bytes.fromhex(given.source), given.stamp)
        else:
            raise InvalidInput(f"kind {kind!r:.40} is unknown. It may come from a newer Trinitas.")


def record_of(value: Json) -> Record:
    """Return the record in a line, with defaults for the fields that it leaves out."""
    fields = {name: one for name, one in value.items() if one is not None} | _parse_times(value)
    fields["created_at"] = fields["created_at"] or fields["updated_at"] or times.now()
    fields["updated_at"] = fields["updated_at"] or fields["created_at"]
    return msgspec.convert({"ns": "", "type": "note", "id": "", **fields, "key": 0}, Record, strict=False)


def memory_line(
    record: Record, links: list[Link], history: list[Record], origins: dict[bytes, str | None], **more: Any
) -> Json:
    """Return a memory's line. Empty fields are left out, including those in `more`."""
    extras = {
        "links": [_link_of(record, link) for link in links],
        "history": [shapes.full(old) | bylines.for_export(old) for old in history],
        # Importing the line gives it its export source again, so that one is not written.
        "sources": {
            name.hex(): stamp_to_export(name, stamp)
            for name, stamp in origins.items()
            if name[:1] != sources.EXPORT
        },
    }
    present = {name: value for name, value in (extras | more).items() if value}
    return {"trinitas": VERSION} | shapes.full(record) | bylines.for_export(record) | present


def stamp_to_export(source: bytes, stamp: str | None) -> str | None:
    """Return a source's stamp, unless it describes a checkout on this machine."""
    return None if source[:1] == sources.TEAM and (stamp or "").startswith("{") else stamp


def run_fields(run: Run) -> Json:
    """Return the fields that are exported for a review."""
    return shapes.without_empty(msgspec.structs.asdict(run))


def tombstone_line(tombstone: sources.Tombstone) -> Json:
    """Return the line for a source that was forgotten."""
    ns, source, stamp = tombstone
    fields = {"kind": "forgotten", "ns": ns, "source": source.hex(), "stamp": stamp_to_export(source, stamp)}
    return other_line({name: value for name, value in fields.items() if value is not None})


def other_line(fields: Json) -> Json:
    """Return the line for a review, a Mind or a tombstone."""
    return {"trinitas": VERSION} | fields


def _link_of(record: Record, link: Link) -> _Link:
    if link.direction == "out":
        return _Link(record.id, link.id, link.relation)
    return _Link(link.id, record.id, link.relation)


def _parse_memory(value: Json) -> Iterator[Item]:
    record, extras = record_of(value), msgspec.convert(value, _Extras)
    has_own_id = bool(record.id)
    record.id = record.id or writing.new_id()
    origins = {bytes.fromhex(name): stamp for name, stamp in extras.sources.items()}
    origins[sources.of_id(record.id if has_own_id else record.content)] = None
    history = list(map(record_of, extras.history))
    yield ImportedRecord(record, origins, has_own_id, history, extras.distilled)
    for link in extras.links:
        yield PendingLink(link.source, link.to, link.relation)
    if extras.review:
        yield _parse_review(extras.review)


def _parse_review(value: Json) -> Run:
    return msgspec.convert(value | _parse_times(value) | {"kind": "review"}, Run)


def _parse_times(value: Json) -> Json:
    return {name: times.parse(value[name], name) if name in value else None for name in _TIME_FIELDS}
