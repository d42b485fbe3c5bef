"""Whether lessons pay: how often they were told, how often the user still had to say them, and the cost."""

from collections import Counter
from datetime import datetime, timedelta

import msgspec

from trinitas import hosts
from trinitas.hosts.hook_protocol import PROMPT_ACTIONS
from trinitas.memory.scope import DEFAULT
from trinitas.memory.scoped_store import ScopedStore
from trinitas.results import bylines
from trinitas.results.budget import Json
from trinitas.sessions import injection_log
from trinitas.sessions.injection_log import Injection
from trinitas.store import namespaces

_PROMPT_EVENTS = {
    event
    for host in hosts.every()
    for event, action in host.hook_protocol.actions.items()
    if action in PROMPT_ACTIONS
}
_SAME_PROMPT = timedelta(seconds=3)
"""A host may date a prompt just after its hook has run. That prompt is no repeat of what the hook told."""


class Told(msgspec.Struct):
    """A lesson, the number of sessions that were told it, and of those in which the user then said it."""

    id: str
    content: str
    sessions: int
    said_again: int


class Session(msgspec.Struct):
    """When hooks first spoke in a session, and its part of the totals."""

    time: datetime
    tellings: int = 0
    said_again: int = 0
    telling_tokens: int = 0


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
    by_session: list[Session]
    """The oldest first."""


def logged(store: ScopedStore, ns: str | None) -> list[Injection]:
    """Return what this machine's hooks have told in a namespace, or with None, in all that are in sight."""
    entries = [entry for log in injection_log.newest_logs(store.settings) for entry in log]
    if ns is None:
        return [entry for entry in entries if store.scope.sees(entry.ns or DEFAULT)]
    with store.read() as tx:  # logs stay under the names that they had before a merge
        names = {ns, *namespaces.assigned_to(tx, ns)}
    return [entry for entry in entries if (entry.ns or DEFAULT) in names]


def of(lessons: list[Json], learning: Json, entries: list[Injection]) -> Payoff:
    """Return a project's figures.

    `lessons` are as `descriptions.of` gives them, `learning` is from `costs.of_learning`, and `entries` from
    `logged`.
    """
    told, sessions = tally(lessons, entries)
    current = [one for one in lessons if not one["removed"]]
    return Payoff(
        **learning,
        lessons=len(current),
        learnt=sum(one["sessions"] > 0 and bylines.TEAMMATE not in (one["by"] or "") for one in current),
        since=sessions[0].time if sessions else None,
        sessions=len(sessions),
        tellings=sum(one.tellings for one in sessions),
        said_again=sum(one.said_again for one in sessions),
        telling_tokens=sum(one.telling_tokens for one in sessions),
        told=told,
        by_session=sessions,
    )


def tally(lessons: list[Json], entries: list[Injection]) -> tuple[list[Told], list[Session]]:
    """Count the tellings and the repeats, by lesson and by session."""
    sessions: dict[str, Session] = {}
    first_told: dict[tuple[str, str], datetime] = {}
    for entry in entries:
        time = datetime.fromisoformat(entry.time)
        session = sessions.setdefault(entry.session_id, Session(time))
        session.time = min(session.time, time)
        session.telling_tokens += entry.lesson_tokens
        time += _SAME_PROMPT * (entry.event in _PROMPT_EVENTS)
        for id, why in entry.reasons:
            if why.startswith(injection_log.LESSON):
                session.tellings += (id, entry.session_id) not in first_told
                first_told[id, entry.session_id] = min(time, first_told.get((id, entry.session_id), time))
    sessions_by_id = Counter(id for id, _ in first_told)
    told = []
    for lesson in (one for one in lessons if one["id"] in sessions_by_id):
        id = lesson["id"]
        said = [(one["session_id"], datetime.fromisoformat(one["time"])) for one in lesson["quotations"]]
        repeated_in = {session for session, time in said if time > first_told.get((id, session), time)}
        for session_id in repeated_in:
            sessions[session_id].said_again += 1
        told.append(Told(id, lesson["content"], sessions_by_id[id], len(repeated_in)))
    told.sort(key=lambda one: (one.sessions, one.said_again), reverse=True)
    return told, sorted(sessions.values(), key=lambda one: one.time)
