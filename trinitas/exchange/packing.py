"""Carry what an import has read to a team's server, as lines of JSON.

Unlike the export's format, this keeps all that tells the importer when two records are the same.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from trinitas import authors
from trinitas.exchange.items import CommitFiles, ImportedRecord, Item, Located, PendingLink, Supersession
from trinitas.files.json_values import Problem
from trinitas.memory import writing
from trinitas.store.runs import Run

_DIGEST_BYTES = 16
_STAMP = re.compile("[ -~]{0,200}")

Packed = ImportedRecord | PendingLink | Supersession | CommitFiles | Run


class _Line(msgspec.Struct, omit_defaults=True):
    """One item. Digests are in hex, under names that are not masked on the way."""

    memory: ImportedRecord | None = None
    run: Run | None = None
    relation: str | None = None
    """Set for a link. A line with neither this nor `refs` is a supersession."""
    ids: list[str] = []
    source_ids: list[str] = []
    refs: list[str] = []
    details: dict[str, Any] = {}
    """With `refs`, the files of a commit."""


def line_of(item: Packed) -> str:
    """Return an item without what names this machine's namespaces and folders."""
    if isinstance(item, ImportedRecord):
        record, *history = (replace(one, ns="") for one in [item.record, *item.history])
        memory = replace(item, record=record, history=history, folder=None, slot=None)
        line = _Line(memory, source_ids=[item.slot.hex()] if item.slot else [])
    elif isinstance(item, Run):
        line = _Line(run=replace(item, ns=""))
    elif isinstance(item, CommitFiles):
        line = _naming([item.commit], refs=item.refs, details=item.details)
    elif isinstance(item, PendingLink):
        line = _naming([item.source, item.target], relation=item.relation)
    else:
        line = _naming([item.source, item.successor])
    return json.dumps(msgspec.to_builtins(line))


def _naming(ends: Sequence[str | bytes | None], **fields: Any) -> _Line:
    """Return a line that names some memories, each by its id or its source."""
    digests = [end.hex() for end in ends if isinstance(end, bytes)]
    return _Line(ids=[end for end in ends if isinstance(end, str)], source_ids=digests, **fields)


def items_in(ndjson: str, person: str) -> Iterator[Located]:
    """Yield the item of each line that a person has sent, or a `Problem`."""
    for number, text in enumerate(ndjson.split("\n"), 1):
        try:
            item = _item_in(msgspec.json.decode(text, type=_Line), person)
        except (ValueError, IndexError, RecursionError) as error:
            item = Problem(f"This cannot be read: {error}")
        yield f"On the server, record {number}", item


def _item_in(line: _Line, person: str) -> Item:
    digests = list(map(bytes.fromhex, line.source_ids))
    if given := line.memory:
        if not all(
            len(name) == _DIGEST_BYTES and _STAMP.fullmatch(stamp or "")
            for name, stamp in given.sources.items()
        ):
            raise ValueError("a source is no digest with a stamp.")
        record = replace(given.record, key=0, id=given.record.id if given.has_own_id else writing.new_id())
        for one in (record, *given.history):  # nobody's word makes a text another person's own
            one.author = (
                one.author if one.token_name in (None, person) else authors.least(one.author, "agent")
            )
        # A caller must not make the server look at its own folders.
        return replace(given, record=record, folder=None, slot=digests[0] if digests else None)
    if line.run:
        return replace(line.run, kind="review")
    ends: list[str | bytes] = [*line.ids, *digests]
    if line.refs:
        return CommitFiles(ends[0], line.refs, line.details)
    if line.relation:
        return PendingLink(ends[0], ends[1], line.relation)
    return Supersession("", digests[0], digests[1] if digests[1:] else None)
