"""Which eyes a piece of work needs. Its kind gives the usual ones, and its words call in the specialists."""

import functools
import math
import re
from typing import Literal

import msgspec

from trinitas.reasoning.checklists import KINDS, PERSPECTIVES, Kind

Depth = Literal["quick", "standard", "thorough"]

COUNTS = {"quick": 2, "standard": 3, "thorough": 5}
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
    _, focus, *checklist = PERSPECTIVES.get(name, ("", ""))
    return Perspective(name, focus, checklist)


def propose(task: str, content: str = "", kind: Kind | None = None, depth: Depth = "standard") -> Strategy:
    """A word of the task counts for more than any number in the content."""
    task, content = task[:READ_CHARACTERS].lower(), content[:READ_CHARACTERS].lower()

    def evidence(cues: str) -> float:
        in_task, in_content = (len(set(_compiled(cues).findall(text))) for text in (task, content))
        return 2 * in_task + 1.9 * math.tanh(in_content / 3)

    kind = (
        kind
        or _kind_of(task)
        or max(KINDS, key=lambda one: evidence(KINDS[one][0]) + 0.1 * _is_default(one, content))
    )
    usual, specialists = (names.split() for names in KINDS[kind][1:])
    # The first of the usual ones is always asked.
    standing = {name: 1.2 - 0.2 * place if place else 99.0 for place, name in enumerate(usual)}
    ranked = sorted(
        [*usual, *specialists], key=lambda name: -standing.get(name, 0) - evidence(PERSPECTIVES[name][0])
    )
    return Strategy([known(name) for name in ranked[: COUNTS[depth]]], task_type=kind)


def _kind_of(task: str) -> Kind | None:
    """A text or a design about a subject is still a text or a design: "a blog post on SQL migrations"."""
    form = re.split(r"\b(?:about|on|for|of|explaining|describing|announcing)\b", task)[0]
    kinds: tuple[Kind, ...] = ("writing", "design")
    found = [kind for kind in KINDS if _compiled(KINDS[kind][0]).search(form)]
    return next((kind for kind in kinds if found == [kind] or (kind in found and "code" not in found)), None)


def _is_default(kind: Kind, content: str) -> bool:
    is_prose = bool(content) and sum(map(content.count, "{}=;()_")) < len(content) / 100
    return kind == ("writing" if is_prose else "code")


@functools.cache
def _compiled(cues: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?:{cues})")
