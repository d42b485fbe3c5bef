"""Decide which of a joined project's events may go to its team's server. The others stay on this machine.

An agent brings along what it has heard elsewhere. To a team, everything is *outside* that belongs to none of
its projects: talk and work in other folders, the user's own files, and memories from this machine.

| What the session has had | What stays on this machine |
|---|---|
| An exchange that names one of the user's own files | Its prompt and prose, and the commands that name it |
| Any exchange outside | From then on: summaries, repeats, and the prose of exchanges with no work in them |
| A memory from this machine, such as a preference | Repeats |

`remote/personal_terms.py` tells what is a repeat.
"""

import contextlib
import functools
from collections.abc import Iterable
from pathlib import Path

import msgspec

from trinitas.errors import StoreError
from trinitas.events import places
from trinitas.events.event import Event, exchanges
from trinitas.events.placing import Placed, Placer
from trinitas.git.project import Project
from trinitas.hooks.backends import Backends
from trinitas.hooks.state import SessionState
from trinitas.privacy.hidden_terms import is_prose, terms_of, terms_of_outputs
from trinitas.records import COMPACTION
from trinitas.remote import personal_terms


class Progress(msgspec.Struct):
    """What one hook must tell the next."""

    has_been_outside: bool = False
    names_own_file: bool = False
    """Whether the present exchange names one of the user's own files."""
    has_work: bool = False
    """Whether the present exchange has done work in the team's projects."""


class Audience:
    """One team's server, and what it must not hear of one session. Give it every event, in order."""

    def __init__(
        self, url: str, session_id: str, state: SessionState, backends: Backends, placer: Placer
    ) -> None:
        self._state, self._backends, self._placer, self._url = state, backends, placer, url
        self._server_of = functools.cache(backends.server_of)
        self._terms_of_memories = functools.cache(self._read_memories)
        saved_as = f"past {session_id}" if placer.is_past else session_id  # that is read from its start
        self._terms = personal_terms.of_session(backends.settings, saved_as, url)
        self._progress = Progress(*(flag == "1" for flag in self._terms.progress))
        if not self._terms.progress:  # it may have been outside before the joining
            former = personal_terms.former_progress(backends.settings, session_id, url)
            was_outside = not placer.is_past and any(flags.startswith("1") for flags in former)
            if was_outside or not all(map(self._is_teams, state.trail.tops)):
                self._progress.has_been_outside = self._terms.are_lost = True

    def overhear(self, event: Event) -> None:
        """Take in the calls that came with an event and are never stored, such as a read of a file."""
        if event.unstored and self._has_own_file(places.of(event).all):
            self._progress.has_been_outside = self._progress.names_own_file = True
            self._terms.hide(terms_of_outputs(event))

    def kept_from(self, placed: list[Placed]) -> set[str]:
        """Return the sources of those of the team's events that must stay on this machine."""
        kept: set[str] = set()
        placed = [one for one in placed if not one[0].is_withdrawal]
        for part in exchanges([event for event, _ in placed]):
            exchange = placed[part]
            first, project = exchange[0]
            if first.role == "user":
                self._progress.names_own_file = self._progress.has_work = False
            open_prompt = self._state.trail.open_prompt
            if open_prompt and open_prompt[0] == first.source and not self._server_of(project):
                exchange = exchange[1:]  # it waits for `keeps_open_prompt`
            kept.update(self._read_exchange(exchange))
        return kept

    def keeps_open_prompt(self, prompt: Event, project: Project | None) -> bool:
        """Take in an earlier prompt whose project is now known. Return whether it must stay where it is."""
        return bool(self._read_exchange([(prompt, project)]))

    def save(self) -> None:
        with contextlib.suppress(OSError):  # the events may still find room
            self._terms.save("".join(str(int(flag)) for flag in msgspec.structs.astuple(self._progress)))

    def would_hear_of_outside(self, query: str, folder: str, *, is_prompt: bool) -> bool:
        """Return whether a prompt or an error names one of the user's own files, or an error is a repeat."""
        is_repeat = not is_prompt and (self._terms.are_lost or self._terms.are_repeated_in(query))
        return is_repeat or self._has_own_file(places.named_in(query, folder))

    def _has_own_file(self, paths: Iterable[str]) -> bool:
        """Return whether any path leads to the user's own files: at home or on a drive, outside the team."""
        return any(map(self._is_own_file, paths))

    def _read_exchange(self, exchange: list[Placed]) -> list[str]:
        progress = self._progress
        progress.names_own_file |= any(self._has_own_file(event.places or ()) for event, _ in exchange[-1:])
        inside: list[Placed] = []
        kept = []
        for event, project in exchange:
            is_teams = self._server_of(project) == self._url
            is_talk = event.role or is_prose(event)
            is_personal = progress.names_own_file if is_talk else self._has_own_file(places.of(event).own)
            if is_teams and not is_personal:
                inside.append((event, project))
                progress.has_work |= not is_talk and event.type != COMPACTION
            else:
                progress.has_been_outside = True
                self._terms.hide(terms_of(event))
                kept += [event.source] if is_teams else []
        for event, project in inside:
            if event.role == "user":
                self._terms.add_turn(event)
            elif self._may_tell_of_outside(event, project):
                kept.append(event.source)
            else:
                self._terms.add_open(event.content)
        return kept

    def _may_tell_of_outside(self, event: Event, project: Project | None) -> bool:
        progress = self._progress
        is_free_text = event.type == COMPACTION or (is_prose(event) and not progress.has_work)
        if progress.has_been_outside and is_free_text:
            return True
        try:
            remembered = self._terms_of_memories(project)
        except StoreError:
            return is_prose(event) or event.type == COMPACTION
        return personal_terms.are_repeated_in(event, self._terms, remembered, project)

    def _read_memories(self, project: Project | None) -> set[str]:
        return self._backends.here(project).personal_terms([*self._state.ever_seen, *self._state.seen])

    def _is_own_file(self, name: str) -> bool:
        path = personal_terms.in_own_folders(name)
        if path is None:
            return False
        work_folders = self._placer.folders
        first = work_folders.top_of(work_folders.first_folder)
        top = work_folders.other_top(str(path), first) or work_folders.other_top(str(path.parent), first)
        if path.is_relative_to(top or first) and self._is_teams(top or first):
            return False
        holders = {above for one in [first, *self._state.trail.visited] for above in Path(one).parents}
        if self._placer.is_past:  # its folder may be gone by now
            return path not in holders
        return personal_terms.is_a_place(path, {*holders, Path(first)})

    def _is_teams(self, top: str) -> bool:
        return self._server_of(self._placer.project_at(top)) == self._url
