"""Decide which of a prompt's hits are worth telling unasked. Silence is better than noise.

Search does the ranking. Here are only thresholds on the numbers that each hit carries.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

from msgspec.structs import replace

from trinitas import authors, times
from trinitas.memory import answers, corrections, later_notes, mirror_checks, mirroring, staleness
from trinitas.memory.scoped_store import ScopedStore
from trinitas.memory.staleness import HOOK_TIMEOUT_SECONDS
from trinitas.mirrors import statuses
from trinitas.records import COMMAND, EDIT, INSTRUCTION, PLAN, READ, SESSION, Hit
from trinitas.search import markers, ranking
from trinitas.store import namespaces
from trinitas.store.database import Namespaces
from trinitas.store.filters import Filter
from trinitas.text import words
from trinitas.text.query import Query, Term, parse_subject

MOST_NOTES = 3
MOST_NAMED = 3
"""How many of the memories that a prompt names by a hash or an id are told."""
NOTES_READ = 12
NOTES_READ_FOR_OWN = 300
"""So many are read if other notes may have crowded out a rule of the user's."""
LATER_SHARE_OF_SCORE = 0.25
"""A later note that matches the prompt with this share of a note's score is on its subject."""
MOST_PASSAGES = 6
MOST_SCRIPTED_PASSAGES = 3
LEAST_SHARE_OF_BEST = 0.6
JUDGED_BY = 3
LEAST_TERMS = 3
LEAST_TERMS_BESIDES_CHORES = 2

# Every session has these chores, so a past session that had them too is no help.
_CHORES = """address branch comment commit create draft feedback issue lint merge message open pr pull push
    rebase reply respond review start test together"""


class Prompt(NamedTuple):
    """What a user has typed, and where."""

    text: str
    session_id: str | None = None
    """The session whose own memories are left out, since the agent still has them."""
    is_follow_up: bool = False
    """Whether the session has had a real prompt before."""


class _Bar(NamedTuple):
    """A hit passes if it reaches all of these. `Hit` describes them, and `ranking.closeness` the first."""

    closeness: float = -math.inf
    rarity: float = 0
    specifics: int = 0
    similarity: float = 0

    def is_passed_by(self, hit: Hit) -> bool:
        has_words = hit.rarity >= self.rarity and hit.specifics >= self.specifics
        return (
            has_words
            and ranking.closeness(hit) >= self.closeness
            and max(hit.similarity or 0, 0) >= self.similarity
        )


# One bar of a row is enough. A long prompt has many words besides its subject, so there rare words will do.
_FOR_A_NOTE = (
    _Bar(closeness=1),
    _Bar(closeness=0.75, rarity=1.75),
    _Bar(rarity=2.5),
    _Bar(specifics=1, rarity=0.9),
    _Bar(similarity=0.9),
)
TO_TELL_WORK, TO_POINT_AT_WORK = 0.95, 0.8
"""The closeness that one of the best few passages of past work needs."""


class Found(NamedTuple):
    """What a prompt brought to mind."""

    notes: list[Hit]
    later: dict[str, list[str]]
    """By a note's id, the ids of the newest notes on its subject. Those are in `notes` too."""
    work: list[Hit]
    """Passages of past work."""
    pointer: Hit | None = None
    """The best of them, if they are too doubtful to be told."""


def for_prompt(store: ScopedStore, prompt: Prompt, within: Namespaces, *, by_meaning: bool) -> Found:
    """Return what a prompt should bring to mind."""
    query = parse_subject(prompt.text, times.now())
    if not query.terms:
        return Found([], {}, [])
    query = query.with_texts(mirroring.follow(store, within))
    of_people = Filter(namespaces=within, scripted=False)
    search = partial(store.for_prompt, query, except_session=prompt.session_id, by_meaning=by_meaning)
    found = search(of_people, most_notes=NOTES_READ)
    if len(found.notes) == NOTES_READ and _may_hide_own_rules(found.notes, store.scope):
        further = search(of_people, most_notes=NOTES_READ_FOR_OWN).notes[NOTES_READ:]
        found.notes += [note for note in further if note.is_rule and authors.is_own(note, store.scope)]
    matches = statuses.in_force(mirror_checks.current(store, found.notes))
    neighbours_of = partial(later_notes.of, store, within=within, by_meaning=by_meaning)
    named = mirror_checks.current(store, found.named)[:MOST_NAMED]
    others = [note for note in matches if all(note.id != hit.id for hit in named)]
    matches = [hit for hit in named if hit.is_curated] + others
    notes, later = _notes_worth_telling(store, matches, neighbours_of)

    named_work = [hit for hit in named if not hit.is_curated]
    if prompt.is_follow_up:  # it leans on the conversation, so what matches its words seldom helps
        return Found(notes, later, named_work)
    work, pointer = _best_work(store, found.work, query, prompt)
    if not work and _has_scripted_runs(store, within):  # they get only the room that people's work leaves
        everyones = search(Filter(namespaces=within), most_notes=1).work
        work = _best_work(store, everyones, query, prompt)[0][:MOST_SCRIPTED_PASSAGES]
    work = named_work + [hit for hit in work if all(hit.id != one.id for one in named)]
    return Found(notes, later, work, None if work else pointer)


