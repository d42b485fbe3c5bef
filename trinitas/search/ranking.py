"""Order a pool of memories.

Every memory is first measured alone, by the `match` weights. Turns have more to go on, so `conversation`
then orders them among themselves: the best turn takes the best score that any turn earned alone, and so on
down. Context can thus move a turn past other turns, but does not push a stand-alone note down. Notes that
bear on the query are then raised above the talk that came before them. Last, `worth` scales each score a
little, which settles near ties and cannot bury a clearly better match.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trinitas.search.arrays import Floats, Ints, Mask, top
from trinitas.search.pool import Pool
from trinitas.search.signals import Signals, Trust


class Weights(NamedTuple):
    match: float = 0
    conversation: float = 0
    worth: float = 0


# fmt: off
WEIGHTS = {
    "meaning":      Weights(match=0.80, conversation=0.22),
    "words":        Weights(match=0.10, conversation=0.03),
    "all_words":    Weights(match=0.20, conversation=0.05),
    "exact":        Weights(match=0.60, conversation=0.40),
    "period":       Weights(match=0.30, conversation=0.45),
    "about_period": Weights(match=0.15, conversation=0.15),
    "tells_when":   Weights(conversation=0.12),
    "words_nearby": Weights(conversation=0.33),
    "neighbours":   Weights(conversation=0.10),
    "reply":        Weights(conversation=0.18),
    "session":      Weights(conversation=0.30),
    "speaker":      Weights(conversation=0.10),
    "substance":    Weights(conversation=0.04),
    "opening":      Weights(conversation=0.06),
    "pinned":       Weights(worth=0.04),
    "importance":   Weights(worth=0.04),
    "recency":      Weights(worth=0.02),
    "superseded":   Weights(worth=-0.15),
}
# fmt: on

RELATED_COSINE = 0.24
RELATED_COSINE_RISE = 0.015  # with each tenfold of the scope
RELATED_COVERAGE = 0.4
ALIKE = 0.6
RRF_OFFSET = 60
SHARE_OF_NEIGHBOUR = 0.4
NOTES_CONSIDERED = 20
NOTES_RAISED = 3
RAISE = (0.24, 0.34, 1.0), (0.5, 1.0, 1.3)
"""A note's bearing, and the share of the best older turn's score that it earns."""
LEAST_SHARE_OF_BEST = 0.2
_REASONS = {
    "period": "date",
    "about_period": "date mentioned",
    "speaker": "speaker",
    "reply": "answers a match",
    "pinned": "pinned",
}


class Ranked(NamedTuple):
    key: int
    score: float
    why: str
    passage: int | None
    """The passage that is closest in meaning."""


def rank(pool: Pool, limit: int, trust: Trust, fusion: str) -> list[Ranked]:
    signals = Signals(pool, trust)
    related = _related(signals)
    if not related.any():
        return []
    if fusion == "rrf":
        scores = _reciprocal_ranks(signals) * related
    else:
        scores = _above_older_talk(signals, _in_context(signals, related)) * (1 + _weighed(signals, "worth"))
    best = top(scores, limit)
    best = best[np.lexsort((-pool.keys[best], -scores[best]))]
    best = best[scores[best] > LEAST_SHARE_OF_BEST * scores[best[0]]]
    passages = pool.cosines.passage[best].tolist() if trust.meaning else [None] * len(best)
    rounded = [round(score, 3) for score in scores[best].tolist()]
    return list(map(Ranked, pool.keys[best].tolist(), rounded, _explain(signals, best), passages))


def most_alike(pool: Pool, limit: int) -> list[int]:
    """The keys of the memories that are close to the query as a whole, which is another memory's text."""
    shared = (pool.counts > 0).sum(axis=0) / max(len(pool.counts), 1)
    # A long text has half of any sentence's words.
    shared *= pool.fact("length") <= 8 * len(pool.counts)
    cosines = pool.cosines.best
    likeness = np.where(np.isnan(cosines), shared + 0.1, cosines + 0.2 * shared)
    best = top(likeness, limit)
    best = best[np.argsort(-likeness[best])]
    return pool.keys[best[likeness[best] >= ALIKE]].tolist()


