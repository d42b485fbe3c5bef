"""Report on the indexes, and rebuild them. They hold nothing that the memories do not."""

from collections.abc import Callable
from typing import Literal

from trinitas.errors import ModelError
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import embedding_jobs

Progress = Callable[[Literal["keywords", "vectors"], int], object]
"""Called with the stage, and how many memories it has left."""


def embedder_state(store: ScopedStore) -> str:
    """The embedding model's name, followed by the reason if it is not loaded."""
    backlog = store.backlog
    if backlog is None:
        return "off"
    return backlog.name if backlog.loader.model else f"{backlog.name}: {backlog.loader.state}"


def pending_embeddings(store: ScopedStore) -> int:
    """How many memories have no vector yet."""
    if store.backlog is None:
        return 0
    with store.read() as tx:
        return embedding_jobs.count_pending(tx, store.backlog.name)


def reindex(store: ScopedStore, all_vectors: bool, progress: Progress) -> None:
    """Rebuild the keyword index, drop other models' vectors, and embed what has no vector."""
    store.rebuild_keyword_index(lambda left: progress("keywords", left))
    backlog = store.backlog
    if backlog is None:
        return
    embedder = backlog.loader.wait()
    if embedder is None:
        raise ModelError(f"The embedding model is {backlog.loader.state}. Keyword search works without it.")
    keep = None if all_vectors else backlog.model_number(embedder)
    while True:  # in short writes, so that other processes are not locked out
        with store.write(durable=False) as tx:
            if embedding_jobs.remove_some_of_other_models(tx, keep):
                break
        store.yield_to_writers()
    backlog.finish(embedder, lambda: progress("vectors", pending_embeddings(store)))
