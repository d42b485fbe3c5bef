"""Our own export: a JSON object for each memory, review, Mind and tombstone. docs/moving-data.md has it."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange.formats.reader import Json, Reader
from trinitas.exchange.items import ImportedRecord, Item, PendingLink, Tombstone
from trinitas.memory import writing
from trinitas.records import Link, Record
from trinitas.results import shapes
from trinitas.store import sources
from trinitas.store.minds import Mind
from trinitas.store.runs import Run

VERSION = 1
_TIMES = ("created_at", "updated_at", "expires_at")

_Digest = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
_Stamp = Annotated[str, msgspec.Meta(pattern=r"^[ -~]{0,200}$")] | None


class _Link(msgspec.Struct, rename={"source": "from"}):
    source: str
    to: str
    relation: str = "related"


class _Companions(msgspec.Struct):
    links: list[_Link] = []
    history: list[Json] = []
    sources: dict[_Digest, _Stamp] = {}
    distilled: bool = False
    review: Json | None = None


class _Tombstone(msgspec.Struct):
    ns: str
    source: _Digest
    stamp: _Stamp = None


class OwnExport(Reader):
    name = "Trinitas"

    @staticmethod
    def recognises(value: Json) -> bool:
        return "trinitas" in value

    def take(self, value: Json) -> Iterator[Item]:
        if (version := value.get("trinitas", VERSION)) != VERSION:
            raise InvalidInput(
                f"This is version {version!r:.20} of the export, from a newer Trinitas. Upgrade."
            )
        kind = value.get("kind", "memory")
        if kind == "memory":
            yield from _memory(value)
        elif kind == "review":
            yield _run(value)
        elif kind == "mind":
            yield Mind(msgspec.convert(value.get("ns"), str), read_only=value.get("read_only") is True)
        elif kind == "forgotten":
            given = msgspec.convert(value, _Tombstone)
            yield Tombstone(given.ns, bytes.fromhex(given.source), given.stamp)
        else:
            raise InvalidInput(f"kind {kind!r:.40} is unknown. It may come from a newer Trinitas.")


def record_of(value: Json) -> Record:
    fields = {name: one for name, one in value.items() if one is not None} | _times_in(value)
    fields["created_at"] = fields["created_at"] or fields["updated_at"] or times.now()
    fields["updated_at"] = fields["updated_at"] or fields["created_at"]
    return msgspec.convert({"ns": "", "type": "note", "id": "", **fields, "key": 0}, Record, strict=False)


def memory_line(
    record: Record, links: list[Link], history: list[Record], origins: dict[bytes, str | None], **more: Any
) -> Json:
    ends = [(record.id, link.id) if link.direction == "out" else (link.id, record.id) for link in links]
    companions = {
        "links": [_Link(*pair, link.relation) for pair, link in zip(ends, links, strict=True)],
        "history": list(map(shapes.full, history)),
        # The source that an import of this very line gives it goes without saying.
        "sources": {name.hex(): stamp for name, stamp in origins.items() if name[:1] != sources.EXPORT},
    }
    present = {name: value for name, value in (companions | more).items() if value}
    return {"trinitas": VERSION} | shapes.full(record) | present


def run_fields(run: Run) -> Json:
    return shapes.without_empty(msgspec.structs.asdict(run))


def other_line(fields: Json) -> Json:
    return {"trinitas": VERSION} | fields


def _memory(value: Json) -> Iterator[Item]:
    record, companions = record_of(value), msgspec.convert(value, _Companions)
    has_own_id = bool(record.id)
    record.id = record.id or writing.new_id()
    origins = {bytes.fromhex(name): stamp for name, stamp in companions.sources.items()}
    origins[sources.name(sources.EXPORT, record.id if has_own_id else record.content)] = None
    history = list(map(record_of, companions.history))
    yield ImportedRecord(record, origins, has_own_id, history, companions.distilled)
    for link in companions.links:
        yield PendingLink(link.source, link.to, link.relation)
    if companions.review:
        yield _run(companions.review)


def _run(value: Json) -> Run:
    return msgspec.convert(value | _times_in(value) | {"kind": "review"}, Run)


def _times_in(value: Json) -> Json:
    return {name: times.parse(value[name], name) if name in value else None for name in _TIMES}
