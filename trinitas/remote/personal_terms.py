"""Tell whether a text repeats something personal: what a session heard elsewhere, or a memory of one's own.

A repeat is as in `privacy/screening.py`. A word that the project has committed is no secret from its team.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from trinitas.events import places
from trinitas.events.event import Event
from trinitas.git import folders, runner
from trinitas.git.project import Project
from trinitas.memory import Memory, transcripts
from trinitas.memory.scope import GLOBAL
from trinitas.privacy import screening
from trinitas.privacy.hidden_terms import (
    LONGEST_OPEN_TEXT,
    HiddenTerms,
    SavedTerms,
    is_typed,
    terms_of,
    terms_of_outputs,
)
from trinitas.privacy.opt_out import OptOuts
from trinitas.remote import memberships
from trinitas.settings import Settings
from trinitas.store import memories
from trinitas.store.filters import Filter
from trinitas.text import distinctive

MOST_FROM_GLOBAL = 200
MOST_LOOK_UPS = 8
"""How many words of one event are searched for in the repository."""
_DRIVES = (Path("/Volumes"), Path("/media"), Path("/mnt"))
_FOLDERS_OF_PROGRAMS = {"AppData", "Applications", "node_modules", "site-packages", "bin", "sdk", "pkg"}


def in_own_folders(name: str) -> Path | None:
    """Return a real path, if it leads to where people keep their own files: at home or on a drive."""
    path, home = folders.real(name), folders.home()
    root = next((one for one in (home, *_DRIVES) if one and path and path.is_relative_to(one)), None)
    parts = path.relative_to(root).parts if path and root else ()
    is_own = parts and not (parts[0].startswith(".") or _FOLDERS_OF_PROGRAMS.intersection(parts))
    return path if is_own else None


def is_a_place(path: Path, holders: set[Path]) -> bool:
    """Return False for one of the folders that hold the project, and for a word that only has a slash."""
    with contextlib.suppress(OSError):
        return path not in holders and (path if path.parent in holders else path.parent).exists()
    return False


def of_session(settings: Settings, session_id: str, url: str) -> SavedTerms:
    """Return the terms that hooks have saved of what a session must not tell a server."""
    return SavedTerms(OptOuts(settings), f"{session_id} {url}", lambda names: set())


def former_progress(settings: Settings, session_id: str, url: str) -> list[str]:
    """Return the `progress` that hooks saved of a session while a server's projects used other addresses."""
    former = {
        old for one in memberships.every(settings).values() if one.url == url for old in one.former_urls
    }
    return [progress for old in former if (progress := of_session(settings, session_id, old).progress)]


def until_now(
    settings: Settings, session_id: str, url: str, root: Path, is_teams: Callable[[Path], bool]
) -> HiddenTerms:
    """Return the terms `of_session`, with those that only its transcript has so far.

    An agent calls a tool in the middle of an exchange, which most hosts' hooks read only when it has ended.
    `root` is the session's project, and `is_teams` tells whether a path outside it is the team's too.
    """

    @functools.cache
    def is_own_file(name: str) -> bool:
        path = in_own_folders(name)
        if path is None or path.is_relative_to(root):
            return False
        return is_a_place(path, {root, *root.parents}) and not is_teams(path)

    saved = of_session(settings, session_id, url)
    terms = HiddenTerms() if saved.are_lost else saved
    transcript = transcripts.noted(settings, session_id)
    open_prompt = None
    for event in (transcript and transcript.events(None)) or ():
        if is_typed(event):
            folder = folders.real(event.folder or str(root))
            open_prompt = event if folder and folder.is_relative_to(root) else None
        for section in (section for call in event.unstored for section in call.private):
            terms.hide_private(section)
        where = places.of(event)
        if any(map(is_own_file, where.all)):
            open_prompt = None
            terms.hide(terms_of_outputs(event))
            terms.hide(terms_of(event) if any(map(is_own_file, where.own)) else ())
    if open_prompt:
        terms.add_turn(open_prompt)
    return terms


def of_memories(memory: Memory, ids: Sequence[str] = ()) -> set[str]:
    """Return the terms of the latest memories in `global`, and of some more unless they are the project's."""
    own, found = memory.ns, set[str]()
    with memory.store.read() as tx:
        records = memories.newest(tx, Filter(namespaces=(GLOBAL,)), MOST_FROM_GLOBAL)
        records += memories.newest(tx, Filter.in_any_state(ids=ids)) if ids else []
    for text in (record.content[:LONGEST_OPEN_TEXT] for record in records if record.ns != own):
        found |= distinctive.terms(text, shortest=3, phrase=3) or distinctive.terms_of_secret(text)
    return found


def are_repeated_in(event: Event, heard: HiddenTerms, remembered: set[str], project: Project | None) -> bool:
    """Return whether an event has a term of either kind. It adds the `remembered` ones to `heard`."""
    text, looked_up = "\n".join([event.content, *event.refs]), set[str]()

    @functools.cache
    def is_projects(term: str) -> bool:
        if term not in text.casefold():  # it is a phrase
            return False
        looked_up.add(term)
        return len(looked_up) <= MOST_LOOK_UPS and _is_committed(term, text, project)

    quoted = remembered.intersection(distinctive.pieces(text)) if remembered else set()
    heard.hide(term for term in quoted if not is_projects(term))
    return bool(screening.check_for_repeats(event, heard, is_projects))


def _is_committed(term: str, text: str, project: Project | None) -> bool:
    """Return whether a project has a term, or the word of a text that it is part of."""
    if not (project and project.has_git):
        return False
    search = ("grep", "--quiet", "--ignore-case", "--word-regexp", "--fixed-strings", "-I")
    words = ("-e", term, "-e", distinctive.as_written(term, text))
    try:
        runner.run(project.root, *search, *words, "HEAD", timeout=runner.QUICK_SECONDS)
    except runner.GitFailed:  # also if it finds none
        return False
    return True
