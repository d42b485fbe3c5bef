"""The background jobs that keep any open store in order."""

import contextlib

from trinitas.errors import StoreError
from trinitas.memory import personas, retention
from trinitas.memory.scoped_store import ScopedStore
from trinitas.scheduler import Job, Pauses
from trinitas.store import runs

CHECK_SECONDS = 1.0
RETENTION_SECONDS = 3600.0
OPTIMISE_SECONDS = 3600.0
LEDGER_SECONDS = 30.0
UPGRADE_PAUSE_SECONDS = 0.02


def upkeep(store: ScopedStore) -> list[Job[ScopedStore]]:
    """Return the jobs that this store's settings call for."""
    settings = store.settings
    # A command is often over before the first round of these.
    jobs = [Job(one, store, start_delay=1, retry_delay=2) for one in (remove_old, mirror_personas)]
    jobs.append(Job(upgrade_index, store, start_delay=1, retry_delay=2))
    if not settings.uses_postgres:
        jobs.append(Job(finish_erasures, store, start_delay=1, retry_delay=2))
    elif not settings.read_only:
        jobs.append(Job(keep_ledger, store, start_delay=LEDGER_SECONDS, retry_delay=2))
    if settings.embeds:
        jobs.append(Job(embed, store, retry_delay=2, must_finish=not settings.embeds_remotely))
    return jobs


def embed(store: ScopedStore) -> Pauses:
    """Give new and edited memories their vectors."""
    if backlog := store.backlog:
        yield from backlog.keep_up()


def finish_erasures(store: ScopedStore) -> Pauses:
    """Wipe the traces that a `forget` had to leave because of a reader or a full disk."""
    while True:
        with contextlib.suppress(StoreError):  # `forget` has told the user what is in the way
            store.finish_erasure(timeout=0)
        yield CHECK_SECONDS


def keep_ledger(store: ScopedStore) -> Pauses:
    """Note what other machines forget, revoke and revive in PostgreSQL, and notice a restore."""
    from trinitas.memory.forgetting import restored_dumps

    while True:
        restored_dumps.update(store)
        yield LEDGER_SECONDS


def remove_old(store: ScopedStore) -> Pauses:
    """Remove turns that are past their retention, and abandoned runs."""
    while not store.scope.read_only:
        retention.remove_old(store, None)
        with store.read() as tx:
            has_abandoned = runs.has_expired(tx)
        if has_abandoned:
            with store.write() as tx:
                runs.delete_expired(tx)
        yield RETENTION_SECONDS


def upgrade_index(store: ScopedStore) -> Pauses:
    """Bring the index of an older release up to date, in short writes that others can come between."""
    while not (store.scope.read_only or store.upgrade_index()):
        yield UPGRADE_PAUSE_SECONDS


def optimise(store: ScopedStore) -> Pauses:
    """Give the namespaces that have grown large their indexes. Of several replicas, one does it."""
    while True:
        store.optimise()
        yield OPTIMISE_SECONDS


def mirror_personas(store: ScopedStore) -> Pauses:
    """Update the personas' files after any change to the store."""
    mirrored: object = None
    while True:
        if personas.folder(store.settings).is_dir():
            with store.read() as tx:
                newest = tx.catalog.revision()
            if newest != mirrored:
                store.mirror_personas()
                mirrored = newest
        yield CHECK_SECONDS