def _weighed(signals: Signals, column: str) -> Floats:
    total = np.zeros(len(signals.nothing))
    for name, weights in WEIGHTS.items():
        if (weight := getattr(weights, column)) and (values := getattr(signals, name)) is not signals.nothing:
            total += weight * values
    return total


def _in_context(signals: Signals, related: Mask) -> Floats:
    pool = signals.pool
    scores = _weighed(signals, "match") * related
    if not (related & pool.is_turn).any():
        return scores
    # A turn beside a match may be the answer, though it shares nothing with the query.
    beside = np.max([pool.shifted(scores, step) for step in (-2, -1, 1)], axis=0)
    scores = np.maximum(scores, SHARE_OF_NEIGHBOUR * beside)
    turns = np.flatnonzero(pool.is_turn & (scores > 0))
    order = np.argsort(_weighed(signals, "conversation")[turns], kind="stable")
    scores[turns[order]] = np.sort(scores[turns])
    return scores


def _above_older_talk(signals: Signals, scores: Floats) -> Floats:
    """What was written down afterwards outweighs what was said, though talk may echo a question better.

    The notes that bear most on the query rise towards the best turn before them, and past it when they
    clearly do. They do not pass a better turn that is newer, or that alone has the query's name or date.
    """
    pool = signals.pool
    notes, turns = (np.flatnonzero(kind & (scores > 0)) for kind in (~pool.is_turn, pool.is_turn))
    if not (len(notes) and len(turns)):
        return scores
    notes = notes[top(scores[notes], NOTES_CONSIDERED)]
    bearing = signals.bearing(notes, turns[top(scores[turns], 2)])
    asked_for = signals.exact + signals.period
    for place in top(bearing, NOTES_RAISED):
        note = notes[place]
        yields = (pool.days[turns] <= pool.days[note]) & (asked_for[turns] <= asked_for[note])
        older, other = (scores[turns[which]].max(initial=0) for which in (yields, ~yields))
        raised = older * np.interp(bearing[place], *RAISE)
        scores[note] = max(scores[note], min(raised, (older + other) / 2) if other > older else raised)
    return scores


def _reciprocal_ranks(signals: Signals) -> Floats:
    total = np.zeros(len(signals.nothing))
    for values in (signals.words, signals.meaning):
        ranks = np.argsort(np.argsort(-values, kind="stable")) + 1
        total += (values > 0) * RRF_OFFSET / (RRF_OFFSET + ranks) / 2
    return total


def _related(signals: Signals) -> Mask:
    """Scores are relative, so some memory always wins. Whether any bears on the query at all is judged on
    raw evidence, against a bar that rises with the scope, since more memories bring more chance likeness."""
    pool, trust = signals.pool, signals.trust
    has_words = signals.coverage > 0
    dated = np.maximum(signals.period, signals.about_period) >= 1
    if not (trust.meaning and trust.meaning_alone):
        return has_words | dated
    bar = RELATED_COSINE + RELATED_COSINE_RISE * math.log10(max(pool.scope_size, 1))
    cosines = pool.cosines.best
    convincing = (
        (cosines + 0.2 * signals.coverage >= bar)
        | (signals.coverage >= RELATED_COVERAGE)
        | (signals.exact > 0)
    )
    convincing |= dated | (has_words & np.isnan(cosines))
    return convincing | has_words | (cosines >= bar - 0.05) if convincing.any() else convincing


def _explain(signals: Signals, best: Ints) -> list[str]:
    pool = signals.pool
    shown = [term.shown for term in pool.query.terms]
    rarest_first = np.argsort(-pool.rarity, kind="stable").tolist() if signals.trust.words else []
    held = (pool.counts[:, best] > 0).T.tolist()
    close = (pool.cosines.best[best] >= 0.3 if signals.trust.meaning_alone else best < 0).tolist()
    applies: Mapping[str, list[bool]] = {
        reason: (getattr(signals, name)[best] >= 0.6).tolist() for name, reason in _REASONS.items()
    }
    explanations = []
    for place, is_turn in enumerate(pool.is_turn[best].tolist()):
        terms = [shown[row] for row in rarest_first if held[place][row]][:4]
        reasons = ["words: " + ", ".join(terms)] if terms else []
        reasons += ["meaning"] * close[place] + [reason for reason in applies if applies[reason][place]]
        explanations.append("; ".join(reasons) or ("near a match" if is_turn else "meaning"))
    return explanations
