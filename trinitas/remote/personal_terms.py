"""Tell whether a text repeats something personal: what a session heard elsewhere, or a memory of one's own.

A repeat is as in `privacy/screening.py`. A word that the project has committed is no secret from its team.
"""

import functools
from collections.abc import Sequence

from trinitas.events.event import Event
from trinitas.git import runner
from trinitas.git.project import Project
from trinitas.memory import Memory
from trinitas.memory.scope import GLOBAL
from trinitas.privacy import screening
from trinitas.privacy.hidden_terms import LONGEST_OPEN_TEXT, HiddenTerms, SavedTerms
from trinitas.privacy.opt_out import OptOuts
from trinitas.settings import Settings
from trinitas.store import memories
from trinitas.store.filters import Filter
from trinitas.text import distinctive

MOST_FROM_GLOBAL = 200
MOST_LOOK_UPS = 8
"""Of words in a repository, for one event."""


def of_session(settings: Settings, session_id: str, url: str) -> SavedTerms:
    """Return the terms that hooks have saved of what a session must not tell a server."""
    return SavedTerms(OptOuts(settings), f"{session_id} {url}", lambda names: set())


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
        return len(looked_up) <= MOST_LOOK_UPS and _is_committed(term, project)

    quoted = remembered.intersection(distinctive.pieces(text)) if remembered else set()
    heard.hide(term for term in quoted if not is_projects(term))
    return bool(screening.check_for_repeats(event, heard, is_projects))


def _is_committed(word: str, project: Project | None) -> bool:
    if not (project and project.has_git):
        return False
    search = ("grep", "--quiet", "--ignore-case", "--word-regexp", "--fixed-strings", "-I", "-e", word)
    try:
        runner.run(project.root, *search, "HEAD", timeout=runner.QUICK_SECONDS)
    except runner.GitFailed:  # also if it finds none
        return False
    return True
