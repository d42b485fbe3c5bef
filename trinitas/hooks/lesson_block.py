"""The block that says what the user has asked for: its lines, and which lessons it has in a briefing.

It is worded as a fact about the user. A model takes an order that comes from a hook for an injection.
"""

import re
from collections.abc import Collection, Iterable

from trinitas.hooks import context
from trinitas.memory.lessons import triggers
from trinitas.results import shapes
from trinitas.results.budget import Json, count_tokens
from trinitas.sessions.known_lessons import SEVERAL_SESSIONS, IsWanted, KnownLesson

HEADING = "The user has asked for this before"
_FINISH = "for the end of any work"
BRIEFING_TOKENS = 490
FIRST_EDIT_TOKENS = 100
RECALL_TOKENS = 900
"""These three budgets count only the lessons' lines."""
SHARE_OF_RECALL = 4
LATEST_WITH_A_PLACE = 3
"""So many of the newest lessons that have no moment are in a briefing, however often others were said."""
WORDING_TOKENS = 250
"""A longer lesson is cut, so that it leaves room for others."""
LONGEST_CONDITION = 40
_PLAIN_CONDITION = r"(?:[\w*./{}\[\]@=+#'-]|[,:](?!/)|(?<![.:]) )+"
"""Words, globs and options, with no address, no shell syntax and no second sentence."""


def ranked(lessons: Iterable[KnownLesson]) -> list[KnownLesson]:
    """Return lessons with the most repeated first. One that the user wrote down counts as repeated."""

    def rank(one: KnownLesson) -> tuple[bool, bool, int, str]:
        return one.is_pinned, "stale" not in one.item, one.sessions or SEVERAL_SESSIONS, one.last_said

    return sorted(lessons, key=rank, reverse=True)


def for_briefing(
    lessons: list[KnownLesson], room: int = BRIEFING_TOKENS, needed: Collection[str] = ()
) -> list[KnownLesson]:
    """Return the user's lessons that a session starts with. Those whose ids are `needed` get a place first.

    One that was said once waits for its moment, unless the first edit would have no room for it.
    """
    own = ranked(one for one in lessons if one.is_users)
    closing = [one for one in own if one.trigger.closes_work]
    may_wait = len(that_fit(closing, FIRST_EDIT_TOKENS)) == len(closing)
    always = [one for one in own if one.trigger == triggers.ALWAYS]
    first = [one for one in own if one.is_pinned or one.id in needed]
    first += sorted(always, key=lambda one: one.last_said, reverse=True)[:LATEST_WITH_A_PLACE]
    repeated = [one for one in own if one.sessions >= SEVERAL_SESSIONS]
    return ranked(that_fit([*first, *ranked(repeated + always), *([] if may_wait else closing)], room))


def split_briefing(
    recalled: list[Json],
    known: list[KnownLesson],
    holds_here: IsWanted,
    is_needed: IsWanted = lambda lesson: True,
    room: int = BRIEFING_TOKENS,
    seen: Collection[str] = (),
) -> tuple[list[KnownLesson], set[str], list[Json]]:
    """Return a briefing's lessons, the ids to show with a date, and the memories that are left as data."""
    dated = with_later_notes(recalled, known)
    candidates = [one for one in known if holds_here(one) and is_needed(one)]
    # A resumed session has `seen` some, and the next best must not take their place.
    chosen = [one for one in for_briefing(candidates, room, dated) if one.id not in seen]
    apart = {one.id for one in known if one.is_users or has_a_moment(one) or not holds_here(one)}
    return chosen, dated, context.apart_from(recalled, apart, [*seen, *(one.id for one in chosen)])


def with_later_notes(recalled: list[Json], known: list[KnownLesson]) -> set[str]:
    """Return the ids of the notes that a later one may correct, and of those later ones.

    A lesson with evidence is left out, since learning replaces it when the user changes their mind.
    """
    learnt = {one.id for one in known if one.sessions}
    earlier = [item for item in recalled if context.later_than(item) and item["id"] not in learnt]
    return {id for item in earlier for id in (item["id"], *context.later_than(item))}


