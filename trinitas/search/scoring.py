"""Score the candidate passages of a search, as `ranking.py` describes, and choose the best."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from trinitas.arrays import Floats, Ints, Mask, top
from trinitas.search import ranking
from trinitas.search.evidence import Evidence
from trinitas.search.ranking import FACTORS, SIGNALS
from trinitas.search.signals import MEASURES, Values

STRONG_SIGNAL = 0.6
WORDS_SHOWN = 4


class Scores:
    """The score of each candidate passage, and the reasons for it."""

    def __init__(
        self, evidence: Evidence, fusion: Literal["score", "rrf"], only: set[int] | None = None
    ) -> None:
        """`only` has the ids of the passages that may score, if not all may."""
        self.evidence = evidence
        self._candidates = evidence.candidates
        kinds = self._candidates.kinds_present
        counting = [name for name, weights in SIGNALS.items() if any(weights[kind] for kind in kinds)]
        self._signals: dict[str, Values] = {name: MEASURES[name](evidence) for name in [*counting, *FACTORS]}
        related = self._related()
        self.values: Floats
        if fusion == "rrf":
            self.values = self._reciprocal_ranks() * related
        else:
            self.values = self._sums(self._with_neighbours(related)) * self._product_of_factors()
        if only is not None:
            self.values *= np.isin(self._candidates.passage_ids(), list(only))

    def best_passages(self, limit: int, among: Mask | None = None) -> Ints:
        """Return the rows of the best passages, best first. `among` says which memories may have them."""
        return _best(self.values if among is None else self.values * among[self._candidates.owners], limit)

    def best_memories(self, limit: int, among: Mask | None = None) -> Ints:
        """As `best_passages`, with only the best passage of each memory."""
        highest = self._candidates.highest(self.values)
        places = _best(highest if among is None else highest * among, limit)
        rows = self._candidates.first_rows[places]
        for index, (first, size) in enumerate(
            zip(rows.tolist(), self._candidates.sizes[places], strict=True)
        ):
            if size > 1:
                rows[index] += self.values[first : first + size].argmax()
        return rows

    def explain(self, rows: Ints, terms_held: list[list[int]]) -> list[str]:
        """Return the `why` of each of these passages. `terms_held` has each one's terms, rarest first."""
        evidence, places = self.evidence, self._candidates.owners[rows]
        applies = {"meaning": (evidence.similarity[rows] >= ranking.CLOSE).tolist()}
        for name, reason in ranking.REASONS.items():
            values = self._signals.get(name)
            if values is not None:
                applies[reason] = (values[places] >= STRONG_SIGNAL).tolist()
        is_turn = self._candidates.is_turn[places].tolist()
        explanations = []
        for index, held in enumerate(terms_held):
            words = [evidence.query.terms[term].shown for term in held[:WORDS_SHOWN]]
            reasons = ["words: " + ", ".join(words)] if words else []
            reasons += [reason for reason in applies if applies[reason][index]]
            explanations.append("; ".join(reasons) or ("near a match" if is_turn[index] else "meaning"))
        return explanations

    def _sums(self, is_related: Mask) -> Floats:
        """Return each passage's match and signals, with context kept from lifting one kind above another."""
        candidates, match = self._candidates, self.evidence.match
        sums = (match + self._weighted(SIGNALS, candidates.kinds)) * is_related
        alone = (match + self._weighted(ranking.OF_THE_PASSAGE_ALONE, 0)) * is_related
        for kind in filter(None, candidates.kinds_present):  # all but notes
            of_kind = (candidates.kinds == kind)[candidates.owners]
            scale = (alone * of_kind).max() / (sums * of_kind).max(initial=1e-9)
            np.multiply(sums, scale, out=sums, where=of_kind)
        return sums

    def _weighted(self, names: Iterable[str], kinds: Ints | int) -> Floats:
        """Return for each passage the sum of some signals, with the weights for its kind."""
        owners = self._candidates.owners
        of_memories = np.zeros(len(self._candidates), np.float32)
        of_passages = np.zeros(len(owners), np.float32)
        for name in names:
            values = self._signals.get(name)
            if values is None:
                continue
            weights = np.array(SIGNALS[name], np.float32)[kinds]
            if len(values) == len(of_memories):
                of_memories += weights * values
            else:
                of_passages += (weights[owners] if weights.ndim else weights) * values
        return of_passages + of_memories[owners]

    def _product_of_factors(self) -> Floats:
        """Return for each passage what its sum is multiplied by."""
        product = np.ones(len(self._candidates), np.float32)
        for name, weight in FACTORS.items():
            values = self._signals[name]
            if values is not None:
                product *= 1 + np.float32(weight) * values
        return product[self._candidates.owners]

    def _related(self) -> Mask:
        """Return which passages have anything to do with the query."""
        evidence = self.evidence
        similarity, coverage = evidence.similarity, evidence.coverage
        period, names = self._signals.get("period"), self._signals.get("names")
        has_words = coverage > 0
        is_dated = False if period is None else (period >= 1)[self._candidates.owners]
        threshold = evidence.related_from
        is_convincing = (
            (similarity + ranking.COVERAGE_AS_SIMILARITY * coverage >= threshold)
            | (coverage >= ranking.RELATED_COVERAGE)
            | (names is not None and names > 0)
            | (has_words & np.isnan(similarity))
            | is_dated
        )
        if not is_convincing.any():
            return is_convincing
        return has_words | is_dated | (similarity >= threshold - ranking.RELATED_MARGIN)

    def _with_neighbours(self, related: Mask) -> Mask:
        """Add the turns beside a related one. They may hold the answer, and share nothing with the query."""
        candidates = self._candidates
        of_memories = np.zeros(len(candidates) + 1, bool)  # the last place is for no neighbour
        of_memories[candidates.owners[related]] = True
        two_before, before, after = (of_memories[candidates.neighbours[step]] for step in (-2, -1, 1))
        return related | (two_before | before | after)[candidates.owners]

    def _reciprocal_ranks(self) -> Floats:
        """Score by the ranks that keywords and vectors give each memory, and by nothing else."""
        evidence, candidates = self.evidence, self._candidates
        lists = [evidence.keywords.scores] if evidence.uses_keywords else []
        if evidence.vectors is not None:
            lists.append(np.fmax(evidence.similarity, 0))
        total = np.zeros(len(candidates.owners))
        for values in lists:
            best = np.sort(candidates.highest(values))
            ranks = 1 + len(best) - best.searchsorted(values, side="right")
            total += (values > 0) * ranking.RRF_OFFSET / (ranking.RRF_OFFSET + ranks) / len(lists)
        return total


