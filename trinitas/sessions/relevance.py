"""Decide whether memory has anything to say about a prompt. Silence is better than noise."""

from typing import NamedTuple

from msgspec.structs import replace

from trinitas import times
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Hit
from trinitas.search import past_work, reminders
from trinitas.sessions.prompt import Prompt
from trinitas.store.database import Namespaces
from trinitas.store.filters import Filter
from trinitas.text import words
from trinitas.text.query import Term, parse

PASSAGES = 8
LEAST_MEMORIES_TO_CHOOSE_FROM = 300
LEAST_TERMS = 3
LEAST_TERMS_BESIDES_CHORES = 2
# The bar is lower if a top hit is close in meaning: its weight by this factor, and its share by this much.
WEIGHT_EASED_BY_MEANING = 0.7
SHARE_EASED_BY_MEANING = 0.05

# Every session has these chores, so a past session that had them too is no help.
_CHORES = """address branch comment commit create draft feedback issue lint merge message open pr pull push
    rebase reply respond review start test together"""


class Found(NamedTuple):
    """What a prompt brought to mind."""

    notes: list[Hit]
    work: list[Hit]
    """Passages of past work."""
    closest: list[Hit]
    """The best passages by keywords, worth telling or not. In a small store they would mean nothing."""


class _Bar(NamedTuple):
    """What the best passage must reach. `past_work.Match` describes the two measures."""

    weight: float
    share: float
    sure_weight: float
    """With this weight, any share will do: the prompt is just long."""

    def is_passed_by(self, match: past_work.Match) -> bool:
        return match.weight >= self.sure_weight or (match.weight >= self.weight and match.share >= self.share)

    def eased(self) -> "_Bar":
        weight, share = self.weight * WEIGHT_EASED_BY_MEANING, self.share - SHARE_EASED_BY_MEANING
        return self._replace(weight=weight, share=share)


_FIRST_PROMPT = _Bar(weight=1.0, share=0.4, sure_weight=3.0)
_FOLLOW_UP = _Bar(weight=2.2, share=0.6, sure_weight=4.0)
"""A later prompt leans on the conversation, so its own words say less of what it needs."""


def for_prompt(store: ScopedStore, prompt: Prompt, within: Namespaces, *, by_meaning: bool) -> Found:
    """Return what a prompt should bring to mind."""
    terms = reminders.key_terms(parse(prompt.text, times.now()))
    with store.read() as tx:
        notes = [replace(hit, why="words") for hit in reminders.for_prompt(tx, prompt.text, within)]
        if not _has_a_subject(terms):
            return Found(notes, [], [])
        match = past_work.find(tx, terms, within, prompt.session_id, PASSAGES)
    closest = match.hits if match.scope_size >= LEAST_MEMORIES_TO_CHOOSE_FROM else []
    bar = _FOLLOW_UP if prompt.is_follow_up else _FIRST_PROMPT
    if not (by_meaning and store.backlog and store.backlog.loader.model):
        return Found(notes, match.hits if bar.is_passed_by(match) else [], closest)

    found = store.search(prompt.text, Filter(namespaces=within), "hybrid", 3 * PASSAGES, detail="brief")
    hits = [hit for hit in found if past_work.is_worth_saying(hit) and not _is_from_own_session(hit, prompt)]
    close = [hit for hit in hits[:3] if "meaning" in hit.why]
    if close:
        bar = bar.eased()
    if not bar.is_passed_by(match):  # a note may share no word with the prompt
        hits = [hit for hit in close if hit.is_curated]
    return Found(notes, [replace(hit, why="meaning") for hit in hits[:PASSAGES]], closest)


def _is_from_own_session(hit: Hit, prompt: Prompt) -> bool:
    return (hit.session_id or "") == prompt.session_id


def _has_a_subject(terms: list[Term]) -> bool:
    chores = words.significant_terms(_CHORES)
    others = [term for term in terms if term.parts[0] not in chores]
    return len(terms) >= LEAST_TERMS and len(others) >= LEAST_TERMS_BESIDES_CHORES
