"""Keep a sealed digest true to the events that it still has, such as commits and pinned turns.

It cannot be made again, since the rest have expired. So it goes without the lines that may quote a silenced
or corrected event. Its history has the whole text, from which those lines come back with their event.
"""

from trinitas.memory import writing
from trinitas.memory.digesting import session_log
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import parts
from trinitas.records import COMMAND, COMMIT, EDIT, PLAN, SESSION, Record
from trinitas.store import expiry, history, links, memories
from trinitas.store.database import Transaction

_LABELS = {
    "user": ("Asked", "Then", "Later", "Script", "Task"),
    "assistant": ("Outcome", "Latest", "Pull request", "Open"),
    COMMAND: ("Pull request", "Open"),
    COMMIT: ("Commits",),
    EDIT: ("Changed",),
    PLAN: ("Plan",),
}
"""The lines of a digest that may quote an event, by its role or else its type."""


def follow_edit(store: ScopedStore, event: Record) -> None:
    """Bring the sealed digests that quote an event up to date."""
    with store.write(within=event.ns) as tx:
        for made in memories.by_keys(tx, links.sources_of(tx, event.key, links.DERIVED_FROM)):
            if made.type == SESSION and expiry.is_sealed(made) and session_log.may_rewrite(tx, made):
                _trim(store, tx, made)


def _trim(store: ScopedStore, tx: Transaction, digest: Record) -> None:
    """Put a digest back in force with the lines that still hold. If none does, it stays as it is."""
    whole = [*filter(expiry.is_sealed, [digest, *history.versions(tx, digest.key, digest.version)])][-1]
    quoted = memories.by_keys(tx, links.targets_of(tx, [digest.key], links.DERIVED_FROM))
    kinds = {first.role or first.type for one in quoted if (first := _if_taken_back(tx, one))}
    if session_log.is_reworded(tx, whole) or not kinds <= _LABELS.keys():
        return
    labels = {label for kind in kinds for label in _LABELS[kind]}
    text = "\n".join(line for line in whole.content.split("\n") if line.partition(":")[0] not in labels)
    if not text:
        return
    links.remove_from(tx, digest.key, links.SILENCED_WITH)
    writing.edit(
        tx,
        digest,
        store.settings,
        by=digest,
        with_distilled=False,
        content=text,
        refs=[] if EDIT in kinds else whole.refs,
        details=digest.details | {session_log.WRITTEN: parts.digest(text)},
        archived=False,
        superseded_by=None,
    )


def _if_taken_back(tx: Transaction, event: Record) -> Record | None:
    """Return an event's first version, if it has since been silenced, replaced or reworded."""
    first = next(iter(history.versions(tx, event.key, 1)), event)
    return None if session_log.may_quote(event) and event.content == first.content else first
