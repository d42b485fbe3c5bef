"""Score the candidates of a search, in four steps.

1. Each memory is scored by the signals' `alone` weights.
2. Turns have more to go on, so the `in_context` weights then order them among themselves. The best turn takes
   the best score that any turn earned alone, and so on down. Context can thus move a turn past other turns,
   but does not push a note down.
3. Notes that are relevant to the query are raised above the turns that came before them.
4. The `priority` weights scale each score a little, which settles near ties.

Thresholds are similarities, as `calibration` defines them, so they hold for any model.
"""

import math
from typing import Literal

import numpy as np

from trinitas.arrays import Floats, Ints, Mask, top, unit
from trinitas.search.evidence import Evidence
from trinitas.search.signals import SIGNALS, Values

RELATED = 0.53
RELATED_RISE = 0.04
"""With each tenfold of the scope, since more memories bring more chance likeness."""
RELATED_MARGIN = 0.13
"""Once one memory is related, others may fall short by so much."""
RELATED_COVERAGE = 0.4
COVERAGE_AS_SIMILARITY = 0.5
"""What having every word of the query adds to a similarity, when it is held against a threshold."""
CLOSE = 0.68
"""From here on, a hit's `why` says "meaning"."""
ALIKE = 1.45
"""From here on, two memories say much the same."""

RRF_OFFSET = 60
SHARE_OF_NEIGHBOUR = 0.4
LEAST_SHARE_OF_BEST = 0.2
NOTES_CONSIDERED = 20
NOTES_RAISED = 3
NOTE_RELEVANCES = (0.53, 0.79, 2.5)
SHARES_EARNED = (0.5, 1.0, 1.3)
"""The share of the best older turn's score that a note earns at each of those relevances."""
NEARLY_AS_GOOD = 0.95
STRONG_SIGNAL = 0.6
WORDS_SHOWN = 4


