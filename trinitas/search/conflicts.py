"""Decide from their words whether a later text answers the same question differently from an earlier one.

Sharing a subject is not enough. The later text must give up what the earlier one said, deny it, or give
another value for the same thing. In doubt the answer is no.
"""

import itertools
from collections.abc import Iterator, Set

from trinitas.search import statements
from trinitas.search.statements import Statement

LONGEST_PLAIN_NOTE = 300
LEAST_SHARED = 2
LEAST_KEPT = 0.3
HALF = 0.5
NEARLY_ALL = 0.75


def corrects(later: str, earlier: str, asked: Set[str] | None = None, *, strictly: bool = False) -> bool:
    """Return whether `later` corrects `earlier`, on the question with the terms `asked` or else on any.

    With `strictly`, as for any long text, two sentences must also be largely the same.
    """
    strictly = strictly or max(len(later), len(earlier)) > LONGEST_PLAIN_NOTE
    pairs = _pairs(later, earlier, asked)
    return any(pair.is_a_correction() for pair in pairs if not strictly or pair.is_close())


def may_correct(later: str, earlier: str, asked: Set[str]) -> bool:
    """Return whether two texts share a subject, and nothing in `later` shows that both hold."""
    pairs = list(_pairs(later, earlier, asked))
    return bool(pairs) and not max(pairs, key=lambda pair: len(pair.shared)).is_compatible()


def _pairs(later: str, earlier: str, asked: Set[str] | None) -> Iterator["_Pair"]:
    """Pair each later statement with the earlier one that answers the question, or else with the first."""
    olds, news = statements.of(earlier), statements.of(later)
    if not olds:
        return
    old = max(olds, key=lambda one: len(set(one.terms).intersection(asked or ())))
    mentioned = {term for new in news for term in new.subject}
    given_up = {term for new in news for term in new.given_up}
    for new in news:
        if old not in news and new not in olds and not set(old.subject).isdisjoint(new.subject):
            yield _Pair(old, new, asked, mentioned, given_up)


