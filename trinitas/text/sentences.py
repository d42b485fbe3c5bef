"""Summarise and merge texts by choosing among their own sentences, with no language model."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from trinitas.arrays import Floats, relative, top, unit
from trinitas.text import passages, structure, words

MOST_CHOSEN = 5
MOST_COMPARED = 150
NOVELTY = 0.6
"""How much a sentence loses for being like one that is chosen already."""
REPEAT = 0.85

_COMMON_WORDS = words.STOP_WORDS | frozenset(
    """always another anything around between cannot every everything get gets like made make makes many may
    might much must need needs never new now one redacted see something still thing things two use used uses
    using way well within without""".split()
)


def summary(texts: Sequence[str], embed: Callable[[Sequence[str]], Floats] | None) -> str:
    """Return the most central and least repetitive sentences, in their own order."""
    sentences = _distinct_sentences(texts)
    term_sets = [words.significant_terms(sentence) for sentence in sentences]
    if len(sentences) > MOST_COMPARED:
        kept = np.sort(top(_shared_words(term_sets), MOST_COMPARED))
        sentences, term_sets = [sentences[index] for index in kept], [term_sets[index] for index in kept]
    vectors = embed(sentences) if embed else _word_vectors(term_sets)
    cosines = vectors @ vectors.T
    # "OK." and "Thanks!" are like much else, and say nothing.
    substance = np.minimum([len(terms) / 4 for terms in term_sets], 1)
    centrality = relative((cosines.sum(axis=1) - cosines.diagonal() + 0.01) * substance)

    chosen = [int(centrality.argmax())]
    while len(chosen) < min(MOST_CHOSEN, math.ceil(len(sentences) / 3)):
        repetition = cosines[chosen].max(axis=0)
        may_add = (repetition < REPEAT) & (substance > 0)
        if not may_add.any():
            break
        chosen.append(int(np.where(may_add, centrality - NOVELTY * repetition, -np.inf).argmax()))
    return " ".join(sentences[index] for index in sorted(chosen))


def merged(texts: Sequence[str]) -> str:
    """Join the texts, without the sentences and blocks of code that an earlier one had.

    Only a repeat of the very words counts. An embedding would take "Thursday" for "Tuesday".
    """
    seen: set[str] = set()
    parts = []
    for text in texts:
        pieces = _sentences_and_code(text)
        kept = []
        for piece in pieces:
            if _normalised(piece) not in seen or not words.tokens(piece):
                kept.append(piece)
            elif piece.endswith("\n"):
                kept.append("\n")
        parts.append(re.sub(r"\n{3,}", "\n\n", "".join(kept)).strip())
        seen.update(map(_normalised, pieces))
    return "\n\n".join(filter(None, parts))


def key_words(title: str, text: str, count: int) -> list[str]:
    """Return the words that a text uses most, each as it is first spelled."""
    weights: Counter[tuple[str, ...]] = Counter()
    spellings: dict[tuple[str, ...], str] = {}
    for weight, some in ((2, title), (1, text)):
        for token in words.tokens(some):
            word = token.text.lower()
            if 3 <= len(word) <= 30 and word[0].isalpha() and word not in _COMMON_WORDS and "/" not in word:
                spellings.setdefault(token.parts, word.removesuffix("'s"))
                weights[token.parts] += weight
    # Among equals, a longer word is likelier to be a rare one.
    best = sorted(weights, key=lambda stem: (-weights[stem], -len(spellings[stem])))
    return [spellings[stem] for stem in best[:count]]


def _distinct_sentences(texts: Sequence[str]) -> list[str]:
    """Return each sentence once. One that is longer than a passage is cut."""
    whole = (sentence for text in texts for sentence in structure.sentences(text))
    pieces = (sentence[start:end].strip() for sentence in whole for start, end in passages.spans(sentence))
    return list(dict.fromkeys(filter(None, pieces)))


def _sentences_and_code(text: str) -> list[str]:
    """Split a text into sentences and whole blocks of code."""
    pieces = []
    for part in structure.parts(text):
        pieces += structure.sentences(part.text) if part.code is None else [part.text]
    return pieces


def _normalised(sentence: str) -> str:
    return " ".join(words.fold(sentence).split()).rstrip(".!。")


def _shared_words(term_sets: list[set[str]]) -> Floats:
    """Score each sentence by how many others have its words."""
    holders = Counter(term for terms in term_sets for term in terms)
    return np.array([sum(holders[term] - 1 for term in terms) / (len(terms) + 4) for terms in term_sets])


def _word_vectors(term_sets: list[set[str]]) -> Floats:
    """Return a unit vector for each sentence, with a dimension for each term."""
    columns = {term: column for column, term in enumerate(sorted(set().union(*term_sets)))}
    vectors = np.zeros((len(term_sets), len(columns)), np.float32)
    for row, terms in zip(vectors, term_sets, strict=True):
        row[[columns[term] for term in terms]] = 1
    return unit(vectors)
