"""Give each event of some transcripts its project, as they are read."""

from collections.abc import Iterable, Iterator

from trinitas.events import placing
from trinitas.events.event import Event
from trinitas.events.placing import Placer, Trail
from trinitas.events.report import LeftOut
from trinitas.exchange.items import Item, Located
from trinitas.git.project import Project


def with_projects(items: Iterable[Located]) -> Iterator[tuple[str, Item, Project | None]]:
    """Yield items with their locations and projects. Only an event that names its folder has a project."""
    session: list[tuple[str, Event]] = []
    for where, item in items:
        event = item if isinstance(item, Event) and item.folder and not item.ns else None
        if session and not (event and event.session_id == session[0][1].session_id):
            yield from _placed(session)
            session = []
        if event:
            session.append((where, event))
        else:
            yield where, item, None
    yield from _placed(session)


def _placed(session: list[tuple[str, Event]]) -> Iterator[tuple[str, Item, Project | None]]:
    if not session:
        return
    events = [event for _, event in session]
    placer = Placer(Trail(), str(events[0].folder), is_past=True)
    projects = {id(event): project for event, project in placer.place(events)}
    for where, event in session:
        if id(event) in projects:
            yield where, event, projects[id(event)]
        else:
            yield where, LeftOut(placing.MIXED_SUMMARIES), None
