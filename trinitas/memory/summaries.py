"""Make one memory out of others. It is linked to its sources, and forgotten with any of them."""

from collections.abc import Sequence
from typing import Any

from trinitas import authors
from trinitas.errors import InvalidInput, ModelError
from trinitas.memory import lookup, mirror_checks, validation, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import links


def summarize(store: ScopedStore, ids: str | Sequence[str]) -> Record:
    """Store the most central sentences of one memory or of several."""
    from trinitas.text import sentences

    sources = _read_sources(store, ids, least=1)
    texts = [source.content for source in sources]
    embedder = store.backlog.loader.model if store.backlog else None
    try:
        content = sentences.summary(texts, embedder.documents if embedder else None)
    except ModelError:
        content = sentences.summary(texts, None)
    title = f"Summary: {sources[0].title}"[: validation.LONGEST_LABEL] if sources[0].title else None
    return _store_derived(store, sources, None, type="summary", title=title, content=content)


def merge(store: ScopedStore, ids: Sequence[str], title: str | None, ns: str | None) -> Record:
    """Store the text of several memories without its repeats, with all their tags and refs."""
    from trinitas.text import sentences

    sources = _read_sources(store, ids, least=2)
    types = {source.type for source in sources if not (source.is_turn or source.status)}
    importances = [source.importance for source in sources if source.importance is not None]
    return _store_derived(
        store,
        sources,
        ns,
        type=types.pop() if len(types) == 1 else "note",
        title=title or next((source.title for source in sources if source.title), None),
        content=sentences.merged([source.content for source in sources]),
        refs=[ref for source in sources for ref in source.refs],
        importance=max(importances, default=None),
    )


def _read_sources(store: ScopedStore, ids: str | Sequence[str], least: int) -> list[Record]:
    unique = validation.labels(ids, "source_ids")
    if len(unique) < least:
        raise InvalidInput(f"source_ids needs at least {least} different ids.")
    with store.read() as tx:
        checker = mirror_checks.Checker(store, tx)
        return [checker.check(lookup.find(tx, id))[0] for id in unique]


def _store_derived(store: ScopedStore, sources: list[Record], ns: str | None, **fields: Any) -> Record:
    tags = [tag for source in sources for tag in source.tags]
    author = authors.least(*(source.author for source in sources))
    draft = store.draft(ns or sources[0].ns, tags=tags, author=author, **fields)
    draft = writing.signed_for_teammates(draft, sources)
    with store.write() as tx:
        derived = writing.insert(tx, draft)
        for source in sources:  # looked up again, since one may have been forgotten since it was read
            links.add(tx, derived.key, lookup.find(tx, source.id).key, links.DERIVED_FROM)
        return derived
