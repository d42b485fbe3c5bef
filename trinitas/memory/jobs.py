"""The background jobs that keep any open store in order."""

import contextlib
from collections.abc import Iterator

from trinitas.errors import StoreError
from trinitas.memory import personas, removal
from trinitas.memory.api import Memory
from trinitas.store import runs

CHECK_SECONDS = 1.0
RETENTION_SECONDS = 3600.0
OPTIMISE_SECONDS = 3600.0


def embed(memory: Memory) -> Iterator[float]:
    """Give new and edited memories their vectors."""
    if backlog := memory.store.backlog:
        yield from backlog.keep_up()


def finish_erasures(memory: Memory) -> Iterator[float]:
    """Wipe the traces that a `forget` had to leave because of a reader or a full disk."""
    while True:
        with contextlib.suppress(StoreError):  # `forget` has told the user what is in the way
            memory.store.finish_erasure(timeout=0)
        yield CHECK_SECONDS


def remove_old(memory: Memory) -> Iterator[float]:
    """Remove turns that are past their retention, and abandoned runs."""
    store = memory.store
    while not store.scope.read_only:
        removal.remove_old_turns(store, None)
        with store.read() as tx:
            has_abandoned = runs.has_expired(tx)
        if has_abandoned:
            with store.write() as tx:
                runs.delete_expired(tx)
        yield RETENTION_SECONDS


def optimise(memory: Memory) -> Iterator[float]:
    """Give the namespaces that have grown large their indexes. Of several replicas, one does it."""
    while True:
        memory.store.optimise()
        yield OPTIMISE_SECONDS


def mirror_personas(memory: Memory) -> Iterator[float]:
    """Update the personas' files after any change to the store."""
    mirrored: object = None
    while True:
        if personas.folder(memory.settings).is_dir():
            with memory.store.read() as tx:
                newest = tx.catalog.revision()
            if newest != mirrored:
                memory.store.mirror_personas()
                mirrored = newest
        yield CHECK_SECONDS
