"""Tell which findings of a review are one problem, by their places, words, meaning and kind."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from trinitas.errors import ModelError
from trinitas.memory.scoped_store import ScopedStore
from trinitas.reasoning import known_problems
from trinitas.text import languages, words
from trinitas.text.languages import Language

if TYPE_CHECKING:
    from trinitas.arrays import Floats
    from trinitas.embedding.embedders import Embedder

MAX_LINE_DISTANCE = 3
OTHER_KIND_PENALTY = 0.5

_LINES = re.compile(r"(?i)(?::|\blines? ?|#?\bL|^)(\d{1,9})(?: ?[-–] ?L?(\d{1,9}))?\b")
_FILE = re.compile(r"(?<![\w./-])[\w./-]*\.[a-z]\w{0,3}(?![\w(])")


class _Threshold(NamedTuple):
    """What two findings must reach, in either measure, to count as one."""

    shared_words: float
    similarity: float
    """On the scale of `embedding/calibration.py`, which is the same for every model."""
    same_kind: float
    """The share of the way that is made up if both describe the same well-known problem."""


_ON_NEARBY_LINES = _Threshold(shared_words=0.3, similarity=0.95, same_kind=1.0)
_WITHOUT_LINES = _Threshold(shared_words=0.6, similarity=1.25, same_kind=0.5)


class Meanings:
    """The embeddings of some texts. Without a model that can read a text, it is similar to no other."""

    def __init__(self, store: ScopedStore) -> None:
        self._backlog = store.backlog
        self._embedder: Embedder | None = None
        self._tried: set[str] = set()
        self._vectors: dict[str, Floats] = {}

    def lacks(self, texts: Iterable[str]) -> bool:
        """Return whether `embed` has yet to be given any of these texts."""
        return self._backlog is not None and not self._tried.issuperset(texts)

    def embed(self, texts: Iterable[str]) -> None:
        """Embed the texts that are new. This may wait for the model, so call it outside any transaction."""
        new = sorted(set(texts) - self._tried)
        self._tried.update(new)
        self._embedder = self._backlog.loader.wait() if self._backlog else None
        if self._embedder is None:
            return
        # To an English model, all texts in another language mean much the same.
        if self._embedder.english_only and languages.guess(" ".join(sorted(self._tried))) is Language.OTHER:
            return
        with contextlib.suppress(ModelError):
            self._vectors.update(zip(new, self._embedder.documents(new), strict=True))

    def similarity(self, one: str, other: str) -> float:
        """Return about 0 for unrelated texts, and about 1 for a question and its answer."""
        if self._embedder is None or one not in self._vectors or other not in self._vectors:
            return 0
        return float(self._embedder.scale.similarity(self._vectors[one] @ self._vectors[other]))


class Report:
    """One perspective's finding, in the form in which it is compared."""

    def __init__(self, perspective: str, location: str, summary: str, full_text: str) -> None:
        self.perspective = perspective
        self.place = _Place.parse(location)
        self.summary_terms = words.significant_terms(summary)
        self.terms = words.significant_terms(full_text)
        self.kinds = known_problems.kinds_in(full_text)
        self.text = full_text


class _Place(NamedTuple):
    """Where a finding points. Any part may be unknown."""

    file: str
    section: str
    """A heading or a function. It is only read if there is neither a file nor a line."""
    lines: range | None

    @classmethod
    def parse(cls, location: str) -> "_Place":
        numbers = _LINES.search(location)
        lines = None
        if numbers:
            first, last = sorted((int(numbers[1]), int(numbers[2] or numbers[1])))
            lines = range(first, last + 1)
        path = location.casefold().replace("\\", "/")
        if file := _FILE.search(path):
            return cls(re.sub(r"^(\.|a|b)?/", "", file[0]), "", lines)
        if numbers:  # such as `Dockerfile:3`, or `line 3`
            return cls(path[: numbers.start()].strip(" ,`("), "", lines)
        return cls("", " ".join(re.findall(r"\w+", path)), None)

    def differs_from(self, other: "_Place") -> bool:
        """Return whether these are known to be two places."""
        if self.file and other.file:
            shorter, longer = sorted((f"/{self.file}", f"/{other.file}"), key=len)
            if not longer.endswith(shorter):
                return True
        if self.section and other.section:
            shorter, longer = sorted((f" {self.section} ", f" {other.section} "), key=len)
            return shorter not in longer
        if self.lines and other.lines:
            return max(self.lines[0] - other.lines[-1], other.lines[0] - self.lines[-1]) > MAX_LINE_DISTANCE
        return False


def grouped(reports: Sequence[Report], meanings: Meanings | None) -> list[list[int]]:
    """Return the indexes of the reports, in a group for each problem. The most alike are joined first."""
    pairs = itertools.combinations(range(len(reports)), 2)
    scored = [(_likeness(reports[one], reports[other], meanings), one, other) for one, other in pairs]
    group_of = {index: [index] for index in range(len(reports))}
    for _, one, other in sorted((pair for pair in scored if pair[0] >= 1), key=lambda pair: -pair[0]):
        across = itertools.product(group_of[one], group_of[other])
        if all(_may_be_one(reports[left], reports[right]) for left, right in across):
            joined = sorted(group_of[one] + group_of[other])
            group_of.update(dict.fromkeys(joined, joined))
    return [group for index, group in group_of.items() if group[0] == index]


def _may_be_one(one: Report, other: Report) -> bool:
    return one.perspective != other.perspective and not one.place.differs_from(other.place)


def _likeness(one: Report, other: Report, meanings: Meanings | None) -> float:
    """Return how alike two reports are. From 1 up, they count as the same."""
    if not _may_be_one(one, other):
        return 0
    threshold = _ON_NEARBY_LINES if one.place.lines and other.place.lines else _WITHOUT_LINES
    shared_words = max(_overlap(one.summary_terms, other.summary_terms), _overlap(one.terms, other.terms))
    similarity = meanings.similarity(one.text, other.text) if meanings else 0
    likeness = max(shared_words / threshold.shared_words, similarity / threshold.similarity, 0)
    if one.kinds and other.kinds:
        likeness += threshold.same_kind if one.kinds & other.kinds else -OTHER_KIND_PENALTY
    return likeness


def _overlap(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / max(len(one) + len(other), 1)
