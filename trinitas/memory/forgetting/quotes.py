"""Find what holds the text of memories without being linked to them, so that it is forgotten with them.

Only what an agent wrote goes: replies, commands, summaries, reports, distilled items, reviews and reasoning
runs. It repeats a memory if it has one of that memory's phrases: a few words in a row, or one identifier. A
phrase proves nothing if it was in use before, or if a note or a prompt that stays has it too.

An agent may still repeat a note after it is forgotten, as when it confirms that. So a few of its phrases
get tombstones. They do not overlap, since a chain of digests could be guessed a word at a time.
"""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from trinitas.memory.layers import LAYERS
from trinitas.records import ANSWER, COMMAND, COMMIT, COMPACTION, FIX, PLAN, REPORT, SESSION, Record
from trinitas.store import history, memories, namespaces, passages, runs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.runs import Run
from trinitas.store.sources import PHRASE, name, tombstones_of_kind
from trinitas.text import words

PHRASE_WORDS = 6
AGENTS_PHRASE_WORDS = 12
"""An agent says much in the same words each time."""
LEAST_SUBJECT_WORDS = 3
LEAST_PHRASES = 3
"""Sessions on one subject share a phrase by chance, so another session must have so many of a turn's."""
MOST_CHARACTERS = 1_000_000
"""So much of the forgotten text is compared, the newest first."""
MOST_LOOKUPS = 10_000
"""If there are more phrases, they are sampled evenly. A quotation of some length still has one."""
MOST_HOLDERS = 500
MOST_PHRASE_TOMBSTONES = 200
"""Forgetting more than that is clearing out, and leaves none."""
SHORTEST_PHRASE_WITH_A_TOMBSTONE = 4
_IDENTIFIER = r"\d{6}|[^\W\d_]{3}[-_]?(?!19|20)\d{4}|(?=\w*\d\w*\d)(?=\w*[^\W\d_]{2})\w{10}"
_ADDRESS = r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})+"
_ACTIVITY = (COMMAND, COMMIT, PLAN, ANSWER, COMPACTION, REPORT)
_BY_A_MODEL = ("review", "conclusion", "summary", *LAYERS)
_PROVES_NOTHING = (SESSION, FIX, "handoff")
"""These quote whatever was at hand. The first two go with what they quote."""
_GIVEN = ("decisions", "notes", "given")
"""The fields of a run's state with the ids of the memories that its prompts showed."""
_ANSWERS = ("results", "hypothesis", "evidence", "critiques", "trail")
"""Those that a model wrote."""

Terms = tuple[str, ...]
"""Words in a row, as the keyword index has them."""


class _Phrase(NamedTuple):
    """A piece of a memory by which its quotations are found."""

    terms: Terms
    is_telling: bool
    """Whether it is enough by itself, wherever it is found."""


class Quotes(NamedTuple):
    """What else holds the text of some memories."""

    keys: list[int]
    """The memories that go with them."""
    runs: list[Run]
    """The runs that go with them, finished or not."""
    staying: list[int]
    """The notes and prompts that say much the same, which only the user may choose to forget."""
    phrase_names: list[tuple[str, bytes]]
    """The names by which later repeats are known, each with its note's namespace."""


