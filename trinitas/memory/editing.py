"""Change memories. Every edit keeps the former version."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

from msgspec.structs import replace

from trinitas import redaction, times
from trinitas.errors import Conflict, Forbidden, InvalidInput
from trinitas.memory import conflicts, lookup, mirror_checks, old_secrets, staleness, validation, writing
from trinitas.memory.digesting import digests
from trinitas.memory.lessons import listing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors.copies import Copy
from trinitas.records import COMMIT, SESSION, Record, Role
from trinitas.redaction import private_sections
from trinitas.store import links, memories
from trinitas.store.database import Transaction

EDITABLE = (
    *("content", "title", "type", "ns", "tags", "refs", "metadata", "importance", "pinned", "archived"),
    *("agent_id", "created_at", "expires_at", "superseded_by", "session_id", "role", "speaker", "when"),
)
_COMPARABLE = ("title", "content", "tags", "superseded_by")

LabelField = Literal["tags", "refs"]


def update(
    store: ScopedStore, id: str, fields: dict[str, Any], expected: dict[str, Any] | None = None
) -> Record:
    """Set fields of a memory. A task's notes follow it into another namespace.

    Raises `Conflict` unless the memory still has the values in `expected`.
    """
    with store.write() as tx:
        old = lookup.find(tx, id)
        new = update_in(store, tx, id, fields, expected)
    digests.follow_edit(store, old, new)
    return new


def update_in(
    store: ScopedStore,
    tx: Transaction,
    id: str,
    fields: dict[str, Any],
    expected: dict[str, Any] | None = None,
) -> Record:
    """As `update`, as a part of a larger write."""
    given_ns = fields.get("ns")
    fields = _checked(store, fields)
    old = lookup.find(tx, id)
    writing.check_may_change(old, store.scope)
    if expected:
        check_unchanged(store, tx, old, expected)
    if given_ns == old.ns:  # a person who sends the team's `global` back does not mean their own
        del fields["ns"]
    if fields.get("superseded_by") == lookup.ELSEWHERE:  # sent back as it was read
        del fields["superseded_by"]
    if fields.get("superseded_by"):
        fields["superseded_by"] = _checked_successor(tx, old, fields["superseded_by"])
    if fields.get("superseded_by", old.superseded_by) != old.superseded_by:
        writing.move_successor_link(tx, old, fields["superseded_by"])
    if "ns" in fields:
        _move_notes(store, tx, old, fields["ns"])
    changes, checker = _with_implied_changes(old, fields), mirror_checks.Checker(store, tx)
    if "details" in changes and isinstance(changes["content"], str):  # its new text is of today's code
        reworded = replace(old, content=changes["content"], details={})
        changes["details"] = staleness.anchored_to_checkout(store, reworded)
        changes["details"] |= checker.details_after_edit(old, changes["content"])
        changes["details"] |= {key: old.details[key] for key in listing.KEPT_BY_AN_EDIT if key in old.details}
        still_open = [rival for rival in conflicts.rivals(old) if conflicts.text_of(rival) is None]
        changes["details"] |= conflicts.with_rivals(reworded, still_open).details
    if "when" in changes:
        type, details = changes.get("type", old.type), changes.get("details", old.details)
        changes["type"], changes["details"] = listing.with_when(type, details, changes.pop("when"))
    return checker.check(writing.edit(tx, old, store.settings, by=store.scope, **changes))[0]


class Refusals:
    """Says why the caller's change to a memory would be refused, by making the write's own checks."""

    def __init__(self, store: ScopedStore, tx: Transaction) -> None:
        self._store, self._tx = store, tx
        self._open: set[tuple[str, str | None]] = set()
        """The namespaces and origins that take edits. A list would otherwise cost a query for each item."""

    def to_erase(self, record: Record) -> str | None:
        """Return why a memory may not be erased, or None if it may."""
        try:
            self._store.scope.check_writable()
            writing.check_may_change(record, self._store.scope)
        except Forbidden as error:
            return str(error)
        return None

    def to_change(self, record: Record) -> str | None:
        """Return why a memory may not be changed, or None if it may."""
        if (record.ns, record.origin) not in self._open:
            try:
                writing.check_editable(self._tx, record)
            except (Forbidden, InvalidInput) as error:
                return str(error)
            self._open.add((record.ns, record.origin))
        return self.to_erase(record)


def check_unchanged(store: ScopedStore, tx: Transaction, record: Record, expected: dict[str, Any]) -> None:
    """Raise `Conflict` unless a memory has these values, as its reader was shown them.

    Values are compared instead of versions, since digests and mirrors are rewritten under the same version.
    """
    if unknown := expected.keys() - set(_COMPARABLE):
        raise InvalidInput(f"{min(unknown)} cannot be expected. The fields are {', '.join(_COMPARABLE)}.")
    if copy := Copy.in_details(record):  # its reader was shown the file's text, which no edit can lose
        from_the_file = {"title", "content"} - set(copy.of(record).edited)
        expected = {name: value for name, value in expected.items() if name not in from_the_file}
    shown = replace(old_secrets.current(tx, record, store.settings))
    lookup.hide_successors(tx, [shown])
    if any(getattr(shown, name) != value for name, value in expected.items()):
        raise Conflict("This memory was changed by someone else in the meantime. Look at it again.")


def add_labels(store: ScopedStore, id: str, field: LabelField, labels: Sequence[str]) -> Record:
    """Add tags or refs to a memory."""
    added = validation.labels(labels, field)
    return _change_labels(store, id, field, lambda current: current + added)


def remove_labels(store: ScopedStore, id: str, field: LabelField, labels: Sequence[str]) -> Record:
    """Take tags or refs off a memory. The case of a tag does not matter."""
    normal: Callable[[str], str] = str.casefold if field == "tags" else str
    unwanted = set(map(normal, validation.labels(labels, field)))
    return _change_labels(
        store, id, field, lambda current: [one for one in current if normal(one) not in unwanted]
    )


def link(store: ScopedStore, from_id: str, to_id: str, relation: str) -> None:
    """Link one memory to another."""
    public = private_sections.strip(validation.name(relation, "relation"))
    relation = redaction.redact(validation.name(public, "relation"))  # checked again, as nothing may be left
    if relation == links.SUPPORTS:
        raise InvalidInput(f"relation {relation!r} is kept for the evidence of lessons. Choose another.")
    if relation.startswith(links.PAIR):
        raise InvalidInput(
            f"A relation that starts with {links.PAIR!r} is kept for corrections. Choose another."
        )
    with store.write() as tx:
        source, target = lookup.find(tx, from_id, "from_id"), lookup.find(tx, to_id, "to_id")
        if source.key == target.key:
            raise InvalidInput("from_id and to_id are the same memory. Name two.")
        links.add(tx, source.key, target.key, relation)


def _change_labels(
    store: ScopedStore, id: str, field: LabelField, change: Callable[[list[str]], list[str]]
) -> Record:
    """Read and write the labels in one transaction, so that two processes' changes both stay."""
    with store.write() as tx:
        old = lookup.find(tx, id)
        writing.check_may_change(old, store.scope)
        changes: dict[str, Any] = {field: change(getattr(old, field))}
        return mirror_checks.Checker(store, tx).check(writing.edit(tx, old, store.settings, **changes))[0]


