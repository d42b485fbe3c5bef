"""Why a hit has its rank. Every weight is in this file.

Theory of operation
-------------------

What is ranked is a passage. A memory's score is that of its best passage.

1. **Match.** BM25 and cosines have no common unit, so each is measured in standard deviations of its own
   scores across the scope, and the two are added:

       match = z(cosine) + KEYWORD_WEIGHT * z(BM25)

   A rare word thus counts for much, and a model that finds everything equally close counts for little. The
   best match is scaled to 1. Without a model, BM25 alone is the match.

2. **Relatedness.** Matches are relative, so something always wins. Whether a passage has anything to do with
   the query is therefore judged on absolute numbers: its similarity, as `embedding/calibration.py` defines
   that for any model, and its coverage of the query's words. The others are left out, unless they are turns
   beside a related one.

3. **Score.** The signals of one table are added to the match, and those of another scale the sum:

       score = (match + sum of SIGNALS) * product of (1 + each of FACTORS)

   A signal is its weight times a value from 0 to 1, which `signals.py` measures in a function of the same
   name. Turns have a context and notes have none, so context must only order turns among themselves. The
   sums of work, and those of talk, are therefore scaled down until the best is what one of them earns by
   its match and the signals `OF_THE_PASSAGE_ALONE`.

   With `fusion=rrf` the score is the reciprocal rank fusion of keywords and vectors instead. A reranker, if
   asked for, scores the best hits anew: see `rerank`.

4. **Order.** Hits go by score, with two exceptions. Of notes that match about equally, the later comes first.
   A hit whose code is gone, or whose branch is not merged, falls a few places. Last,
   `memory/corrections.py` puts before a note the one that was judged to correct it.

`gathering.py` chooses the candidates, `evidence.py` does step 1, and `scoring.py` steps 2 and 3. This file
needs no numpy, so that a briefing and the bridge to a team's server can use step 4 too.
"""

import itertools
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from trinitas import authors, times
from trinitas.records import Hit, Record

T = TypeVar("T")

# Step 1: match.

KEYWORD_WEIGHT = 0.35
HIGHEST_KEYWORD_Z = 12.0
"""In a large scope, nearly any match is many deviations from the memories that have no word at all."""
SHARE_OF_WHOLE_MEMORY = 0.5
"""So much of a passage's BM25 and cosine is its whole memory's, since the other passages give its subject."""
UNREADABLE_WEIGHT = 0.2
"""What is left of a cosine's weight where the model cannot read the query or the memory."""

# Step 2: relatedness.

RELATED = 0.53
RELATED_RISE = 0.04
"""With each tenfold of the scope, since more memories bring more chance likeness."""
RELATED_MARGIN = 0.13
"""Once one passage is related, others may fall short by so much."""
RELATED_COVERAGE = 0.4
COVERAGE_AS_SIMILARITY = 0.5
"""What having every word of the query adds to a similarity, when it is held against a threshold."""
CLOSE = 0.68
"""From this similarity on, a passage is close in meaning."""
ALIKE = 1.45
"""From here on, two memories say much the same."""

# Step 3: score.


class Weights(NamedTuple):
    """A signal's weight for each kind of memory."""

    note: float
    """What someone chose to keep."""
    work: float
    """An agent's session: its turns, commands, commits and digest."""
    talk: float
    """A session with named speakers. Between people, a turn says little without those around it."""


# fmt: off
SIGNALS = {                # note  work  talk
    "names":        Weights(0.5,   0.5,  0.5),  # it has the query's quoted phrases and rare names from code
    "all_words":    Weights(0.3,   0.3,  0.3),  # it has every word; that finds a tag, which is not embedded
    "period":       Weights(0.5,   1,    2),    # it dates from a period that the query names
    "settles":      Weights(1,     0,    0),    # it is clearly relevant, and later than the talk that matches
    "session":      Weights(0,     0.5,  1.5),  # something in its session matches
    "reply":        Weights(0,     0.1,  0.5),  # it answers a matching question
    "follows":      Weights(0,     0.2,  0),    # the turn before it matches
    "substance":    Weights(0,     0,    1),    # it says more than "OK, thanks"
    "interim":      Weights(0,    -0.3,  0),    # it is a remark in mid-work, as "Let me check the tests"
    "neighbours":   Weights(0,     0,    0.5),  # the turns around it match
    "words_nearby": Weights(0,     0,    1),    # they have the words of the query that it lacks
    "speaker":      Weights(0,     0,    0.5),  # the query names its speaker
}
# fmt: on
OF_THE_PASSAGE_ALONE = ("names", "all_words", "period")
FACTORS = {"pinned": 0.04, "importance": 0.04, "recency": 0.02, "superseded": -0.15}
REASONS = {"period": "date", "reply": "answers a match", "speaker": "speaker", "pinned": "pinned"}
"""What a hit's `why` says of a signal that is strong."""
NAMED = "named by the query"
"""The `why` of a hit that `identifiers.py` looked up. Those stand before all that are ranked."""
LEAST_SHARE_OF_BEST = 0.2
"""A passage with a lower share of the best score is left out."""
RRF_OFFSET = 60
RERANKED = 20
RERANKER_SHARE = 0.35
"""The rest stays with the first ranking, which knows the context and the dates."""

# Step 4: order.

ABOUT_EQUAL = {"score": 0.9, "rrf": 0.99}
"""For each fusion, the share of the best note's score from which another matches about equally."""
ABOUT_EQUAL_WITH_EVERY_WORD = 0.7
"""So does one with this share, if it has every word of the query. A correction says more than it replaces."""
PLACES_LOST = 3
"""A doubtful memory may still be the only answer, so it must stay in sight."""
CLOCK_SLACK = timedelta(hours=1)
"""A teammate's clock may be ahead by so much."""
WINDOW = 20
"""Hits change places only within runs of so many, so that the pages of a search fit together."""