def find(tx: Transaction, gone: Sequence[int], *, of_replies: bool) -> Quotes:
    """Return what repeats the memories with these keys. `of_replies` looks for an agent's words too."""
    sources = _sources(tx, gone, of_replies)
    phrases = [(source, phrase) for source in sources for phrase in _phrases(source)]
    index = _Index(tx, sources, len(phrases), set(gone))
    sampled = phrases[:: len(phrases) * index.cost // MOST_LOOKUPS + 1]

    proving = {phrase for _, phrase in phrases}
    repeated: Counter[tuple[int, int]] = Counter()
    shared: Counter[tuple[int, int]] = Counter()
    for source, phrase in sampled:
        holders = index.holders(phrase.terms)
        shared.update((source.key, one.key) for one in holders if _is_kept_on_purpose(one))
        if any(_explains(one, source) for one in holders):
            proving.discard(phrase)
            continue
        for holder in filter(_is_from_an_agent, holders):
            is_enough = (
                phrase.is_telling or holder.session_id == source.session_id or len(sampled) < len(phrases)
            )
            repeated[source.key, holder.key] += LEAST_PHRASES if is_enough else 1

    counts = Counter(source.key for source, _ in sampled)
    keys = [key for (source, key), count in repeated.items() if count >= min(LEAST_PHRASES, counts[source])]
    staying = [key for (source, key), count in shared.items() if 2 * count > counts[source]]
    found_runs = _runs(tx, sources, gone, {phrase.terms for phrase in proving})
    return Quotes(
        list(dict.fromkeys(keys)), found_runs, list(dict.fromkeys(staying)), _names(sources, proving)
    )


def _names(sources: list[Record], proving: set[_Phrase]) -> list[tuple[str, bytes]]:
    """The names of the notes' phrases that get tombstones."""
    names = []
    for note in (source for source in sources if source.is_curated):
        rows = [row for row in _rows(note) if len(row) >= SHORTEST_PHRASE_WITH_A_TOMBSTONE][::PHRASE_WORDS]
        names += [
            (note.ns, name(PHRASE, *terms)) for terms in map(_joined, rows) if _Phrase(terms, True) in proving
        ]
        if len(names) > MOST_PHRASE_TOMBSTONES:
            return []
    return names


def later_repeats(tx: Transaction, new: Sequence[Record]) -> list[Record]:
    """Return the new events in which an agent repeats a forgotten note that nobody has said again."""
    forgotten = tombstones_of_kind(tx, PHRASE, list({record.ns for record in new}))
    if not forgotten:
        return []

    def phrases_in(record: Record) -> set[Terms]:
        units = _units(words.tokens(record.content))
        lengths = range(SHORTEST_PHRASE_WITH_A_TOMBSTONE, PHRASE_WORDS + 1)
        rows = (
            units[start : start + length] for length in lengths for start in range(len(units) - length + 1)
        )
        return {terms for terms in map(_joined, rows) if name(PHRASE, *terms) in forgotten}

    prose = [
        record for record in new if record.role == "assistant" or record.type in (PLAN, REPORT, COMPACTION)
    ]
    suspects = [(record, found) for record in prose if (found := phrases_in(record))]
    if not suspects:
        return []
    index = _Index(tx, list(new), 0, ())
    in_use = {terms for record in new if record.role == "user" for terms in phrases_in(record)}
    for terms in {terms for _, found in suspects for terms in found} - in_use:
        if any(map(_is_kept_on_purpose, index.holders(terms))):
            in_use.add(terms)
    return [record for record, found in suspects if found - in_use]


def _sources(tx: Transaction, keys: Sequence[int], with_replies: bool) -> list[Record]:
    """The versions of those memories whose text is worth looking for."""
    found: list[Record] = []
    left = MOST_CHARACTERS
    with contextlib.closing(memories.stream_newest(tx, Filter.in_any_state(keys=keys))) as records:
        for record in records:
            # Of an agent's many words, those in a digest are what later sessions were told.
            if not (with_replies or record.is_curated or record.role == "user" or record.type == SESSION):
                continue
            earlier = history.versions(tx, record.key, record.version) if record.version > 1 else []
            for version in (record, *earlier):
                version.key, version.content = record.key, version.content[:left]
                found.append(version)
                left -= len(version.content)
            if left <= 0:
                break
    return found


def _phrases(record: Record) -> list[_Phrase]:
    found = [_Phrase(_joined(row), record.is_curated) for row in _rows(record)]
    if _is_kept_on_purpose(record):
        tokens = words.tokens(record.content)
        found += [_Phrase(one.parts, True) for one in tokens if re.search(_IDENTIFIER, one.text[:200])]
        found += [_Phrase(_terms(address), True) for address in re.findall(_ADDRESS, record.content)]
    return [phrase for phrase in dict.fromkeys(found) if phrase.terms]


def _rows(record: Record) -> list[list[Terms]]:
    """Each run of a memory's words that says enough, or the whole of a short note."""
    units = _units(words.tokens(record.content))
    length = PHRASE_WORDS if record.is_curated or record.role == "user" else AGENTS_PHRASE_WORDS
    if record.is_curated and LEAST_SUBJECT_WORDS <= len(units) < length:
        return [units]
    is_subject = [not _stop_terms().issuperset(unit) for unit in units]
    starts = range(len(units) - length + 1)
    return [
        units[at : at + length] for at in starts if sum(is_subject[at : at + length]) >= LEAST_SUBJECT_WORDS
    ]


def _joined(row: list[Terms]) -> Terms:
    return tuple(term for unit in row for term in unit)


def _units(tokens: list[words.Token]) -> list[Terms]:
    """The terms of each word. A path is one word, and a script without spaces has one for each term."""
    units: list[Terms] = []
    for token in tokens:
        units += [(part,) for part in token.parts] if words.is_unspaced(token.text) else [token.parts]
    return units


def _terms(text: str) -> Terms:
    return tuple(words.terms_of(words.tokens(text))[0])


@functools.cache
def _stop_terms() -> frozenset[str]:
    return frozenset(_terms(" ".join(words.STOP_WORDS)))


class _Index:
    """Finds the memories that have a phrase, among those that stay."""

    def __init__(self, tx: Transaction, sources: list[Record], phrases: int, gone: Collection[int]) -> None:
        self._tx, self._gone = tx, gone
        self._records: dict[int, Record] = {}
        # A memory can be quoted in any namespace. Each costs a look-up, so a large text keeps to its own.
        self._numbers = namespaces.numbers(tx, namespaces.every(tx)) or []
        if phrases * len(self._numbers) > MOST_LOOKUPS:
            self._numbers = namespaces.numbers(tx, list({source.ns for source in sources})) or []
        self.cost = len(self._numbers)

    def holders(self, phrase: Terms) -> list[Record]:
        ids = self._tx.keywords.keys_with(phrase, self._numbers, MOST_HOLDERS)
        keys = [key for key in dict.fromkeys(id % passages.STEP for id in ids) if key not in self._gone]
        for key in keys:
            if key not in self._records:
                for record in memories.by_keys(self._tx, [key]):  # one at a time, since each may be large
                    record.content = ""
                    self._records[key] = record
        return [self._records[key] for key in keys if key in self._records]


def _is_from_an_agent(record: Record) -> bool:
    is_its_work = record.role == "assistant" or (record.is_activity and record.type in _ACTIVITY)
    return is_its_work or record.type in _BY_A_MODEL


def _is_kept_on_purpose(record: Record) -> bool:
    return record.role == "user" or (record.is_curated and record.type not in _BY_A_MODEL)


def _explains(holder: Record, source: Record) -> bool:
    """Whether a memory that has a phrase shows that others need not have it from `source`."""
    if holder.type in _PROVES_NOTHING:
        return False
    if not _is_from_an_agent(holder):
        return True
    if not source.is_curated:
        return holder.created_at < source.created_at
    # A note is often made from what was just said, but a command that was run before is not its quotation.
    return (
        holder.type in (COMMAND, COMMIT) and holder.key < source.key and holder.created_at < source.created_at
    )


def _runs(tx: Transaction, sources: list[Record], gone: Sequence[int], phrases: set[Terms]) -> list[Run]:
    """The reviews and reasoning runs that hold these memories' text, or may do so."""
    every = [run for kind in ("review", "reason") for run in runs.find(tx, kind)]
    if not every:
        return []
    ids = {id for _, id in memories.keys_and_ids(tx, Filter.in_any_state(keys=gone))}
    subjects: dict[str, set[str]] = {}
    for source in sources:
        subjects.setdefault(source.id, set()).update(
            words.significant_terms(f"{source.title or ''} {source.content}")
        )
    notes = [source for source in sources if source.is_curated]
    by_start: dict[str, list[Terms]] = {}
    for phrase in phrases:
        by_start.setdefault(phrase[0], []).append(phrase)

    def may_hold(run: Run) -> bool:
        given = {id for field in _GIVEN for id in run.state.get(field, ())}
        answers = " ".join(_strings([run.state.get(field) for field in _ANSWERS]))
        said = words.significant_terms(answers)
        if not ids.isdisjoint(re.findall(r"\w+", answers)):
            return True
        for id in given & ids:
            # An answer that is still to come may quote it. One that has none of its words does not.
            if run.outcome is None or id not in subjects or said & subjects[id]:
                return True
        # Older releases did not record what they showed, and neither does an agent that searches by itself.
        for note in notes if not given else ():
            common = len(said & subjects[note.id])
            if note.created_at <= run.created_at and common >= max(
                LEAST_SUBJECT_WORDS, len(subjects[note.id]) / 2
            ):
                return True
        terms = _terms(" ".join(_strings(run.state)))
        candidates = ((at, phrase) for at, term in enumerate(terms) for phrase in by_start.get(term, ()))
        return any(terms[at : at + len(phrase)] == phrase for at, phrase in candidates)

    return [run for run in every if run.outcome not in ids and may_hold(run)]


def _strings(value: object) -> Iterator[str]:
    """Yield the strings anywhere in a JSON value."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
    elif isinstance(value, str):
        yield value