def most_alike(evidence: Evidence, limit: int) -> list[int]:
    """Return the keys of the memories that are close to the query as a whole, which is another memory."""
    candidates, term_count = evidence.candidates, len(evidence.query.terms)
    shared = evidence.keywords.held(np.ones(term_count)) / max(term_count, 1)
    # A long text has half of any sentence's words.
    shared *= (candidates.fact("length") <= 8 * term_count)[candidates.owners]
    by_words = 2 * ranking.ALIKE * shared  # half of the words are enough
    by_vectors = evidence.similarity + ranking.COVERAGE_AS_SIMILARITY * shared
    likeness = candidates.highest(np.maximum(np.where(np.isnan(by_vectors), by_words, by_vectors), 0))
    best = _best(likeness, limit)
    return candidates.keys[best[likeness[best] >= ranking.ALIKE]].tolist()


def _best(scores: Floats, limit: int) -> Ints:
    """Return the places of the highest scores, best first, without any that are far behind."""
    (places,) = (scores > ranking.LEAST_SHARE_OF_BEST * scores.max(initial=0)).nonzero()
    if len(places) > limit:
        places = places[scores[places] >= scores[places[top(scores[places], limit)]].min()]
    return places[np.lexsort((-places, -scores[places]))][:limit]  # the newer of two equals first