# The hits of a brief search: see `memory/answers.py`.

REPETITION = 0.35
"""The share of its score that a passage of a session loses if better ones have all its words."""
FAINT = 0.8
"""If no passage has this similarity or `RELATED_COVERAGE`, the result says that nothing fits closely."""


def closeness(hit: Hit) -> float:
    """Return one number for hooks' thresholds: coverage plus half the similarity, or else coverage twice."""
    return hit.coverage + (hit.coverage if hit.similarity is None else hit.similarity / 2)


def is_faint(hit: Hit) -> bool:
    """Return whether a model found a hit not close in meaning, and it has few of the query's words."""
    return hit.similarity is not None and hit.similarity < FAINT and hit.coverage < RELATED_COVERAGE


def rerank(hits: Sequence[Hit], verdicts: Sequence[float]) -> None:
    """Score the best hits anew, by their ranks and a cross-encoder's verdicts. They stay above the rest."""
    highest, lowest = hits[0].score, hits[-1].score
    worst, spread = min(verdicts), max(max(verdicts) - min(verdicts), 1e-9)
    for rank, (hit, verdict) in enumerate(zip(hits, verdicts, strict=True)):
        blend = RERANKER_SHARE * (verdict - worst) / spread + (1 - RERANKER_SHARE) * 2 / (rank + 2)
        hit.score = round(lowest + blend * highest, 3)
        hit.why += "; reranked"


def order(
    hits: Sequence[Hit], limit: int, mark: Callable[[list[Hit]], object], fusion: str = "score"
) -> list[Hit]:
    """Return the first hits in their final order. One that has lost places shows the score of the one before.

    `mark` checks hits against the code. That is slow, so it is given only those that may be returned.
    """
    by_score = sorted(hits, key=lambda hit: -hit.score)
    ranked = _later_notes_first(by_score[:WINDOW], ABOUT_EQUAL[fusion]) + by_score[WINDOW:]
    mark(ranked[:limit])
    if any(hit.is_doubtful for hit in ranked[:limit]):
        mark(ranked[limit:])
        windows = (ranked[start : start + WINDOW] for start in range(0, len(ranked), WINDOW))
        ranked = [hit for window in windows for hit in demoted(window, lambda hit: hit.is_doubtful)]
    lower_scores(ranked)
    return ranked[:limit]


def lower_scores(hits: Sequence[Hit]) -> None:
    """Give each hit that has lost places the score of the one before it."""
    for hit, score in zip(hits, never_rising([hit.score for hit in hits]), strict=True):
        hit.score = score


def demoted(ranked: Sequence[T], is_doubtful: Callable[[T], object]) -> list[T]:
    """Return a ranking in which each doubtful item has fallen behind the next few sound ones."""
    sound_before = 0
    keys = []
    for item in ranked:
        if is_doubtful(item):
            keys.append((sound_before + PLACES_LOST, 0))
        else:
            keys.append((sound_before, 1))
            sound_before += 1
    return [ranked[place] for place in sorted(range(len(ranked)), key=keys.__getitem__)]


def never_rising(scores: Sequence[float]) -> list[float]:
    """Return the scores of reordered hits, each lowered to the one before it if it is higher."""
    return list(itertools.accumulate(scores, min))


def when(record: Record) -> tuple[datetime, int]:
    """Return what sorts memories from old to new."""
    return record.created_at, record.key


def may_update(later: Hit, earlier: Hit) -> bool:
    """Whether one note came after another, and has as many of the names and numbers that were asked for.

    That claims no conflict. It only keeps a later note on another ticket from passing for news of this one.
    """
    is_later = when(later) > when(earlier)
    are_notes = later.is_curated and earlier.is_curated
    is_as_specific = later.specifics >= earlier.specifics
    return are_notes and is_later and is_as_specific and not later.superseded_by and has_a_say(later, earlier)


def has_a_say(later: Record, earlier: Record) -> bool:
    """Whether a later note may update an earlier one.

    Somebody else's note may not if the earlier one is a rule, or if its own date lies in the future.
    """
    if earlier.author == "repository" or authors.is_own(later, earlier):
        return True
    return not earlier.is_rule and later.created_at <= times.now() + CLOCK_SLACK


def may_demote(later: Record, earlier: Record) -> bool:
    """Whether a verdict may put a note behind another. Only the user's own word does that to a rule."""
    return has_a_say(later, earlier) and (later.author == "user" or not earlier.is_rule)


def _later_notes_first(hits: list[Hit], least_share: float) -> list[Hit]:
    """Put before the best note the later ones that match about equally, the latest first."""
    place = next((place for place, hit in enumerate(hits) if hit.is_curated), None)
    if place is None:
        return hits
    best = hits[place]

    def goes_first(hit: Hit) -> bool:
        is_worth_as_much = hit.pinned >= best.pinned and _importance(hit) >= _importance(best)
        share = ABOUT_EQUAL_WITH_EVERY_WORD if hit.coverage > 0.99 else least_share
        return hit.score >= share * best.score and is_worth_as_much and may_update(hit, best)

    later = sorted(filter(goes_first, hits), key=when, reverse=True)
    return hits[:place] + later + [hit for hit in hits[place:] if not goes_first(hit)] if later else hits


def _importance(hit: Hit) -> float:
    return 0.5 if hit.importance is None else hit.importance
