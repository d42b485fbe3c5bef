"""Measure what a model's cosines mean, so that no threshold belongs to one model.

One model gives unrelated texts a cosine of 0.05, and another 0.7. So each model embeds a few fixed texts when
it loads, and search works in *similarity*: 0 for a typical unrelated text, and 1 for a typical good answer.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from trinitas.arrays import Floats, unit
from trinitas.errors import ModelError

Encode = Callable[[Sequence[str]], Floats]

CROWDED_COSINE = 0.3
LEAST_GAP = 0.01

# A change to these changes the stored vectors of crowded models.
_UNRELATED = (
    "The ferry leaves the harbour at dawn.",
    "How do I reset a forgotten password?",
    "Whisk two eggs with a pinch of salt.",
    "The committee postponed its vote on the budget.",
    "def parse(line): return line.split()",
    "My sister has adopted a grey kitten!",
    "Volcanic soil is rich in minerals.",
    "Who won the final last season?",
    "The tenant must give a month's notice.",
    "A fever usually passes within three days.",
    "She practises the cello every evening.",
    "Connection refused while calling the service",
)
_ANSWERS = {
    "Why is the build slow?": "Compiling takes ten minutes because the cache is wiped on every run.",
    "Where did Tom go on holiday?": "I spent two weeks hiking in Norway this summer, and loved it.",
    "how are card payments refunded": "Money goes back to the customer's account within five working days.",
    "What causes tides?": "The moon's gravity pulls on the oceans, so the water rises twice a day.",
    "When should roses be pruned?": "Cut the bushes back in late winter, before new shoots appear.",
    "log retention policy": "We keep the server's records for ninety days and then delete them.",
    "Who teaches the maths class?": "Mrs Okafor took over algebra and geometry at the school this term.",
    "fix a flat bicycle tyre": "Take the wheel off, find the hole in the inner tube and patch it.",
}


class Scale(NamedTuple):
    """The range of one model's cosines."""

    unrelated: float
    """The mean cosine of a question and another question's answer."""
    related: float
    """The mean cosine of a question and its answer."""
    spread: float
    """The standard deviation of the similarity of unrelated texts."""

    def similarity(self, cosines: Floats) -> Floats:
        """Convert this model's cosines to similarities."""
        return (cosines - self.unrelated) / (self.related - self.unrelated)


def find_centre(encode_documents: Encode) -> Floats:
    """Return the direction that all of a model's vectors share, or zeros if they are spread out already.

    Subtracting it makes the signs of a vector informative, which the one-bit sketches rely on.
    """
    vectors = unit(encode_documents(_UNRELATED))
    cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    centre: Floats = vectors.mean(axis=0)
    return centre if cosines.mean() > CROWDED_COSINE else np.zeros_like(centre)


def find_scale(embed_queries: Encode, embed_documents: Encode) -> Scale:
    """Measure a model's cosines between questions and answers."""
    cosines = embed_queries(list(_ANSWERS)) @ embed_documents(list(_ANSWERS.values())).T
    others = cosines[~np.eye(len(cosines), dtype=bool)]
    unrelated, related = float(others.mean()), float(cosines.diagonal().mean())
    if related - unrelated < LEAST_GAP:
        raise ModelError("its vectors do not tell related texts from unrelated ones")
    return Scale(unrelated, related, float(others.std()) / (related - unrelated))
