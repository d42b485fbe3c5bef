"""Find the memories to show in a prompt about a text."""

from trinitas.memory import searching
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store.filters import Filter

MAX_KEY_WORDS = 25
SCANNED_CHARACTERS = 50_000


def related_memories(
    store: ScopedStore, text: str, ns: str, limit: int, types: tuple[str, ...] = ()
) -> list[Record]:
    """Search for the memories related to a text. A long text is reduced to its key words first."""
    from trinitas.text.query import LONGEST_QUERY
    from trinitas.text.sentences import key_words

    if len(text) > LONGEST_QUERY // 4:
        text = " ".join(key_words("", text[:SCANNED_CHARACTERS], MAX_KEY_WORDS))
    if not text.strip():
        return []
    wanted = Filter(namespaces=searching.namespaces_to_search(store, ns), types=types)
    return list(searching.search(store, text, wanted, limit=limit, rerank=False))