def _move_notes(store: ScopedStore, tx: Transaction, task: Record, ns: str) -> None:
    """Move the notes that are in a task's namespace to another."""
    for note in memories.by_keys(tx, links.sources_of(tx, task.key, links.NOTE_ON)):
        if note.ns == task.ns:
            writing.edit(tx, note, store.settings, ns=ns)


def _checked(store: ScopedStore, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of an update, with their times parsed and their namespace resolved."""
    if unknown := fields.keys() - set(EDITABLE):
        raise InvalidInput(f"{min(unknown)} cannot be set. The fields are {', '.join(EDITABLE)}.")
    for name in fields.keys() & {"created_at", "expires_at"}:
        fields[name] = times.parse(fields[name], name, through=name == "expires_at")
    for name in fields.keys() & {"ns", "created_at"}:
        if not fields[name]:
            raise InvalidInput(f"{name} cannot be emptied.")
    if "ns" in fields:
        fields["ns"] = store.scope.to_write(fields["ns"])
    if "metadata" in fields:
        fields["metadata"] = fields["metadata"] or {}
    return fields


def _checked_successor(tx: Transaction, record: Record, id: str) -> str:
    """The id of the memory that is to supersede a record. Raises if that would make a ring."""
    successor = lookup.find(tx, id, "superseded_by")
    if lookup.latest(tx, successor.id).id == record.id:
        raise InvalidInput("superseded_by leads back to this memory. Name one that replaces it.")
    return successor.id


def _with_implied_changes(old: Record, fields: dict[str, Any]) -> dict[str, Any]:
    """The changes, with those that must go with them for the memory to stay consistent."""
    for name in fields.keys() & {"session_id", "role"}:
        if not (old.is_turn and fields[name]):
            raise InvalidInput(f"{name} belongs to dialog turns: it cannot be given to others, or emptied.")
    if "role" in fields:
        validation.one_of(fields["role"], "role", get_args(Role))
    if old.type == "task" and old.title == old.content and fields.get("title"):
        return {"content": fields["title"]} | fields
    if old.is_activity or old.type in (SESSION, COMMIT):  # its details say what happened, in any words
        return fields
    if old.type != "task" and fields.get("content", old.content) != old.content:
        return fields | {"details": {}}  # a handoff's or decision's fields would contradict the new text
    return fields
