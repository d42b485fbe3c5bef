"""Read one memory with its surroundings, list them, and change them. Every edit keeps the former version."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, get_args

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.memory import checks, redaction, writing
from trinitas.memory.core import ELSEWHERE, Core
from trinitas.records import Link, Page, Record, Role
from trinitas.store import history, links, memories, sessions
from trinitas.store.filters import Filter
from trinitas.times import When

EDITABLE = (
    *("content", "title", "type", "ns", "tags", "refs", "metadata", "importance", "pinned", "archived"),
    *("agent_id", "created_at", "expires_at", "superseded_by", "session_id", "role", "speaker"),
)


class Editing(Core):
    def get(self, id: str) -> Record:
        """A memory in any state and in any namespace."""
        with self._read() as tx:
            return self._as_seen([self._find(tx, id)])[0]

    def links(self, id: str) -> list[Link]:
        with self._read() as tx:
            return links.of(tx, self._find(tx, id).key, self._visible)

    def history(self, id: str, *, through: int | None = None, limit: int = 100) -> list[Record]:
        """Its former versions, newest first, from the version `through` if that is given."""
        with self._read() as tx:
            record = self._find(tx, id)
            former = history.versions(tx, record.key, min(through or record.version, record.version), limit)
            return self._as_seen([old for old in former if self.scope.sees(old.ns)])

    def context(self, id: str, turns: int = 2) -> list[Record]:
        """So many turns on each side of a turn, oldest first, without the turn itself."""
        with self._read() as tx:
            turn = self._find(tx, id)
            keys = sessions.around(tx, turn, checks.count(turns, "context")) if turn.is_turn else []
            return memories.by_keys(tx, keys)

    def page(
        self,
        *,
        ns: str | None = None,
        types: Sequence[str] | None = None,
        tags: Sequence[str] | None = None,
        agent_id: str | None = None,
        pinned: bool | None = None,
        archived: bool = False,
        include_superseded: bool = False,
        include_expired: bool = False,
        before: When | None = None,
        after: When | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page:
        """Memories, newest first, from every namespace unless one is named."""
        tick = timedelta(milliseconds=1)
        first, last = times.parse(after, "after"), times.parse(before, "before")
        wanted = Filter(
            namespaces=self.scope.to_list(ns),
            types=checks.types(types),
            tags=tuple(checks.labels(tags, "tags")),
            agent_id=checks.optional_name(agent_id, "agent_id"),
            pinned=pinned,
            archived=archived,
            superseded=None if include_superseded else False,
            expired=None if include_expired else False,
            since=first and first + tick,
            until=last and last - tick,
        )
        limit = checks.count(limit, "limit")
        with self._read() as tx:
            found = list(memories.newest(tx, wanted, limit + 1, before=Page.position(cursor)))
        return Page(self._as_seen(found[:limit]), has_more=len(found) > limit)

    def update(self, id: str, /, **fields: Any) -> Record:
        """Set fields of a memory. None empties one."""
        fields = self._checked_fields(fields)
        with self._write() as tx:
            old = self._find(tx, id)
            if fields.get("superseded_by") == ELSEWHERE:  # sent back as it was read
                del fields["superseded_by"]
            if successor := fields.get("superseded_by"):
                fields["superseded_by"] = self._find(tx, successor, "superseded_by").id
                if self._latest(tx, successor).id == old.id:
                    raise InvalidInput("superseded_by leads back to this memory. Name one that replaces it.")
            for note in memories.by_keys(tx, links.pointing_at(tx, old.key, links.NOTE_ON)):
                if "ns" in fields and note.ns == old.ns:
                    writing.edit(tx, note, self.settings, ns=fields["ns"])
            return writing.edit(tx, old, self.settings, **_consistent(old, fields))

    def archive(self, id: str) -> Record:
        return self.update(id, archived=True)

    def unarchive(self, id: str) -> Record:
        return self.update(id, archived=False)

    def pin(self, id: str) -> Record:
        return self.update(id, pinned=True)

    def unpin(self, id: str) -> Record:
        return self.update(id, pinned=False)

    def add_tags(self, id: str, tags: Sequence[str]) -> Record:
        return self._relabel(id, "tags", tags, lambda had, given: had + given)

    def remove_tags(self, id: str, tags: Sequence[str]) -> Record:
        return self._relabel(id, "tags", tags, lambda had, given: _without(had, given, str.casefold))

    def add_refs(self, id: str, refs: Sequence[str]) -> Record:
        return self._relabel(id, "refs", refs, lambda had, given: had + given)

    def remove_refs(self, id: str, refs: Sequence[str]) -> Record:
        return self._relabel(id, "refs", refs, lambda had, given: _without(had, given, str))

    def link(self, from_id: str, to_id: str, relation: str = "related") -> None:
        relation = checks.name(relation, "relation")
        with self._write() as tx:
            source, target = self._find(tx, from_id, "from_id"), self._find(tx, to_id, "to_id")
            if source.key == target.key:
                raise InvalidInput("from_id and to_id are the same memory. Name two.")
            links.add(tx, source.key, target.key, redaction.redact(relation))

    def _checked_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        if unknown := fields.keys() - set(EDITABLE):
            raise InvalidInput(f"{min(unknown)} cannot be set. The fields are {', '.join(EDITABLE)}.")
        for name in fields.keys() & {"created_at", "expires_at"}:
            fields[name] = times.parse(fields[name], name, through=name == "expires_at")
        for name in fields.keys() & {"ns", "created_at"}:
            if not fields[name]:
                raise InvalidInput(f"{name} cannot be emptied.")
        if "ns" in fields:
            fields["ns"] = self.scope.to_write(fields["ns"])
        if "metadata" in fields:
            fields["metadata"] = fields["metadata"] or {}
        return fields

    def _relabel(
        self, id: str, field: str, given: Sequence[str], combine: Callable[[list[str], list[str]], list[str]]
    ) -> Record:
        """The labels are read inside the write, so that two processes' changes both stay."""
        labels = checks.labels(given, field)
        with self._write() as tx:
            old = self._find(tx, id)
            change: dict[str, Any] = {field: combine(getattr(old, field), labels)}
            return writing.edit(tx, old, self.settings, **change)


def _without(had: list[str], unwanted: list[str], compared_as: Callable[[str], str]) -> list[str]:
    dropped = set(map(compared_as, unwanted))
    return [label for label in had if compared_as(label) not in dropped]


def _consistent(old: Record, fields: dict[str, Any]) -> dict[str, Any]:
    for name in fields.keys() & {"session_id", "role"}:
        if not (old.is_turn and fields[name]):
            raise InvalidInput(f"{name} belongs to dialog turns: it cannot be given to others, or emptied.")
    if "role" in fields:
        checks.one_of(fields["role"], "role", get_args(Role))
    if old.type == "task" and old.title == old.content and fields.get("title"):
        return {"content": fields["title"]} | fields
    if old.type != "task" and fields.get("content", old.content) != old.content:
        return fields | {"details": {}}  # a handoff's or decision's fields would contradict the new text
    return fields
