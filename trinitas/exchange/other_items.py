"""Store the items of an import that are not memories: links, corrections, tombstones and the like."""

import contextlib

from msgspec.structs import replace

from trinitas import authors
from trinitas.errors import InvalidInput
from trinitas.exchange.items import CommitFiles, OtherItem, PendingLink, Supersession, Tombstone
from trinitas.exchange.validator import ID
from trinitas.memory import lookup, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMIT, Record
from trinitas.search import markers
from trinitas.store import links, memories, minds, pairs, runs, sources
from trinitas.store.database import Transaction
from trinitas.store.minds import Mind
from trinitas.store.runs import Run


def store(tx: Transaction, item: OtherItem, ns: str, caller: ScopedStore, *, revive: bool) -> None:
    """Store an item unless the store has it already. `ns` is where a link's sources are looked for."""
    if isinstance(item, PendingLink):
        source, target = _key_of(tx, ns, item.source), _key_of(tx, ns, item.target)
        if source and target and source != target:
            _link(tx, source, target, item.relation, caller)
    elif isinstance(item, Supersession):
        _retire(tx, item, caller)
    elif isinstance(item, CommitFiles):
        _add_files(tx, item, ns, caller)
    elif isinstance(item, Tombstone):
        if sources.find(tx, item.ns, item.source) is None:
            sources.put(tx, item.ns, item.source, item.stamp, None)
    elif isinstance(item, Mind):
        if minds.find(tx, item.ns) is None:  # with no folder: a file must not choose one to be read
            minds.put(tx, Mind(item.ns, read_only=item.read_only and tx.visible is None))
    else:
        _store_run(tx, item, ns, revive)


def _link(tx: Transaction, source: int, target: int, relation: str, caller: ScopedStore) -> None:
    is_known_pair = relation in pairs.STATES and pairs.state(tx, source, target)
    if not is_known_pair and (relation != links.SUPPORTS or _may_vouch_for(tx, [source, target], caller)):
        links.add(tx, source, target, relation)


def _may_vouch_for(tx: Transaction, keys: list[int], caller: ScopedStore) -> bool:
    """Return whether a caller may tie a quotation to a lesson: a user their own, and the owner anybody's."""
    people = {authors.person_of(one) for one in memories.by_keys(tx, keys)}
    person = authors.person_of(caller.scope)
    return caller.scope.author == "user" and (person == authors.OWNER or people == {person})


def _retire(tx: Transaction, item: Supersession, caller: ScopedStore) -> None:
    """Supersede a memory. If what replaced it is not here, archive it, so that it is not taken as current."""
    old = _memory_from(tx, item.ns, item.source)
    new = _memory_from(tx, item.ns, item.successor) if item.successor else None
    if old is None or old.superseded_by or old.archived or (new and new.id == old.id):
        return
    writing.check_editable(tx, old)
    writing.check_may_change(old, caller.scope)
    if new is None:
        writing.edit(tx, old, caller.settings, archived=True)
    elif lookup.latest(tx, new.id).id != old.id:  # a circle would leave nothing current
        writing.supersede(tx, old, new, caller.settings)


def _add_files(tx: Transaction, item: CommitFiles, ns: str, caller: ScopedStore) -> None:
    """Give a commit the files and renames that it lacks. Those that it has stay."""
    old = _memory_from(tx, ns, item.commit)
    if old is None or old.ns != ns or old.type != COMMIT or old.is_curated:
        return
    writing.check_open(tx, ns)
    renames = {name: value for name, value in item.details.items() if name == markers.RENAMED}
    new = replace(old, refs=old.refs or item.refs, details=renames | old.details)
    with contextlib.suppress(InvalidInput):  # a path may be too long for a ref
        writing.overwrite(tx, old, writing.prepare(new, caller.settings))


def _store_run(tx: Transaction, run: Run, ns: str, revive: bool) -> None:
    if runs.is_taken(tx, run.id) or (run.outcome and not _key_of(tx, ns, run.outcome)):
        return
    if revive or not sources.tombstone(tx, sources.of_id(run.id)):
        runs.put(tx, run)


def _memory_from(tx: Transaction, ns: str, name: str | bytes) -> Record | None:
    key = _key_of(tx, ns, name)
    return memories.by_keys(tx, [key])[0] if key else None


def _key_of(tx: Transaction, ns: str, name: str | bytes) -> int | None:
    """The key of the memory with this id, or from this source."""
    found: sources.Source | Record | None = None
    if isinstance(name, bytes):
        found = sources.find(tx, ns, name)
    elif ID.fullmatch(name):
        found = memories.by_id(tx, name)
    return found.key if found else None
