"""The viewer's JSON API. Each function in `READS` and `WRITES` is served at `/api/<its name>`.

Like a tool, each takes the caller's `Memory` and typed arguments.
"""

from collections.abc import Callable

from trinitas.results.budget import Json
from trinitas.viewer.views.edits import confirm, forget, replace, set_status, undo, update
from trinitas.viewer.views.files import file, files
from trinitas.viewer.views.injections import briefing, injected
from trinitas.viewer.views.lessons import change_lesson, lesson_ids, lesson_list, payoff, preview_lesson
from trinitas.viewer.views.listing import facets, found, overview, periods, revision
from trinitas.viewer.views.memory import cards, forgetting, graph, one, versions
from trinitas.viewer.views.notes import picture
from trinitas.viewer.views.open_work import concerns, reviews, tasks
from trinitas.viewer.views.promotions import promote, unpromote
from trinitas.viewer.views.sessions import session, steps, timeline
from trinitas.viewer.views.sharing import audience
from trinitas.viewer.views.syncing import machines, reopen, settle, sync_conflicts, team_folders

__all__ = ["READS", "WRITES", "found"]


def _by_name(*views: Callable[..., Json]) -> dict[str, Callable[..., Json]]:
    return {view.__name__: view for view in views}


READS = _by_name(
    *(overview, revision, facets, periods, found),
    *(lesson_list, lesson_ids, payoff),
    *(one, cards, versions, forgetting, graph, picture),
    *(timeline, session, steps, files, file),
    *(injected, briefing, concerns, tasks, reviews),
    *(audience, machines, team_folders, sync_conflicts),
)
WRITES = _by_name(
    *(update, set_status, confirm, replace, forget, undo),
    *(preview_lesson, change_lesson, promote, unpromote),
    *(settle, reopen),
)