class _Pair:
    """An earlier statement and a later one that share a term."""

    def __init__(
        self, old: Statement, new: Statement, asked: Set[str] | None, mentioned: set[str], given_up: set[str]
    ) -> None:
        """`mentioned` and `given_up` are of the whole later text, not just of this sentence."""
        self.old, self.new = old, new
        part_asked = set(old.subject).intersection(asked or ())
        self.was_asked = len(part_asked) >= LEAST_SHARED
        self.question = part_asked if self.was_asked else _likely_question(old)
        self.answer = {*old.subject, *_plain(old.values)} - self.question
        self.given_up = given_up - old.given_up
        self.lost = set(old.subject) - set(new.subject)
        self.gained = set(new.subject) - set(old.subject)
        self.shared = [term for term in dict.fromkeys(old.subject) if term not in self.lost]
        self.covered = len(self.question & mentioned) / max(len(self.question), 1)
        frame = set(old.subject) - _plain(old.values - new.values)
        self.kept = len(frame - self.lost) / max(len(frame), 1)
        """The share of the earlier statement that the later repeats, apart from the values that differ."""

    def is_compatible(self) -> bool:
        """Return whether the later one adds to the earlier, repeats it, or is about something else."""
        old, new = self.old, self.new
        repeats_a_value = _plain(old.values) & self.answer & {*new.terms, *_plain(new.values)} - self.given_up
        kinds_asked = {kind for kind, value in old.values if value in self.answer} - {"name"}
        lacks_such_a_value = kinds_asked and kinds_asked.isdisjoint(kind for kind, _ in new.values)
        is_elsewhere = self._qualifies_differently() or self._replaces_something_else()
        return bool(new.only_adds or not self.lost or repeats_a_value or lacks_such_a_value or is_elsewhere)

    def is_close(self) -> bool:
        """Return whether the two are largely the same sentence."""
        is_mostly_shared = len(self.shared) >= max(len(self.lost), len(self.gained) / 2)
        return is_mostly_shared and self.covered == 1

    def is_a_correction(self) -> bool:
        if self.new.only_adds or len(self.shared) < LEAST_SHARED:
            return False
        if self._gives_up_the_answer():
            return True
        if not self._is_on_the_same_subject():
            return False
        if self._qualifies_differently():
            return self._only_the_qualifier_was_asked()
        return self._gives_another_value() or self._denies_it() or self._swaps_a_word()

    def _is_on_the_same_subject(self) -> bool:
        """With no question to go by, the two must have more in common."""
        least_kept = LEAST_KEPT if self.was_asked else HALF
        is_to_the_point = len(self.gained) <= (3 if self.was_asked else 2) * len(self.shared)
        has_enough = self.kept >= least_kept and self.covered > HALF
        opens_with_another_name = self.old.subject[0] in _names(self.old) & self.lost - self.given_up
        return has_enough and is_to_the_point and not opens_with_another_name

    def _gives_up_the_answer(self) -> bool:
        """As in "Vitest replaced Jest for unit tests", after "Unit tests run with Jest"."""
        given_up = self.answer & self.given_up
        is_the_answer = given_up & _names(self.old) or 2 * len(given_up) >= max(len(self.answer), 1)
        has_the_opening = self.old.subject[0] in {*self.shared, *self.given_up}
        has_the_subject = self.covered >= HALF or (self.covered > 0 and has_the_opening)
        is_said_plainly = self.new.announces_change or self.covered == 1
        return bool(is_the_answer) and is_said_plainly and has_the_subject

    def _gives_another_value(self) -> bool:
        """As in "The upload limit is 50 MB", after "Uploads are limited to 10 MB"."""
        if not self._has_another_value() or self._replaces_something_else():
            return False
        if self.new.announces_change:
            return True
        other_words = self.gained - _plain(self.new.values)
        if self.lost & self.question and other_words:  # "for uploads" has become "for downloads"
            return False
        return self.covered >= NEARLY_ALL and not self._names_a_part()

    def _denies_it(self) -> bool:
        """As in "Pull requests are not squashed", after "Pull requests are squashed"."""
        is_the_same_otherwise = (
            len(self.lost) <= 1 and len(self.gained) < min(len(self.shared), 3) and self.covered == 1
        )
        return self.new.is_negative != self.old.is_negative and is_the_same_otherwise

    def _swaps_a_word(self) -> bool:
        """The same sentence, with another word after those of the question."""
        old, new = self.old, self.new
        start = list(itertools.takewhile(lambda term: term not in self.lost, old.terms))
        starts_alike = len(set(start) - {""}) >= LEAST_SHARED and list(new.terms[: len(start)]) == start
        is_a_swap = 0 < len(self.lost) <= 2 and 0 < len(self.gained) <= 2 and not self.lost & self.question
        says_more = new.values - old.values or self._replaces_something_else()
        return starts_alike and is_a_swap and self.kept > HALF and not says_more

    def _replaces_something_else(self) -> bool:
        return bool(self.new.given_up) and self.new.given_up.isdisjoint({*self.old.terms, *self.answer})

    def _has_another_value(self) -> bool:
        """Return whether a value of the old statement's answer is missing, and one of its kind has come."""
        old, new = self.old, self.new
        lost = {kind for kind, value in old.values - new.values if value in self.answer - set(new.terms)}
        kinds = lost & {kind for kind, value in new.values - old.values if value not in old.terms}
        return bool(kinds - {"name"}) or (bool(kinds) and self._has_names_as_answers())

    def _has_names_as_answers(self) -> bool:
        """Return whether the names that differ come late in like sentences. Early ones are subjects."""
        old, new = self.old, self.new
        opening = {term for one in (old, new) for term in one.terms[: one.terms.index(self.shared[0])]}
        differing = (_names(old) & self.lost) | (_names(new) & self.gained)
        is_reworded = len(self.gained - differing) > (4 if new.announces_change else 2)
        return self.kept >= HALF and not (is_reworded or opening & differing)

    def _qualifies_differently(self) -> bool:
        """Return whether they are about siblings, such as the "staging database" and the "test database"."""
        old_qualifier, new_qualifier = (_term_before(self.shared[0], one) for one in (self.old, self.new))
        if new_qualifier not in self.gained:
            return False
        return bool(old_qualifier) or not self.new.announces_change

    def _names_a_part(self) -> bool:
        """Return whether the later speaks of a part of the subject, as the "console's debugger" is."""
        if self.new.values and all(kind == "name" for kind, _ in self.new.values):
            return False
        start = self.new.terms.index(self.shared[0])
        phrase = list(itertools.takewhile(bool, self.new.terms[start:]))
        return not self.lost and not self.gained.isdisjoint(phrase)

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


def _names(statement: Statement) -> set[str]:
    return {value for kind, value in statement.values if kind == "name"}


def _plain(values: Set[tuple[str, str]]) -> set[str]:
    return {value for _, value in values}


def _term_before(term: str, statement: Statement) -> str:
    place = statement.terms.index(term)
    return statement.terms[place - 1] if place else ""
