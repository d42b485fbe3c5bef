"""Decide from their words whether a later text answers the same question differently from an earlier one.

Sharing a subject is not enough. The later text must give up what the earlier one said, give another value for
the same thing, or announce a change to just what was asked. In doubt the answer is no.
"""

import itertools
from collections.abc import Set

from trinitas.search import statements
from trinitas.search.statements import Statement

LEAST_SHARED = 2
MOST_OF_THE_QUESTION = 0.6
NEARLY_ALL = 0.75


def corrects(later: str, earlier: str, asked: Set[str] | None = None) -> bool:
    """Return whether `later` corrects `earlier`, on the question with the terms `asked` or else on any."""
    olds, news = statements.of(earlier), statements.of(later)
    if asked is not None:
        most = max((len(asked & set(old.terms)) for old in olds), default=0)
        olds = [old for old in olds if len(asked & set(old.terms)) == most]
    mentioned = {term for new in news for term in new.subject}
    given_up = {term for new in news for term in new.given_up}
    return any(
        _Pair(old, new, asked, mentioned, given_up).is_a_correction()
        for old, new in itertools.product(olds, news)
        if old not in news and new not in olds and not set(old.subject).isdisjoint(new.subject)
    )


class _Pair:
    """An earlier statement and a later one that share a term."""

    def __init__(
        self, old: Statement, new: Statement, asked: Set[str] | None, mentioned: set[str], given_up: set[str]
    ) -> None:
        """`mentioned` and `given_up` are of the whole later text, not just of this sentence."""
        self.old, self.new = old, new
        self.was_asked = asked is not None
        self.question = set(old.subject) & set(asked) if asked is not None else _likely_question(old)
        self.answer = {*old.subject, *_plain(old.values)} - self.question
        self.given_up = given_up - old.given_up
        self.lost = set(old.subject) - set(new.subject)
        self.gained = set(new.subject) - set(old.subject)
        self.shared = [term for term in dict.fromkeys(old.subject) if term not in self.lost]
        self.covered = len(self.question & mentioned) / max(len(self.question), 1)
        frame = set(old.subject) - _plain(old.values - new.values)
        self.kept = len(frame - self.lost) / max(len(frame), 1)
        """The share of the earlier statement that the later repeats, apart from the values that differ."""

    def is_a_correction(self) -> bool:
        if not self.covered or self.new.only_adds:
            return False
        if self._qualifies_differently():
            return self._only_the_qualifier_was_asked()
        return self._announces_a_correction() if self.new.announces_change else self._just_says_otherwise()

    def _announces_a_correction(self) -> bool:
        old, new = self.old, self.new
        if self.answer & self.given_up:
            return True
        if len(self.shared) < min(LEAST_SHARED, len(self.question)):
            return False
        if new.given_up - self.question:  # what it replaces is something else
            return self.covered == 1 and self.kept >= NEARLY_ALL
        if self._has_another_value():
            return self.covered >= MOST_OF_THE_QUESTION
        if new.is_negative != old.is_negative or self.question <= self.given_up:
            return self.covered >= NEARLY_ALL
        repeated = self.answer & {*new.terms, *_plain(new.values)}
        has_a_figure = any(kind != "name" for kind, _ in old.values)
        return self.covered >= NEARLY_ALL and len(repeated) <= len(self.answer) / 2 and not has_a_figure

    def _just_says_otherwise(self) -> bool:
        old, new = self.old, self.new
        if self.covered < NEARLY_ALL or len(self.shared) < min(LEAST_SHARED, len(old.subject)):
            return False
        if self._has_another_value():
            has_swapped_a_term = self.lost & self.question and self.gained - _plain(new.values)
            return self.kept >= MOST_OF_THE_QUESTION and not has_swapped_a_term
        if new.is_negative != old.is_negative:
            return self.kept >= NEARLY_ALL and len(self.gained) <= len(old.subject)
        # The same sentence, with another word after those of the question.
        start = list(itertools.takewhile(lambda term: term not in self.lost, old.terms))
        starts_alike = len(set(start) - {""}) >= LEAST_SHARED and list(new.terms[: len(start)]) == start
        is_a_swap = 0 < len(self.lost) <= 2 and 0 < len(self.gained) <= 2 and not self.lost & self.question
        return starts_alike and is_a_swap and self.kept > 0.5 and not new.values - old.values

    def _has_another_value(self) -> bool:
        """Return whether a value of the old statement's answer is missing, and one of its kind has come."""
        old, new = self.old, self.new
        lost = {kind for kind, value in old.values - new.values if value in self.answer - set(new.terms)}
        return any(kind in lost and value not in old.terms for kind, value in new.values - old.values)

    def _qualifies_differently(self) -> bool:
        """Return whether they are about siblings, such as the "staging database" and the "test database"."""
        old_qualifier, new_qualifier = (_term_before(self.shared[0], one) for one in (self.old, self.new))
        if new_qualifier not in self.gained or old_qualifier in self.given_up:
            return False
        return bool(old_qualifier) or not self.new.announces_change

    def _only_the_qualifier_was_asked(self) -> bool:
        """Return whether the qualifier is the answer: who owns it, the "payments team" or the "web team"?"""
        is_one_swap = len(self.lost) == 1 and len(self.gained) == 1 and self.old.values == self.new.values
        return self.was_asked and is_one_swap and len(self.question) > LEAST_SHARED and self.covered == 1


def _likely_question(old: Statement) -> set[str]:
    """Return what a statement is about, taking its values or else its last term for the answer."""
    subject = old.subject
    plain = [term for term in subject[1:] if term not in _plain(old.values)]
    if not old.values and len(subject) > LEAST_SHARED:
        plain.pop()
    return {subject[0], *plain[:2]}


def _plain(values: Set[tuple[str, str]]) -> set[str]:
    return {value for _, value in values}


def _term_before(term: str, statement: Statement) -> str:
    place = statement.terms.index(term)
    return statement.terms[place - 1] if place else ""
