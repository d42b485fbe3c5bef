"""Choose the perspectives for a review, from the kind of work and the keywords in it."""

import functools
import math
import re
from typing import Literal

import msgspec

from trinitas.reasoning.checklists import KINDS, PERSPECTIVES, Kind

Depth = Literal["quick", "standard", "thorough"]

PERSPECTIVES_BY_DEPTH = {"quick": 2, "standard": 3, "thorough": 5}
READ_CHARACTERS = 20_000


class Perspective(msgspec.Struct):
    name: str
    focus: str = ""
    checklist: list[str] = []


class Strategy(msgspec.Struct, omit_defaults=True):
    perspectives: list[Perspective]
    task: str | None = None
    task_type: str | None = None


def known(name: str) -> Perspective:
    """Return the built-in perspective of this name. An unknown name gets no focus or checklist."""
    if name not in PERSPECTIVES:
        return Perspective(name)
    spec = PERSPECTIVES[name]
    return Perspective(name, spec.focus, list(spec.checklist))


def propose(task: str, content: str = "", kind: Kind | None = None, depth: Depth = "standard") -> Strategy:
    """Choose the perspectives for a piece of work. Without `kind`, that is inferred too."""
    task, content = task[:READ_CHARACTERS].lower(), content[:READ_CHARACTERS].lower()
    kind = kind or _kind_named_in(task) or _likeliest_kind(task, content)
    spec = KINDS[kind]
    # The usual perspectives have a head start, and the first of them is always chosen.
    head_start = {name: 1.2 - 0.2 * index for index, name in enumerate(spec.usual)}
    head_start[spec.usual[0]] = math.inf

    def score(name: str) -> float:
        return head_start.get(name, 0) + _keyword_score(PERSPECTIVES[name].keywords, task, content)

    ranked = sorted([*spec.usual, *spec.specialists], key=score, reverse=True)
    return Strategy([known(name) for name in ranked[: PERSPECTIVES_BY_DEPTH[depth]]], task_type=kind)


def _keyword_score(keywords: str, task: str, content: str) -> float:
    """Score the distinct keywords that appear. One in the task outweighs any number in the content."""
    in_task = len(set(_compile(keywords).findall(task)))
    in_content = len(set(_compile(keywords).findall(content)))
    return 2 * in_task + 1.9 * math.tanh(in_content / 3)


def _kind_named_in(task: str) -> Kind | None:
    """Writing or design, if the task says so before its subject, as in "a blog post on SQL migrations"."""
    before_subject = re.split(r"\b(?:about|on|for|of|explaining|describing|announcing)\b", task)[0]
    named = [kind for kind, spec in KINDS.items() if _compile(spec.keywords).search(before_subject)]
    if "code" in named:
        return None
    if "writing" in named:
        return "writing"
    return "design" if "design" in named else None


def _likeliest_kind(task: str, content: str) -> Kind:
    """The kind whose keywords score highest. A tie goes to writing for prose, and otherwise to code."""
    scores = {kind: _keyword_score(spec.keywords, task, content) for kind, spec in KINDS.items()}
    symbol_count = sum(content.count(symbol) for symbol in "{}=;()_")
    is_prose = symbol_count < len(content) / 100
    scores["writing" if is_prose else "code"] += 0.1
    return max(scores, key=lambda kind: scores[kind])


@functools.cache
def _compile(keywords: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?:{keywords})")
