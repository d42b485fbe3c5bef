"""Let the newer word win: among hits that answer a query differently, put the later one first."""

import functools
import zlib

from trinitas.records import COMMAND, EDIT, FIX, READ, SESSION, Hit, Record
from trinitas.search import conflicts, statements

FIRST_HITS = 5
"""Only so many are checked for being outdated, since the check is slow. Any hit may be the correction."""
SHORTEST_STEM = 4
SHARE_IN_A_NOTE = 0.3
SHARE_IN_A_REMARK = 0.5
SHARE_IN_A_LONG_TEXT = 0.75
"""Of the query's terms, in one sentence. Long talk says many things in passing, so it must be more exact."""
LONGEST_REMARK = 200
NEARLY_AS_GOOD = 0.8
"""A later note with this share of the best score goes first even if it only may correct it, but unmarked."""
WEIGHT_OF_LATENESS = 0.1
SETTLED = "coexists_with"
"""The key in a memory's `details` that lists the memories which someone said do not outdate it."""
_NOT_STATEMENTS = (COMMAND, EDIT, FIX, READ)


def put_first(hits: list[Hit], query: str) -> list[Hit]:
    """Return the hits with each correction before what it corrects, which gets its id in `newer`."""
    if len(hits) < 2:
        return hits
    hits = _favour_later_work(hits)
    asked = statements.terms_of(query)
    # Looking for the start of a stem is far quicker than stemming, and rules out most pairs.
    stems = {term[:SHORTEST_STEM] for term in asked}
    said = functools.cache(lambda place: _what_it_says(hits[place], stems))
    order = list(range(len(hits)))
    newest_first = sorted(order, key=lambda place: hits[place].created_at, reverse=True)
    for old in filter(said, order[:FIRST_HITS]):
        for new in newest_first:
            earlier, later = hits[old], hits[new]
            if not (_could_correct(later, earlier) and said(new)):
                continue
            are_notes = earlier.is_curated and later.is_curated
            if conflicts.corrects(said(new), said(old), asked, strictly=not are_notes):
                earlier.newer = later.id
            is_a_tie = are_notes and old == 0 and _is_nearly_as_good(later, earlier, stems)
            if earlier.newer or (is_a_tie and conflicts.may_correct(said(new), said(old), asked)):
                if order.index(new) > order.index(old):
                    order.remove(new)
                    order.insert(order.index(old), new)
                if earlier.newer:
                    break
    return [hits[place] for place in order]


def _favour_later_work(hits: list[Hit]) -> list[Hit]:
    """Return the hits with an agent's later work ahead of earlier work that matches about as well.

    Work revises itself as it goes, mostly without saying so. Notes and people's talk keep their places.
    """
    places = [place for place, hit in enumerate(hits) if not (hit.is_curated or hit.speaker)]
    if len(places) < 3:
        return hits
    oldest_first = sorted({hits[place].created_at for place in places})
    step = WEIGHT_OF_LATENESS * hits[0].score / len(oldest_first)
    work = [hits[place] for place in places]
    work.sort(key=lambda hit: hit.score + step * oldest_first.index(hit.created_at), reverse=True)
    moved = dict(zip(places, work, strict=True))
    return [moved.get(place, hit) for place, hit in enumerate(hits)]


def _is_nearly_as_good(later: Hit, best: Hit, stems: set[str]) -> bool:
    """Return whether a note comes close to the best hit, which is no more important and no more exact."""
    best_has_all, later_has_all = (
        all(stem in hit.content.casefold() for stem in stems) for hit in (best, later)
    )
    is_outranked = (best.importance or 0) > (later.importance or 0) or (best_has_all and not later_has_all)
    return later.score > NEARLY_AS_GOOD * best.score and not is_outranked


def _could_correct(later: Hit, earlier: Record) -> bool:
    """Return whether one memory could correct another, if its words say so."""
    if later.created_at <= earlier.created_at or later.superseded_by or earlier.superseded_by:
        return False
    speakers_differ = later.speaker and earlier.speaker and later.speaker != earlier.speaker
    if later.ns != earlier.ns or later.is_doubtful or speakers_differ:
        return False
    return not coexist(later, earlier)


def coexist(later: Record, earlier: Record) -> bool:
    """Return whether someone has said that both hold, and neither has been reworded since."""
    settled = settled_with(earlier)
    return bool(settled) and fingerprint(later) in settled


def settled_with(record: Record) -> list[str]:
    """Return the fingerprints of the later memories which someone said do not outdate this one."""
    settled = record.details.get(SETTLED)
    return settled if isinstance(settled, list) else []


def fingerprint(record: Record) -> str:
    """Return a memory's id with a checksum of its text."""
    return f"{record.id}:{zlib.crc32(record.content.encode()):x}"


def _what_it_says(hit: Hit, stems: set[str]) -> str:
    """Return a hit's sentences that are about the query, or a short text whole if it is about the query."""
    if hit.type == SESSION or (hit.is_activity and hit.type in _NOT_STATEMENTS):
        return ""
    text = hit.content[slice(*hit.passage)]
    is_short = len(text) <= LONGEST_REMARK
    share = SHARE_IN_A_REMARK if is_short else SHARE_IN_A_LONG_TEXT
    if hit.is_curated:
        share = SHARE_IN_A_NOTE

    def is_about_the_query(some: str) -> bool:
        folded = some.casefold()
        return sum(stem in folded for stem in stems) >= max(share * len(stems), 1)

    if not is_about_the_query(text):
        return ""
    return text if is_short else "\n".join(filter(is_about_the_query, statements.sentences(text)))