def has_a_moment(lesson: KnownLesson) -> bool:
    """Return whether a rule can wait for something to happen."""
    return lesson.trigger != triggers.ALWAYS and not lesson.is_pinned


def for_recall(lessons: list[KnownLesson], budget: int) -> list[KnownLesson]:
    """Return the user's lessons for an agent that may have no hooks, and so hears none at its moment."""
    room = min(RECALL_TOKENS, budget // SHARE_OF_RECALL)
    return ranked(
        that_fit(for_briefing(lessons, room) + ranked(one for one in lessons if one.is_users), room)
    )


def that_fit(lessons: Iterable[KnownLesson], room: int) -> list[KnownLesson]:
    """Return the first lessons whose lines fit so many tokens. Of two with one wording, one is enough."""
    fitted: dict[str, KnownLesson] = {}
    for lesson in lessons:
        said = line(lesson)
        has_heading = bool(_heading(lesson)) and _heading(lesson) in map(_heading, fitted.values())
        cost = count_tokens(f"- {line(lesson, has_heading=has_heading or lesson.when == 'finish')}")
        if said not in fitted and cost <= room:
            fitted[said] = lesson
            room -= cost
    return list(fitted.values())


def text(lessons: list[KnownLesson], dated: Collection[str] = ()) -> str:
    """Return the block for some of the user's lessons. Those whose ids are in `dated` show their day."""
    if not lessons:
        return ""
    headings = list(map(_heading, lessons))
    groups: dict[str, list[str]] = {"": []}
    for one, heading in zip(lessons, headings, strict=True):
        has_heading = heading == _FINISH or (bool(heading) and headings.count(heading) > 1)
        day = f"({context.day_of(one.last_said)}) " if one.id in dated else ""
        groups.setdefault(heading if has_heading else "", []).append(
            f"- {day}{line(one, has_heading=has_heading)}"
        )
    lines: list[str] = []
    for heading in sorted(filter(groups.get, groups), key=lambda heading: heading == _FINISH):
        opening = f"And {heading}" if lines else f"{HEADING}, {heading}".removesuffix(", ")
        lines += [f"{opening}:", *groups[heading]]
    return context.block(lines)


def _heading(lesson: KnownLesson) -> str:
    """Return the heading that a lesson can share with others, or nothing."""
    if lesson.when == "finish":
        return _FINISH
    return context.escaped(_condition(lesson)) if lesson.trigger.kind == "file" else ""


def line(lesson: KnownLesson, *, has_heading: bool = False) -> str:
    """Return a lesson on one line, with where it holds unless its wording or a heading says so."""
    wording, title = lesson.wording, lesson.item.get("title")
    if title and "by" not in lesson.item and title.rstrip("…") not in wording:  # an agent's is unchecked
        wording = f"{title}: {wording}"
    said = " ".join(wording.split())
    if (tokens := count_tokens(said)) > WORDING_TOKENS:
        start = shapes.one_line(said, len(said) * WORDING_TOKENS // tokens)
        said = f"{start} (memory_get {lesson.id} has the rest)"
    moment = "before finishing" if lesson.when == "finish" else _condition(lesson)
    folder = f"in {lesson.part}" if lesson.part and lesson.part not in wording else ""
    where = ", ".join(filter(None, ["" if has_heading else moment, folder]))
    return context.escaped(context.doubts(lesson.item) + said + (f" ({where})" if where else ""))


def _condition(lesson: KnownLesson) -> str:
    kind, value = lesson.trigger
    # An agent may have written the trigger, and nobody has held it against the user's words.
    if not re.fullmatch(_PLAIN_CONDITION, value):
        return ""
    short = shapes.one_line(value, LONGEST_CONDITION)
    if kind == "file":
        return "" if value in lesson.wording else f"for {short}"
    if lesson.trigger.matches_prompt(triggers.terms_of(lesson.wording)):
        return ""
    return f"when running {short}" if kind == "command" else f"about {short}"
