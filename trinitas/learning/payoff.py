"""Whether lessons pay: how often they were told, how often the user still had to say them, and the cost."""

from collections import Counter
from datetime import datetime, timedelta

import msgspec

from trinitas.memory.scope import DEFAULT
from trinitas.memory.scoped_store import ScopedStore
from trinitas.results import bylines
from trinitas.results.budget import Json
from trinitas.sessions import injection_log
from trinitas.store import namespaces

_PROMPT_EVENTS = ("UserPromptSubmit", "userPromptTransformed", "BeforeAgent")
_SAME_PROMPT = timedelta(seconds=3)
"""A host may date a prompt just after its hook has run. That prompt is no repeat of what the hook told."""


class Told(msgspec.Struct):
    """A lesson, the number of sessions that were told it, and of those in which the user then said it."""

    id: str
    content: str
    sessions: int
    said_again: int


class Payoff(msgspec.Struct):
    """One project's figures. `trinitas report --json` prints these fields."""

    ns: str
    lessons: int
    learnt: int
    """How many of them quote the user."""
    unread_messages: int
    """A repeat among these is not yet counted."""
    learning_calls: int
    learning_tokens: int
    since: datetime | None
    """The time of the oldest log. The fields below count from then, and those above over all time."""
    sessions: int
    tellings: int
    """Each lesson counts once in a session, even if it has since been erased."""
    said_again: int
    telling_tokens: int
    told: list[Told]
    """The most told first."""


def of(store: ScopedStore, lessons: list[Json], learning: Json) -> Payoff:
    """Return the figures of the caller's project, from this machine's logs and what the project's store says.

    `lessons` are the items of the tool `command_lessons`, and `learning` is the result of `command_learning`.
    """
    ns = store.scope.ns
    with store.read() as tx:  # logs stay under the names that they had before a merge
        names = {ns, *namespaces.assigned_to(tx, ns)}
    logs = injection_log.newest_logs(store.settings)
    entries = [entry for log in logs for entry in log if (entry.ns or DEFAULT) in names]
    first_told: dict[tuple[str, str | None], datetime] = {}
    for entry in entries:
        time = datetime.fromisoformat(entry.time) + _SAME_PROMPT * (entry.event in _PROMPT_EVENTS)
        for id, why in entry.reasons:
            if why.startswith(injection_log.LESSON):
                first_told[id, entry.session_id] = min(time, first_told.get((id, entry.session_id), time))
    sessions_by_id = Counter(id for id, _ in first_told)
    told = []
    for lesson in (one for one in lessons if one["id"] in sessions_by_id):
        id = lesson["id"]
        said = [(one["session_id"], datetime.fromisoformat(one["time"])) for one in lesson["quotations"]]
        repeated_in = {session for session, time in said if time > first_told.get((id, session), time)}
        told.append(Told(id, lesson["content"], sessions_by_id[id], len(repeated_in)))
    current = [one for one in lessons if not one["removed"]]
    return Payoff(
        **learning,
        lessons=len(current),
        learnt=sum(one["sessions"] > 0 and bylines.TEAMMATE not in (one["by"] or "") for one in current),
        since=min((datetime.fromisoformat(entry.time) for entry in entries), default=None),
        sessions=len({entry.session_id for entry in entries}),
        tellings=len(first_told),
        said_again=sum(one.said_again for one in told),
        telling_tokens=sum(entry.lesson_tokens for entry in entries),
        told=sorted(told, key=lambda one: (one.sessions, one.said_again), reverse=True),
    )
