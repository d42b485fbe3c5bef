"""Let the newer word win: among hits that answer a query differently, put the later one first."""

import zlib

from trinitas.records import COMMAND, EDIT, FIX, READ, SESSION, Hit, Record
from trinitas.search import conflicts, statements

FIRST_HITS = 6
"""Only so many are checked for being outdated, since the check is slow. Any hit may be the correction."""
SHORTEST_STEM = 4
SETTLED = "coexists_with"
"""The key in a memory's `details` that lists the memories which someone said do not outdate it."""
_NOT_STATEMENTS = (COMMAND, EDIT, FIX, READ)


def put_first(hits: list[Hit], query: str) -> list[Hit]:
    """Return the hits with each correction before what it corrects, which gets its id in `newer`."""
    asked = statements.terms_of(query)
    # Looking for the start of a stem is far quicker than stemming, and rules out most pairs.
    stems = {term[:SHORTEST_STEM] for term in asked}
    texts = [_text_of(hit) for hit in hits]
    found = [{stem for stem in stems if stem in text} for text in map(str.casefold, texts)]
    order = list(range(len(hits)))
    for old in order[:FIRST_HITS]:
        claim = _closest_sentence(texts[old], stems) if 2 * len(found[old]) >= len(stems) else None
        if not claim:
            continue
        later = [new for new in range(len(hits)) if found[new] and _may_correct(hits[new], hits[old])]
        for new in sorted(later, key=lambda new: hits[new].created_at, reverse=True):
            is_close = hits[new].is_curated or 2 * len(found[new] & found[old]) > len(found[old])
            if is_close and conflicts.corrects(_sentences_with(texts[new], stems), claim, asked):
                hits[old].newer = hits[new].id
                if order.index(new) > order.index(old):
                    order.remove(new)
                    order.insert(order.index(old), new)
                break
    return [hits[place] for place in order]


def _may_correct(later: Hit, earlier: Record) -> bool:
    """Return whether one memory could correct another, if its words say so."""
    if later.created_at <= earlier.created_at or later.superseded_by or earlier.superseded_by:
        return False
    are_strangers = later.speaker and earlier.speaker and later.speaker != earlier.speaker
    return later.ns == earlier.ns and not (later.is_doubtful or are_strangers or coexist(later, earlier))


def coexist(later: Record, earlier: Record) -> bool:
    """Return whether someone has said that both hold, and neither has been reworded since."""
    settled = earlier.details.get(SETTLED)
    return isinstance(settled, list) and fingerprint(later) in settled


def fingerprint(record: Record) -> str:
    """Return a memory's id with a checksum of its text."""
    return f"{record.id}:{zlib.crc32(record.content.encode()):x}"


def _text_of(hit: Hit) -> str:
    if hit.type == SESSION or (hit.is_activity and hit.type in _NOT_STATEMENTS):
        return ""
    return hit.content[slice(*hit.passage)]


def _closest_sentence(text: str, stems: set[str]) -> str | None:
    """Return the sentence with the most of the query's stems, if it has half of them."""
    counts = {one: sum(stem in one.casefold() for stem in stems) for one in statements.sentences(text)}
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and 2 * counts[best] >= max(len(stems), 1) else None


def _sentences_with(text: str, stems: set[str]) -> str:
    """Return a short text whole, and of a long one the sentences that have one of the query's stems."""
    sentences = statements.sentences(text)
    if len(sentences) > 3:
        sentences = [one for one in sentences if any(stem in one.casefold() for stem in stems)]
    return "\n".join(sentences)
