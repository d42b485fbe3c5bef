"""Turn the best passages of a brief search into hits that answer: one for each memory, and few that repeat.

A question is followed by its reply. Passages are taken in runs of a fixed length, so that a longer search
starts as a shorter one does, and pages fit together.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from trinitas.records import READ, Hit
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


def from_passages(tx: Transaction, found: Sequence[Hit], query: Query, replies: Filter | None) -> list[Hit]:
    """Return the hits for some passages, best first. Only replies that pass `replies` are added."""
    found = [hit for hit in found if not _says_nothing(hit)] or found
    hits: dict[int, Hit] = {}
    ranks: dict[int, int] = {}
    for rank, hit in enumerate(_new_ones_first(found, query)):
        if hit.key in hits:
            if rank - ranks[hit.key] <= ranking.JOINED_WITHIN:
                hits[hit.key].further = [*hits[hit.key].further, *hit.pieces]
            continue
        hits[hit.key], ranks[hit.key] = hit, rank
        reply = _reply_to(tx, hit, found[:RUN], replies) if replies and len(hits) <= WITH_REPLIES else None
        if reply and reply.key not in hits:
            hits[reply.key], ranks[reply.key] = reply, rank
    return list(hits.values())


def _says_nothing(hit: Hit) -> bool:
    """Return whether a hit only lists files that were read, or announces a step."""
    is_remark = hit.role == "assistant" and not hit.speaker and len(hit.content) < LONGEST_REMARK
    is_idle = (hit.type == READ and hit.is_activity) or (is_remark and excerpts.only_announces(hit.content))
    return is_idle and hit.why != ranking.NAMED


def _new_ones_first(found: Sequence[Hit], query: Query) -> Iterator[Hit]:
    """Yield passages by score, which falls with the share of their words that earlier ones have.

    A note keeps its score, since a correction has nearly all the words of what it corrects.
    """
    asked = {part for term in query.terms for part in term.parts}
    seen: set[str] = set()
    shown = ""

    def worth(entry: tuple[Hit, set[str]]) -> float:
        hit, terms = entry
        is_exempt = hit.is_curated or hit.why == ranking.NAMED
        return hit.score * (1 if is_exempt else 1 - ranking.REPETITION * len(terms & seen) / (len(terms) + 1))

    for start in range(0, len(found), RUN):
        left = [(hit, words.significant_terms(hit.text) - asked) for hit in found[start : start + RUN]]
        while left:
            hit, terms = best = left.pop(max(range(len(left)), key=lambda place: worth(left[place])))
            lines = [" ".join(line.split()) for line in hit.text.splitlines()]
            is_quoted = len(hit.text) > LONGEST_REMARK and all(line in shown for line in lines)
            if hit.is_curated or hit.why == ranking.NAMED or not is_quoted:
                yield replace(hit, score=round(worth(best), 3))
                seen |= terms
                shown += " ".join(["", *lines])


def _reply_to(tx: Transaction, hit: Hit, found: Sequence[Hit], wanted: Filter) -> Hit | None:
    """Return the reply to a prompt or a question: its best passage, or else the start of its last words."""
    is_prompt = hit.role == "user" and not hit.speaker and len(hit.content) <= ranking.LONGEST_PROMPT
    ends_in_question = hit.content[hit.passage[0] :].strip() == hit.text.strip() and hit.text.rstrip()[-1:]
    if not (is_prompt or (hit.is_turn and ends_in_question in ("?", "？", "؟"))):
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
