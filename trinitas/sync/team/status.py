"""How a project's sync with its team's folder stands. It is found by a trial export, which writes nothing."""

import contextlib
import os
from datetime import datetime
from typing import Literal

import msgspec

from trinitas.errors import InvalidInput
from trinitas.git import project
from trinitas.git.project import Project
from trinitas.memory.scope import GLOBAL
from trinitas.memory.scoped_store import TEAM_FOLDER, ScopedStore
from trinitas.records import Record
from trinitas.results.budget import Json
from trinitas.store import sources, variants
from trinitas.sync.team.checkout import Checkout
from trinitas.sync.team.files import TeamFolder
from trinitas.sync.team.sync_export import REASONS, SHARED_TYPES, SyncExport
from trinitas.sync.team.sync_import import source_of

MOST_FORGOTTEN = 20

Reach = Literal["off", "stays", "waits", "shared", "shared_earlier", "forgotten"]


class Forgotten(msgspec.Struct):
    """One of the user's own memories that was forgotten in the files. `by` made that commit."""

    record: Record
    by: str | None
    holds: bool
    """Whether the checkout still shows it, as it does a rule."""


class Status(msgspec.Struct):
    """One checkout's folder."""

    path: str
    branch: str | None
    read_at: datetime | None
    has_news: bool
    """Whether it has changed since it was read."""
    memories: int = 0
    to_add: int = 0
    to_update: int = 0
    to_remove: int = 0
    """What the next export would do."""
    left_out: list[str] = []
    problems: list[str] = []
    forgotten: list[Forgotten] = []


def checkouts(store: ScopedStore) -> dict[str, Project]:
    """Return the checkout that counts for each namespace whose project has a team's folder."""
    here = store.scope.project
    with store.as_stored().read() as tx:
        roots = variants.roots(tx, None)
    found = {ns: project.around(os.fsdecode(root)) for ns, root in roots.items()}
    if here and here.git_folder and store.scope.ns == store.scope.home != GLOBAL:
        found[store.scope.ns] = here
    return {ns: one for ns, one in found.items() if one and (one.root / TEAM_FOLDER).is_dir()}


def of_project(store: ScopedStore, ns: str, place: Project) -> Status:
    """Return how one of the `checkouts` stands."""
    checkout = Checkout(place)
    with store.read() as tx:
        read_at = variants.read_at(tx, checkout.root)
        hidden = {key for key, shown in variants.shown(tx, checkout.root).items() if shown is None}
        has_news = variants.checkouts(tx, ns).get(checkout.root) != checkout.state
    status = Status(str(place.root / TEAM_FOLDER), place.branch, read_at, has_news)
    try:
        trial = _trial(store, ns, place)
    except InvalidInput as error:
        status.problems = [str(error)]
        return status
    outcome = trial.run(SHARED_TYPES)
    status.memories, status.problems = trial.in_files, [*trial.refused, *outcome.failures]
    status.to_add, status.to_update, status.to_remove = outcome.added, outcome.updated, outcome.removed
    left_out = {reason: count for reason, count in outcome.left_out.items() if reason != "forgotten"}
    status.left_out = [f"{count:,} {REASONS[reason]}" for reason, count in left_out.items()]
    forgotten = sorted(trial.forgotten, key=lambda one: (one.is_rule, one.created_at), reverse=True)
    status.forgotten = [
        Forgotten(one, checkout.last_to_change(one.id), one.key not in hidden)
        for one in forgotten[:MOST_FORGOTTEN]
    ]
    return status


def of_memory(store: ScopedStore, record: Record) -> Reach:
    """Return whether the team's folder has a memory, had it, or gets it from a plain `sync-export`."""
    with store.read() as tx:
        if variants.in_files(tx, [record.id]):
            return "shared"
        was_shared = source_of(record.id) in sources.of_memory(tx, record.key)
    if place := checkouts(store).get(record.ns):
        trial = _trial(store, record.ns, place)
        if trial.run_for(record.id, SHARED_TYPES).added:
            return "waits"
        if trial.forgotten:
            return "forgotten"
        if record.id in trial.listing:  # another of the user's machines has written it, and it is unread
            return "shared"
    return "shared_earlier" if was_shared else "stays" if place else "off"


def mark_forgotten(store: ScopedStore, lessons: list[Json]) -> None:
    """Mark the described lessons that were forgotten in their team's folder. No export writes them again."""
    for ns, place in checkouts(store).items():
        with contextlib.suppress(InvalidInput):  # a folder that is a link is never read
            folder = TeamFolder(place.root)
            listing = folder.listing()
            for lesson in (one for one in lessons if one["ns"] == ns):
                if any(folder.says_forgotten(lesson["id"], name) for name in listing.get(lesson["id"], ())):
                    lesson |= {"shared": False, "forgotten_by_team": True}


def _trial(store: ScopedStore, ns: str, place: Project) -> SyncExport:
    there = store.scoped(home=ns, project=place)
    return SyncExport(there, TeamFolder(place.root), Checkout(place), is_trial=True)
