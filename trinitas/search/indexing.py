"""Keep the indexes in step with the memories."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trinitas import times
from trinitas.records import SESSION, Record
from trinitas.search import markers
from trinitas.store import embedding_jobs, memories, meta, namespaces, sessions, tags
from trinitas.store import passages as stored_passages
from trinitas.store.database import NO_LIMIT, Database, Transaction
from trinitas.store.indexes import CURATED, Facts, Flag, KeywordEntry
from trinitas.text import languages, passages, word_forms, words
from trinitas.text.languages import Language

RULES = 3
"""Raise this when the same memory would get other terms or facts. Every store then reindexes itself."""

RULES_OF_WHOLE_MEMORIES = 2
"""These differ from today's only in that a memory of several passages was one row."""

REBUILD_BATCH = 500
UPGRADE_BATCH = 200
NEVER = 2**63 - 1
"""The time of expiry of a memory that has none."""
UNNAMED_ASSISTANT = 1
"""The speaker code of an assistant's turn that names no speaker."""
SCRIPT = 2
"""The speaker code of all that came of one-shot runs."""
DISTILLER = 3
"""The speaker code of an atom, which a model made and nobody chose to keep."""
MOST_DISTINCT_TERMS = 300_000
"""For one memory. The index needs RAM for each as it writes them, and only random text has so many."""
_READ_FOR_QUESTION = 200


class Entry(NamedTuple):
    """What is worked out from a memory's text. That takes time, so it is done before a write begins."""

    spans: list[passages.Span]
    terms: list[str]
    """Those of each passage, joined by spaces. The first also has those of the title, the tags and so on."""
    length: int
    """In terms, without fragments."""
    language: Language


def analyse(record: Record) -> Entry:
    """Cut a memory into passages, and work out their terms and its language."""
    content, labels = record.content, _labels(record)
    language = languages.guess(content)
    analyser = _Analyser(language, len(content) + len(labels))
    spans = passages.spans(content)
    terms = [analyser.terms(content[start:end]) for start, end in spans]
    # Metadata can be long, so it is read in pieces too.
    of_labels = [analyser.terms(labels[start:end]) for start, end in passages.spans(labels)]
    marks = [*markers.of_record(record), CURATED if record.is_curated else ""]
    terms[0] = " ".join(filter(None, [terms[0], *of_labels, *marks]))
    return Entry(spans, terms, analyser.length, language)


def searched_text(record: Record) -> str:
    """Return all the words that a memory is found by."""
    return f"{record.content} {_labels(record)}"


class _Analyser:
    """Turns the passages of one memory into terms, and counts them."""

    def __init__(self, language: Language, characters: int) -> None:
        self.length = 0
        self._language = language
        self._is_long = characters > passages.PASSAGE_BYTES
        self._may_overflow = 3 * characters > MOST_DISTINCT_TERMS
        self._distinct: set[str] = set()

    def terms(self, text: str) -> str:
        """Return the terms of one passage in reading order, and then the others that it can be found by."""
        tokens = words.tokens(text)
        in_order, further = words.terms_of(tokens)
        self.length += len(in_order) + len(further)
        further += word_forms.to_index(tokens, self._language_of(text))
        if self._may_overflow:
            in_order, further = self._within_limit(in_order), self._within_limit(further)
        return " ".join(in_order + further)

    def _language_of(self, passage: str) -> Language:
        """Return the language of a passage. A long text may mix languages."""
        own = languages.guess(passage) if self._is_long else Language.UNKNOWN
        return self._language if own is Language.UNKNOWN else own

    def _within_limit(self, terms: list[str]) -> list[str]:
        """Return these terms. Once there are too many distinct ones, new ones are left out."""
        if len(self._distinct) < MOST_DISTINCT_TERMS:
            self._distinct.update(terms)
            return terms
        return [term for term in terms if len(term) == 1 or term in self._distinct]


def add(tx: Transaction, analysed: Sequence[tuple[Record, Entry]]) -> None:
    """Index new memories, and queue them for embedding."""
    if any(record.key == 1 for record, _ in analysed):  # a store's first memory: no older rules were used
        mark_up_to_date(tx)
    _put(tx, analysed)
    embedding_jobs.add(tx, {record.key: len(record.content) for record, _ in analysed})


def add_copied(tx: Transaction, records: Sequence[Record]) -> None:
    """Index memories that were copied from another store, as their vectors and embedding jobs are."""
    _put(tx, [(record, analyse(record)) for record in records])


def update(tx: Transaction, old: Record, new: Record, entry: Entry) -> None:
    """Index a memory's new version. Its vectors are dropped if the text that they stand for has changed."""
    _replace(tx, [(new, entry)])
    if (old.content, old.title, old.speaker) != (new.content, new.title, new.speaker):
        embedding_jobs.restart(tx, new.key, len(new.content))


def refresh(tx: Transaction, records: Sequence[Record]) -> None:
    """Index memories again whose text has not changed. They keep their vectors."""
    _replace(tx, [(record, analyse(record)) for record in records])


def remove(tx: Transaction, keys: Sequence[int]) -> None:
    """Take memories out of the keyword index and the catalog. The rest goes with their rows."""
    tx.keywords.remove(keys)
    tx.catalog.put([Facts(key) for key in keys])


def mark_up_to_date(tx: Transaction) -> None:
    """Note that the whole index was built under today's `RULES`."""
    meta.put(tx, meta.INDEX_RULES, RULES)
    meta.put(tx, meta.UPGRADED_FROM, 0)