def _best_work(
    store: ScopedStore, hits: list[Hit], query: Query, prompt: Prompt
) -> tuple[list[Hit], Hit | None]:
    """Return the passages of past work that are worth telling, or else one that is worth pointing at."""
    work = list(filter(_is_worth_saying, hits)) if _has_a_subject(query.terms) else []
    work = [hit for hit in work if hit.score >= LEAST_SHARE_OF_BEST * work[0].score]
    closeness = max(map(ranking.closeness, work[:JUDGED_BY]), default=0)
    if closeness < TO_POINT_AT_WORK:
        return [], None
    with store.read() as tx:
        work = answers.from_passages(tx, work, query, Filter())
    work = [hit for hit in work if not _is_in(prompt, hit)][:MOST_PASSAGES]
    if closeness >= TO_TELL_WORK:
        return work, None
    return [], next((hit for hit in work if hit.role != "user"), None)


def _is_in(prompt: Prompt, hit: Hit) -> bool:
    """Return whether a hit is a request or a plan that the prompt sends again."""
    passage, said = (" ".join(words.terms(text)) for text in (hit.text.removeprefix("Asked: "), prompt.text))
    return (hit.role == "user" or hit.type in (PLAN, SESSION)) and passage in said


def _has_scripted_runs(store: ScopedStore, within: Namespaces) -> bool:
    with store.read() as tx:
        return bool(tx.keywords.keys_with([markers.SCRIPTED], namespaces.numbers(tx, within), 1))


def _passes(note: Hit) -> bool:
    return any(bar.is_passed_by(note) for bar in _FOR_A_NOTE)


def _may_hide_own_rules(best: list[Hit], reader: authors.Writer) -> bool:
    """Return whether other people's notes are among the best, and more that are worth telling may follow."""
    return _passes(best[-1]) and not all(authors.is_own(note, reader) for note in best)


def to_tell(store: ScopedStore, found: Found, seen: set[str]) -> list[tuple[Hit, list[str]]]:
    """Return what to tell, in order. Each note comes with the ids of the later ones on its subject.

    Nobody has judged whether a later note corrects an earlier one. So it is told whenever the earlier is,
    even if the agent has heard it before.
    """
    notes, later, work, _ = found
    told = {note.id for note in notes} - seen
    for note in sorted(notes, key=ranking.when):
        if note.id in told:
            told.update(later[note.id])
    hits = [note for note in notes if note.id in told] + [hit for hit in work if hit.id not in seen]
    ordered = ranking.order(hits, len(hits), partial(staleness.mark, store, timeout=HOOK_TIMEOUT_SECONDS))
    if not all(authors.is_own(note, store.scope) for note in notes):  # the last ones may find no room
        ordered.sort(key=lambda hit: not (hit.is_rule and authors.is_own(hit, store.scope)))
    ordered = cast(list[Hit], corrections.put_first(store, ordered))
    return [(hit, later.get(hit.id, [])) for hit in sorted(ordered, key=lambda hit: not hit.is_curated)]


def _notes_worth_telling(
    store: ScopedStore, matches: list[Hit], neighbours_of: Callable[[Hit], list[Hit]]
) -> tuple[list[Hit], dict[str, list[str]]]:
    """Return the first notes that pass a bar and the newest on their subjects, as `Found` has them."""
    # The hook may drop a section of an instruction file, which must then have taken no note's place.
    passing = sorted(filter(_passes, matches), key=lambda note: note.type == INSTRUCTION)
    own = [note for note in passing if authors.is_own(note, store.scope)][:MOST_NOTES]
    kept = [note for note in own if note.is_rule]  # other people's notes take no place from these
    passing = [*kept, *(note for note in passing if note not in kept)][:MOST_NOTES]
    notes: dict[str, Hit] = {}
    later: dict[str, list[str]] = {}
    for note in passing:
        in_order = [
            note,
            *_later_than(note, later_notes.not_judged(store, matches, note), neighbours_of(note)),
        ]
        for place, hit in enumerate(in_order):
            notes.setdefault(hit.id, hit)
            later.setdefault(hit.id, []).extend(newer.id for newer in in_order[place + 1 :])
    return list(notes.values()), later


def _later_than(note: Hit, matches: list[Hit], neighbours: list[Hit]) -> list[Hit]:
    """Return the newest notes on a note's subject, oldest first.

    `matches` are the hits for the prompt, and `neighbours` those that `later_notes` found.
    """
    least = LATER_SHARE_OF_SCORE * note.score
    by_prompt = {hit.id: hit for hit in matches}
    on_subject = {hit.id: hit for hit in matches if hit.score >= least and ranking.may_update(hit, note)}
    on_subject |= {hit.id: by_prompt.get(hit.id) or replace(hit, score=least) for hit in neighbours}
    return sorted(on_subject.values(), key=ranking.when)[-later_notes.MOST :]


def _is_worth_saying(hit: Hit) -> bool:
    """Return whether a memory can help with a prompt. A list of files or a bare command cannot.

    What a command came to is in a commit, a fix or a reply.
    """
    return not (hit.is_activity and hit.type in (READ, EDIT, COMMAND))


def _has_a_subject(terms: list[Term]) -> bool:
    chores = words.significant_terms(_CHORES)
    others = [term for term in terms if term.parts[0] not in chores]
    return len(terms) >= LEAST_TERMS and len(others) >= LEAST_TERMS_BESIDES_CHORES
