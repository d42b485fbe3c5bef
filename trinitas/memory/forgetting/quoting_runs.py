"""Find the reviews and reasoning runs that go with forgotten memories.

A run keeps only the ids of the memories that it was shown. So once it has ended, their text can be nowhere
but in its answers, and it stays if those have no word of them.
"""

import re
from collections.abc import Iterator, Sequence

from trinitas.memory.forgetting import clues
from trinitas.memory.forgetting.clues import Terms
from trinitas.records import Record
from trinitas.store import memories, runs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.runs import Run
from trinitas.text import words

_GIVEN = ("decisions", "notes", "given")
"""The fields of a run's state with the ids of the memories that its prompts showed."""
_ANSWERS = ("results", "hypothesis", "evidence", "critiques", "trail")
"""Those that a model wrote."""


def find(tx: Transaction, sources: list[Record], gone: Sequence[int], phrases: set[Terms]) -> list[Run]:
    """Return the runs that hold the text of the `gone` memories, or may do so. `sources` has that text."""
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
            enough = max(clues.LEAST_SUBJECT_WORDS, len(subjects[note.id]) / 2)
            if note.created_at <= run.created_at and len(said & subjects[note.id]) >= enough:
                return True
        terms = clues.terms_of(" ".join(_strings(run.state)))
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