def is_outdated(tx: Transaction) -> bool:
    """Whether the index was built under older `RULES`."""
    return (meta.get(tx, meta.INDEX_RULES) or 1) < RULES


def upgrade(database: Database) -> bool:
    """Bring the next few memories of an outdated index up to date, newest first. Return True once all are.

    Search works meanwhile, and any process can carry the work on.
    """
    with database.read() as tx:
        if not is_outdated(tx):
            return True
    with database.write(durable=False) as tx:
        keys = memories.keys_before(tx, meta.get(tx, meta.UPGRADED_FROM) or NO_LIMIT, UPGRADE_BATCH)
        if not (keys and is_outdated(tx)):
            mark_up_to_date(tx)
            return True
        meta.put(tx, meta.UPGRADED_FROM, keys[-1])
        if meta.get(tx, meta.INDEX_RULES) == RULES_OF_WHOLE_MEMORIES:
            facts = tx.catalog.facts(keys)
            keys = facts["key"][facts["flags"] & Flag.SEVERAL_PASSAGES > 0].tolist()
        if keys:
            refresh(tx, memories.by_keys(tx, keys))
    return False


def rebuild(database: Database, report: Callable[[int], object] = lambda left: None) -> None:
    """Index every memory anew, in short writes that others can come between. It resumes where it stopped."""
    with database.read() as tx:
        left = memories.count_after_key(tx, meta.get(tx, meta.REINDEXED_THROUGH))
    while True:
        report(max(left, 0))
        with database.write(durable=False) as tx:
            batch = memories.after_key(tx, meta.get(tx, meta.REINDEXED_THROUGH), REBUILD_BATCH)
            refresh(tx, batch)
            meta.put(tx, meta.REINDEXED_THROUGH, batch[-1].key if batch else 0)
            if not batch:
                mark_up_to_date(tx)
                return
        left -= len(batch)
        database.yield_to_writers()


def session_code(ns: int, session_id: str) -> int:
    """Return the number that stands for a session in the catalog."""
    return zlib.crc32(f"{ns} {session_id}".encode(errors="replace"))


def _replace(tx: Transaction, analysed: Sequence[tuple[Record, Entry]]) -> None:
    """Take memories out of the indexes, and put them in again."""
    keys = [record.key for record, _ in analysed]
    tx.keywords.remove(keys)
    stored_passages.remove(tx, keys)
    tags.remove(tx, keys)
    _put(tx, analysed)


def _put(tx: Transaction, analysed: Sequence[tuple[Record, Entry]]) -> None:
    """Write memories to the keyword index, the passages, the tags and the catalog."""
    records = [record for record, _ in analysed]
    numbers = {ns: namespaces.number(tx, ns) for ns in dict.fromkeys(record.ns for record in records)}
    keyword_entries = [
        KeywordEntry(stored_passages.id_of(record.key, number), numbers[record.ns], terms)
        for record, entry in analysed
        for number, terms in enumerate(entry.terms)
    ]
    tx.keywords.add(keyword_entries)
    stored_passages.add(tx, {record.key: entry.spans for record, entry in analysed if len(entry.spans) > 1})
    tags.add(tx, records)
    tx.catalog.put([_facts(tx, record, entry, numbers[record.ns]) for record, entry in analysed])


def _facts(tx: Transaction, record: Record, entry: Entry, ns: int) -> Facts:
    """Return what ranking needs to know of a memory."""
    ending = record.content[-_READ_FOR_QUESTION:]
    flags = (
        Flag.EXISTS
        | Flag.ARCHIVED * record.archived
        | Flag.SUPERSEDED * (record.superseded_by is not None)
        | Flag.PINNED * record.pinned
        | Flag.TURN * record.is_turn
        | Flag.ASKS * any(mark in ending for mark in "?？؟")
        | Flag.NOT_ENGLISH * (entry.language is Language.OTHER)
        | Flag.SEVERAL_PASSAGES * (len(entry.spans) > 1)
    )
    return Facts(
        key=record.key,
        ns=ns,
        flags=flags,
        importance=round(100 * (0.5 if record.importance is None else record.importance)),
        length=entry.length,
        previous=sessions.turn_before(tx, record) if record.is_turn else 0,
        session=0 if record.is_curated else session_code(ns, record.session_id or record.id),
        speaker=_speaker(record),
        created=times.to_ms(record.created_at),
        expires=times.to_ms(record.expires_at) if record.expires_at else NEVER,
    )


def _speaker(record: Record) -> int:
    """Return the code of a turn's speaker: that of the first word of their name, if they have one."""
    if record.is_scripted:
        return SCRIPT
    if record.type == "atom":
        return DISTILLER
    name = words.terms(record.speaker) if record.speaker else []
    if name:
        return words.speaker_code(name[0])
    return UNNAMED_ASSISTANT if record.role == "assistant" else 0


def _labels(record: Record) -> str:
    """Return what is searched besides the content. The title is there twice, so that it counts double."""
    kind = None if record.type in ("note", "turn") else record.type
    labels = [record.speaker, record.title, record.title, kind, record.status, *record.tags, *record.refs]
    if record.type == SESSION:
        labels.append(record.branch)
    return "\n".join([*filter(None, labels), *_values(record.metadata)])


def _values(value: object) -> Iterator[str]:
    """Yield the strings and numbers anywhere in a JSON value."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
