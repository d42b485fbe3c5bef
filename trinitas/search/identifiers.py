"""Find what a hash or an id in a query names. Such a word has no meaning to rank by, so it is looked up.

A commit is named by any seven or more digits of its hash, and a session by its id. A memory that mentions a
hash is found by a longer or a shorter form of it.
"""

import itertools
import re
from collections.abc import Iterator

from msgspec.structs import replace

from trinitas.records import SESSION, Hit, Record
from trinitas.search import ranking
from trinitas.store import memories, namespaces
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import HEX_WORD, SHORTEST_HASH, Query, is_hash

MOST_IDENTIFIERS = 8
MOST_IN_A_QUESTION = 5
"""If more memories mention a hash, the question's other words must choose among them."""
MOST_FORMS = 8
MOST_READ = 200
SCORE = 10.0
"""Above any that ranking gives."""

_WORD = r"\w[\w-]*\w"
# Some of our own ids have no digit.
_MAY_BE_AN_ID = r"[a-z]{12}|(?=.*\d).{7,}"


def named_by(tx: Transaction, query: Query, wanted: Filter, limit: int) -> Iterator[Hit]:
    """Yield a hit for each memory that a query names, and then for those that mention its hashes."""
    words = re.findall(_WORD, query.text)
    ids = [word for word in dict.fromkeys(words) if re.fullmatch(_MAY_BE_AN_ID, word)][:MOST_IDENTIFIERS]
    if len(words) == 1 and not words[0].isalpha():
        ids = words
    hashes = list(dict.fromkeys(re.findall(HEX_WORD, query.text.lower())))[:MOST_IDENTIFIERS]
    is_question = len(words) > len(ids)

    named = memories.keys_named(tx, wanted, ids) if ids else []
    commits = memories.commit_keys(tx, wanted, [one[:SHORTEST_HASH] for one in hashes]) if hashes else []
    found = [(key, "") for key in (*named, *commits)]
    for hash in filter(is_hash, hashes):
        keys = _keys_mentioning(tx, wanted, hash)
        found += [(key, hash) for key in keys if not is_question or len(keys) <= MOST_IN_A_QUESTION]

    seen: set[int] = set()
    for key, hash in found:
        for record in memories.by_keys(tx, [key]) if key not in seen and len(seen) < limit else ():
            place = _place_of(hash, record) if hash else 0
            if place is not None and not record.is_planted:
                seen.add(key)
                yield _hit(record, place, SCORE - len(seen) / 1000, query)


def _keys_mentioning(tx: Transaction, wanted: Filter, hash: str) -> list[int]:
    """Return the memories that have a term which starts as a hash does: notes first, then the newest."""
    numbers = namespaces.numbers(tx, wanted.namespaces)
    forms = tx.keywords.terms_starting(hash[:SHORTEST_HASH], numbers, MOST_FORMS)
    notes = [key for form in forms for key in tx.keywords.curated_with([form], numbers, MOST_READ)]
    others = [key for form in forms for key in tx.keywords.keys_with([form], numbers, MOST_READ)]
    keys = list(dict.fromkeys(notes + sorted(others, reverse=True)))
    passing = set(memories.keys(tx, replace(wanted, keys=keys))) if keys else set()
    if wanted.keys is not None:
        passing &= set(wanted.keys)
    return [key for key in keys if key in passing]


def _place_of(hash: str, record: Record) -> int | None:
    """Return where a memory's content has a form of a hash, 0 if only its labels do, or else None."""
    labels = f"{record.title} {record.refs} {record.tags} {record.metadata}"
    for text in (record.content, labels):
        for form in re.finditer(rf"(?i)(?<![0-9a-f]){hash[:SHORTEST_HASH]}[0-9a-f]*", text):
            if all(ours == theirs for ours, theirs in zip(hash, form[0].lower(), strict=False)):
                return form.start() if text is record.content else 0
    return None


def _hit(record: Record, place: int, score: float, query: Query) -> Hit:
    spans = passages.spans(record.content)
    passage = next(itertools.dropwhile(lambda span: span[1] <= place, spans), spans[0])
    if record.type == SESSION:
        passage = (0, len(record.content))
    return Hit.of(
        record, score=score, why=ranking.NAMED, passage=passage, coverage=1, specifics=len(query.terms) + 1
    )