class Ranking:
    """The score of each candidate, and the reasons for it."""

    def __init__(self, evidence: Evidence, fusion: Literal["score", "rrf"]) -> None:
        self.evidence = evidence
        self._measured: dict[str, Values] = {}
        self.scores: Floats = np.zeros(len(evidence.candidates), np.float32)
        related = self._related()
        if not related.any():
            return
        if fusion == "rrf":
            self.scores = self._reciprocal_ranks() * related
            return
        self.scores = self._weighted("alone") * related
        if (related & evidence.candidates.is_turn).any():
            self._order_turns_by_context()
            self._raise_notes_above_older_turns()
        self.scores *= 1 + self._weighted("priority")

    def best(self, limit: int) -> Ints:
        """Return the places of the best candidates, best first, without any that are far behind."""
        scores = self.scores
        best = top(scores, limit)
        best = best[np.lexsort((-best, -scores[best]))]  # the newer of two equals first
        return best[scores[best] > LEAST_SHARE_OF_BEST * scores.max(initial=0)]

    def explain(self, places: Ints) -> list[str]:
        """Return the `why` of each of these candidates."""
        evidence = self.evidence
        applies = {"meaning": (evidence.similarity[places] >= CLOSE).tolist()}
        for name, signal in SIGNALS.items():
            values = self._signal(name) if signal.reason else None
            if signal.reason and values is not None:
                applies[signal.reason] = (values[places] >= STRONG_SIGNAL).tolist()
        is_turn = evidence.candidates.is_turn[places].tolist()
        explanations = []
        for row, words in enumerate(self._matched_words(places)):
            reasons = ["words: " + ", ".join(words)] if words else []
            reasons += [reason for reason in applies if applies[reason][row]]
            explanations.append("; ".join(reasons) or ("near a match" if is_turn[row] else "meaning"))
        return explanations

    def _signal(self, name: str) -> Values:
        """Return a signal's values, which are measured once."""
        if name not in self._measured:
            self._measured[name] = SIGNALS[name].measure(self.evidence)
        return self._measured[name]

    def _weighted(self, step: Literal["alone", "in_context", "priority"]) -> Floats:
        """Add up the signals, with their weights for one step."""
        total = np.zeros(len(self.scores), np.float32)
        for name, signal in SIGNALS.items():
            weight = getattr(signal, step)
            values = self._signal(name) if weight else None
            if values is not None:
                total += np.float32(weight) * values
        return total

    def _strongest_of(self, *names: str) -> Floats:
        """Return the highest value that any of these signals gives each candidate."""
        highest = np.zeros(len(self.scores), np.float32)
        for values in map(self._signal, names):
            if values is not None:
                highest = np.maximum(highest, values)
        return highest

    def _related(self) -> Mask:
        """Return which candidates have anything to do with the query.

        Scores are relative, so some memory always wins. This is judged on absolute evidence instead.
        """
        evidence = self.evidence
        similarity, coverage = evidence.similarity, evidence.coverage
        has_words = coverage > 0
        is_dated = self._strongest_of("period", "about_period") >= 1
        threshold = RELATED + RELATED_RISE * math.log10(max(evidence.keywords.scope_size, 1))
        is_convincing = (
            (similarity + COVERAGE_AS_SIMILARITY * coverage >= threshold)
            | (coverage >= RELATED_COVERAGE)
            | (self._strongest_of("exact") > 0)
            | (has_words & np.isnan(similarity))
            | is_dated
        )
        if not is_convincing.any():
            return is_convincing
        return has_words | is_dated | (similarity >= threshold - RELATED_MARGIN)

    def _order_turns_by_context(self) -> None:
        candidates = self.evidence.candidates
        # A turn beside a match may be the answer, though it shares nothing with the query.
        lent = SHARE_OF_NEIGHBOUR * self.scores
        for step in (-2, -1, 1):
            np.maximum(self.scores, candidates.shifted(lent, step), out=self.scores)
        (turns,) = (candidates.is_turn & (self.scores > 0)).nonzero()
        order = self._weighted("in_context")[turns].argsort()
        self.scores[turns[order]] = np.sort(self.scores[turns])

    def _raise_notes_above_older_turns(self) -> None:
        """Let what was written down outweigh what was said before, which may echo a question better.

        The most relevant notes rise towards the best turn before them, and past it when they are clearly
        relevant. They do not pass as good a turn that is newer, or that alone has the query's name or date.
        """
        candidates, scores = self.evidence.candidates, self.scores
        (notes,) = (~candidates.is_turn & (scores > 0)).nonzero()
        (turns,) = (candidates.is_turn & (scores > 0)).nonzero()
        if not (len(notes) and len(turns)):
            return
        notes = notes[top(scores[notes], NOTES_CONSIDERED)]
        relevance = self._relevance(notes, turns[top(scores[turns], 2)])
        asked_for = self._strongest_of("exact", "period")
        turn_scores, turn_days, turns_asked_for = scores[turns], candidates.days[turns], asked_for[turns]
        for row in top(relevance, NOTES_RAISED):
            note = notes[row]
            may_pass = (turn_days <= candidates.days[note]) & (turns_asked_for <= asked_for[note])
            best_passed = turn_scores[may_pass].max(initial=0)
            best_other = turn_scores[~may_pass].max(initial=0)
            raised = best_passed * np.interp(relevance[row], NOTE_RELEVANCES, SHARES_EARNED)
            if best_other > NEARLY_AS_GOOD * best_passed:
                raised = min(raised, (best_passed + best_other) / 2, 0.99 * best_other)
            scores[note] = max(scores[note], raised)

    def _relevance(self, notes: Ints, best_turns: Ints) -> Floats:
        """Return how surely each note is about the query and about the best turns, as a similarity."""
        evidence = self.evidence
        by_words = 1.3 * evidence.coverage[notes]
        if evidence.vectors is None:
            return by_words
        similarities = evidence.vectors.similarities
        subject = unit(similarities.closest_vectors(best_turns).sum(axis=0))
        cosines = np.vecdot(similarities.closest_vectors(notes), subject)
        like_turns = evidence.vectors.scale.similarity(cosines)
        by_vectors = 0.6 * evidence.similarity[notes] + 0.4 * like_turns + 0.4 * evidence.coverage[notes]
        return np.where(np.isnan(by_vectors), by_words, by_vectors)

    def _reciprocal_ranks(self) -> Floats:
        """Score by the ranks that keywords and vectors give, and by nothing else."""
        evidence = self.evidence
        lists = [evidence.keywords.scores] if evidence.uses_keywords else []
        if evidence.vectors is not None:
            lists.append(np.fmax(evidence.similarity, 0))
        total = np.zeros(len(self.scores))
        for values in lists:
            ranks = (-values).argsort(kind="stable").argsort() + 1
            total += (values > 0) * RRF_OFFSET / (RRF_OFFSET + ranks) / len(lists)
        return total

    def _matched_words(self, places: Ints) -> list[list[str]]:
        """Return the rarest words of the query that each of these candidates has."""
        keywords, terms = self.evidence.keywords, self.evidence.query.terms
        if not self.evidence.uses_keywords:
            return [[] for _ in places]
        rarest_first = (-keywords.rarity).argsort(kind="stable").tolist()
        return [
            [terms[row].shown for row in rarest_first if counts[row]][:WORDS_SHOWN]
            for counts in keywords.counts[:, places].T.tolist()
        ]


def most_alike(evidence: Evidence, limit: int) -> list[int]:
    """Return the keys of the memories that are close to the query as a whole, which is another memory."""
    candidates, counts = evidence.candidates, evidence.keywords.counts
    shared = np.minimum(counts, 1).sum(axis=0) / max(len(counts), 1)
    shared *= candidates.fact("length") <= 8 * len(counts)  # a long text has half of any sentence's words
    by_words = 2 * ALIKE * shared  # half of the words are enough
    by_vectors = evidence.similarity + COVERAGE_AS_SIMILARITY * shared
    likeness = np.where(np.isnan(by_vectors), by_words, by_vectors)
    best = top(likeness, limit)
    best = best[(-likeness[best]).argsort()]
    return candidates.keys[best[likeness[best] >= ALIKE]].tolist()
