"""Find the sessions that hosts have kept, and the projects in which each was held, and read them."""

import contextlib
import functools
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from trinitas import hosts
from trinitas.errors import InvalidInput
from trinitas.events.event import Event
from trinitas.events.placing import Placer, Trail
from trinitas.exchange import past_sessions
from trinitas.exchange.items import Located
from trinitas.files import compressed, json_values
from trinitas.files.json_fields import object_in, string_in
from trinitas.files.json_values import Problem
from trinitas.git import identity, registry
from trinitas.git.project import Project
from trinitas.hosts.base import Host, PastSession
from trinitas.learning import predecessors

LINES_READ = 200
"""A transcript names its folder within so many lines."""
FIRST_LINES = 20
"""A transcript mostly has its first prompt within so many lines."""
_READ_ERRORS = (OSError, EOFError, compressed.Damaged, InvalidInput)


class Session(NamedTuple):
    """A past session whose folder is known."""

    host: Host
    source: PastSession
    folder: Path
    """Where it began."""
    project: Project | None = None
    """The project that was in that folder then."""
    id: str = ""
    """The session of its first event, if that comes early."""


def find(on_failure: Callable[[str], object]) -> list[Session]:
    """Return every host's sessions that say where they were held. One that is damaged hides no other."""
    sessions = list(_every_session(on_failure))
    by_project: dict[Project, list[predecessors.Transcript]] = {}
    for one in sessions:
        if one.project and not one.project.is_past:
            by_project.setdefault(one.project, []).append((one.source.path, functools.partial(_events, one)))
    changed = [found for found, transcripts in by_project.items() if predecessors.notice(found, transcripts)]
    return [_with_project(one) if one.project in changed else one for one in sessions]


def _every_session(on_failure: Callable[[str], object]) -> Iterator[Session]:
    for host in hosts.with_histories():
        try:
            sources = list(host.past_sessions())
        except _READ_ERRORS as error:
            on_failure(f"{host.name}'s history: {error}")
            continue
        for source in sources:
            if source.problem:
                on_failure(f"{source.path}: {source.problem}")
                continue
            try:
                folder = source.folder or folder_of(host, source)
                session = _with_project(Session(host, source, Path(folder))) if folder else None
            except _READ_ERRORS as error:
                on_failure(f"{source.path}: This file cannot be read: {error}")
                continue
            if session:
                yield session


def has_worked_in(session: Session, wanted: Project) -> bool:
    """Return whether any of a session belongs to a project. It is read only if it could have gone there."""
    if session.project and session.project.name == wanted.name:
        return True
    roots = identity.roots_of(wanted.name) | {wanted.root}
    if not (any(root.is_relative_to(session.folder) for root in roots) or _mentions(session, roots)):
        return False
    return any(found.name == wanted.name for found in projects_of(session))


def projects_of(session: Session) -> Iterator[Project]:
    """Yield the project of each of a session's events."""
    return (found for _, _, found in past_sessions.with_projects(items(session)) if found)


def notes_beside(session: Session) -> Path | None:
    """Return the folder of Claude Code's notes for a session, unless it may hold another project's.

    Claude Code keeps one for each path, whichever project is there.
    """
    notes, found = session.source.path.with_name("memory"), session.project
    if session.host.id != "claude-code":
        return None
    holder = identity.holder_of(found.root) if found else None
    if found is None or holder is None:
        return notes
    if found.name not in (holder.name, holder.given_name):
        return None
    since = holder.roots[registry.as_text(found.root)]
    with contextlib.suppress(OSError):
        if not (since and any(note.stat().st_mtime < since for note in notes.rglob("*.md"))):
            return notes
    return None


def session_ids(session: Session) -> set[str]:
    """Return the ids under which a transcript's events are stored."""
    return {event.session_id for event in _events(session)}


def _events(session: Session) -> Iterator[Event]:
    return (item for _, item in items(session) if isinstance(item, Event))


def _mentions(session: Session, roots: set[Path]) -> bool:
    """Return whether a transcript may name one of some folders, by a whole path or a relative one."""
    path = session.source.path
    if session.source.started:  # such a history may be too large to search
        return False
    if session.source.id or path.suffix not in (".json", ".jsonl"):  # in a database, or compressed
        return True
    names = {json.dumps(root.name, ensure_ascii=False)[1:-1].encode(errors="replace") for root in roots}
    wanted = [separator + name for name in names for separator in (b"/", b"\\")]
    with contextlib.suppress(OSError), path.open("rb") as file:
        return any(one in line for line in file for one in wanted)
    return False


def _with_project(session: Session) -> Session:
    """Find the project in which a session began, with the help of its first event."""
    host, source, folder, *_ = session
    first = Event("", "", "", source.started) if source.started else None
    if host.history_reader and not first:
        reader = host.history_reader(source.id, str(folder))
        with contextlib.suppress(*_READ_ERRORS), contextlib.closing(host.numbered_entries(source)) as entries:
            read = reader.read(itertools.islice(entries, FIRST_LINES))
            first = next((item for _, item in read if isinstance(item, Event)), None)
    placer = Placer(Trail(), str(folder), is_past=True)
    found = placer.project_at(placer.folders.top_of(str(folder)), first)
    id = first.session_id if first else ""
    return session._replace(project=found, id=id if id.isprintable() else "")  # a store takes no other


def items(session: Session) -> Iterator[Located]:
    """Yield a session's turns and activity, and a `Problem` for whatever cannot be read."""
    host, source, folder, *_ = session
    if host.history_reader is None:
        return
    reader = host.history_reader(source.id, str(folder))
    reader.path = source.path
    try:
        for where, item in reader.read(host.numbered_entries(source), f"{source.path}, "):
            # A chat's steps are not the lines of any file.
            yield str(source.path) if host.chat_reader else where, item
    except _READ_ERRORS as error:
        yield from reader.read([], f"{source.path}, ")  # what it had read until then
        yield str(source.path), Problem(f"This file cannot be read: {error}")


def folder_of(host: Host, source: PastSession) -> str | None:
    """Return the first working directory that a transcript names, or None if it is a subagent's."""
    if host.history_reader is None:
        return None
    reader = host.history_reader()
    with contextlib.closing(host.numbered_entries(source)) as entries:
        for _, entry in itertools.islice(entries, LINES_READ):
            with contextlib.suppress(*json_values.RECORD_ERRORS):
                reader.parse(object_in(entry), "")
            folder = reader.folder or string_in(entry, "cwd")
            if folder:
                return folder
    return None
