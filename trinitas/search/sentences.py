"""Summarise and merge texts by choosing among their own sentences, with no language model."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from trinitas.search import passages, words
from trinitas.search.arrays import Floats, top, unit

MOST_CHOSEN = 5
MOST_COMPARED = 150
NOVELTY = 0.6
"""How much a sentence loses for being like one that is chosen already."""
REPEAT = 0.85

_SENTENCE_END = re.compile(r"(?<=[.!?]\s)(?<!\be\.g\. )(?<!\bi\.e\. )|(?<=[。！？\n])")
_BLAND = words.STOP_WORDS | frozenset(
    """always another anything around between cannot every everything get gets like made make makes many may
    might much must need needs never new now one redacted see something still thing things two use used uses
    using way well within without""".split()
)
_FENCED = re.compile(r"(^```.*?(?:^```|\Z))", re.DOTALL | re.MULTILINE)


def summary(texts: Sequence[str], embed: Callable[[Sequence[str]], Floats] | None) -> str:
    """The most central and least repetitive sentences, in their own order."""
    whole = (sentence for text in texts for sentence in _SENTENCE_END.split(text))
    pieces = (sentence[start:end].strip() for sentence in whole for start, end in passages.spans(sentence))
    sentences = list(dict.fromkeys(filter(None, pieces)))
    bags = [words.significant_terms(sentence) for sentence in sentences]
    if len(sentences) > MOST_COMPARED:
        kept = np.sort(top(_shared_words(bags), MOST_COMPARED))
        sentences, bags = [sentences[index] for index in kept], [bags[index] for index in kept]
    vectors = embed(sentences) if embed else _word_vectors(bags)
    likeness = vectors @ vectors.T
    # "OK." and "Thanks!" are like much else, and say nothing.
    substance = np.minimum([len(bag) / 4 for bag in bags], 1)
    central = (likeness.sum(axis=1) - likeness.diagonal() + 0.01) * substance
    central /= max(central.max(), 1e-9)

    chosen = [int(central.argmax())]
    while len(chosen) < min(MOST_CHOSEN, -(-len(sentences) // 3)):
        repeats = likeness[chosen].max(axis=0)
        gains = np.where((repeats < REPEAT) & (substance > 0), central - NOVELTY * repeats, -np.inf)
        if gains.max() == -np.inf:
            break
        chosen.append(int(gains.argmax()))
    return " ".join(sentences[index] for index in sorted(chosen))


def merged(texts: Sequence[str]) -> str:
    """The texts in turn, without the sentences and blocks of code that an earlier one had.

    Only a repeat of the very words counts. Likeness in meaning would take "Thursday" for "Tuesday".
    """
    seen: set[str] = set()
    parts = []
    for text in texts:
        blocks = enumerate(_FENCED.split(text))
        pieces = [
            piece for n, block in blocks for piece in ([block] if n % 2 else _SENTENCE_END.split(block))
        ]
        gists = [" ".join(words.fold(piece).split()).rstrip(".!。") for piece in pieces]
        kept = (
            piece if gist not in seen or not words.tokens(piece) else "\n" * piece.endswith("\n")
            for piece, gist in zip(pieces, gists, strict=True)
        )
        parts.append(re.sub(r"\n{3,}", "\n\n", "".join(kept)).strip())
        seen.update(gists)
    return "\n\n".join(filter(None, parts))


def key_words(title: str, text: str, count: int) -> list[str]:
    """The words that a text dwells on most, each as it is first spelled."""
    weights: Counter[tuple[str, ...]] = Counter()
    spellings: dict[tuple[str, ...], str] = {}
    for weight, some in ((2, title), (1, text)):
        for token in words.tokens(some):
            word = token.text.lower()
            if 3 <= len(word) <= 30 and word[0].isalpha() and word not in _BLAND and "/" not in word:
                spellings.setdefault(token.parts, word.removesuffix("'s"))
                weights[token.parts] += weight
    # Among equals, a longer word is likelier to be a rare one.
    best = sorted(weights, key=lambda stem: (-weights[stem], -len(spellings[stem])))
    return [spellings[stem] for stem in best[:count]]


def _shared_words(bags: list[set[str]]) -> Floats:
    holders = Counter(term for bag in bags for term in bag)
    return np.array([sum(holders[term] - 1 for term in bag) / (len(bag) + 4) for bag in bags])


def _word_vectors(bags: list[set[str]]) -> Floats:
    columns = {term: column for column, term in enumerate(sorted(set().union(*bags)))}
    vectors = np.zeros((len(bags), len(columns)), np.float32)
    for row, bag in zip(vectors, bags, strict=True):
        row[[columns[term] for term in bag]] = 1
    return unit(vectors)
