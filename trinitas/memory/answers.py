"""Turn the best passages of a brief search into hits that answer: one for each memory, and few that repeat.

A question is followed by its reply. Passages are taken in runs of a fixed length, so that a longer search
starts as a shorter one does, and pages fit together.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trinitas.records import EDIT, READ, SESSION, Hit
from trinitas.search import ranking
from trinitas.store import memories, sessions
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text import excerpts, passages, words
from trinitas.text.query import Query

PASSAGES_FOR_A_HIT = 2
RUN = PASSAGES_FOR_A_HIT * ranking.WINDOW
LONGEST_REMARK = 200
WITH_REPLIES = 10
"""Only so many of the first hits bring their replies."""


class _Passage(NamedTuple):
    """A passage that waits for its place, with its terms and those of them that better ones have."""

    hit: Hit
    terms: set[str]
    repeated: set[str]

    def worth(self) -> float:
        return self.hit.score * (1 - ranking.REPETITION * len(self.repeated) / (len(self.terms) + 1))


def from_passages(tx: Transaction, found: Sequence[Hit], query: Query, replies: Filter | None) -> list[Hit]:
    """Return the hits for some passages, best first. Only replies that pass `replies` are added."""
    found = [hit for hit in found if not _says_nothing(hit)] or found
    asked = {part for term in query.terms for part in term.parts}
    hits: dict[int, Hit] = {}
    for hit in _new_ones_first(found, asked):
        if len(hit.content) > passages.PASSAGE_BYTES and not (_is_kept_whole(hit) or hit.type == SESSION):
            hit.passage = excerpts.focused(hit.content, hit.passage, asked)
        if first := hits.get(hit.key):
            first.further = [*first.further, *hit.pieces]
            continue
        hits[hit.key] = hit
        if replies and len(hits) <= WITH_REPLIES and (reply := _reply_to(tx, hit, found[:RUN], replies)):
            hits.setdefault(reply.key, reply)
    return list(hits.values())


def _is_kept_whole(hit: Hit) -> bool:
    """Return whether a hit was named by its id, or is a note, which may correct one with the same words."""
    return hit.is_curated or hit.why == ranking.NAMED


def _says_nothing(hit: Hit) -> bool:
    """Return whether a hit only announces a step or lists files, other than changes to one asked about."""
    is_remark = hit.role == "assistant" and not hit.speaker and len(hit.content) < LONGEST_REMARK
    is_list = hit.is_activity and (hit.type == READ or (hit.type == EDIT and not hit.specifics))
    return (is_list or (is_remark and excerpts.only_announces(hit.content))) and not _is_kept_whole(hit)


def _new_ones_first(found: Sequence[Hit], asked: set[str]) -> Iterator[Hit]:
    """Yield passages by score, which falls with the share of their words that better ones have.

    A passage loses nothing to an older one, since it may say that things have changed.
    """
    shown = ""
    for start in range(0, len(found), RUN):
        run = found[start : start + RUN]
        left = [_Passage(hit, words.significant_terms(hit.text) - asked, set()) for hit in run]
        while left:
            best = max(left, key=_Passage.worth)
            left = [one for one in left if one is not best]
            lines = [" ".join(line.split()) for line in best.hit.text.splitlines()]
            is_quoted = len(best.hit.text) > LONGEST_REMARK and all(line in shown for line in lines)
            if is_quoted and not _is_kept_whole(best.hit):
                continue
            yield replace(best.hit, score=round(best.worth(), 3))
            shown += " ".join(["", *lines])
            for other in left:
                if other.hit.created_at <= best.hit.created_at and not _is_kept_whole(other.hit):
                    other.repeated.update(other.terms & best.terms)


def _reply_to(tx: Transaction, hit: Hit, found: Sequence[Hit], wanted: Filter) -> Hit | None:
    """Return the reply to a prompt or a question: its best passage, or else the start of its last words."""
    is_prompt = hit.role == "user" and not hit.speaker
    is_question = hit.text.rstrip().endswith(("?", "？", "؟")) and not hit.content[hit.passage[1] :].strip()
    if not (is_prompt or (hit.is_turn and is_question)):
        return None
    keys = [key for key in sessions.replies_to(tx, hit) if wanted.keys is None or key in wanted.keys]
    keys = memories.keys(tx, replace(wanted, keys=keys)) if keys else []
    if matching := next((one for one in found if one.key in keys), None):
        return replace(matching, score=hit.score)
    for reply in memories.stream_newest(tx, Filter(keys=keys)) if keys else ():
        opening = excerpts.finished(reply.content, passages.spans(reply.content, 1)[0])
        answer = Hit.of(reply, score=hit.score, why=ranking.REASONS["reply"], passage=opening)
        if not _says_nothing(answer):
            return answer
    return None
