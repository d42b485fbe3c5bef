"""Find the memories to show in a prompt about a text."""

from trinitas.memory import searching
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record

MAX_KEY_WORDS = 25
SCANNED_CHARACTERS = 50_000


def related_memories(
    store: ScopedStore, text: str, ns: str, limit: int, types: tuple[str, ...] | None = None
) -> list[Record]:
    """Search for the memories related to a text. A long text is reduced to its key words first."""
    from trinitas.text.query import LONGEST_QUERY
    from trinitas.text.sentences import key_words

    if len(text) > LONGEST_QUERY // 4:
        text = " ".join(key_words("", text[:SCANNED_CHARACTERS], MAX_KEY_WORDS))
    if not text.strip():
        return []
    return list(searching.search(store, text, ns=ns, limit=limit, type=types, rerank=False))
