"""Tell each lesson at its moment. `docs/lessons.md` has the table of them.

The user's own go in a block of their own. Any other rule comes at the same moment, but as data.
"""

import contextlib
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from trinitas.hooks import context, lesson_block
from trinitas.hooks.backends import Backend
from trinitas.hooks.context import Injected
from trinitas.hooks.state import SessionState
from trinitas.hosts.base import Host
from trinitas.memory.lessons import triggers
from trinitas.memory.lessons.triggers import Trigger
from trinitas.records import RULE_TYPES
from trinitas.results.budget import Json, count_tokens
from trinitas.sessions.injection_log import LESSON
from trinitas.sessions.known_lessons import SEVERAL_SESSIONS, IsWanted, KnownLesson
from trinitas.sessions.reminding import BY_WORDS

SUBAGENT_TOKENS = 250
MOMENT_TOKENS = 200
SESSION_TOKENS = 900
"""Past this, a pattern such as `*.py` that has brought lessons brings no more that were said only once."""
DATA_CHARACTERS = 1100
MOST_RETOLD_AT_AN_EDIT = 1
MOST_GUESSES = 2
"""A session gets so many lessons only because their words are in a prompt or a path."""
LEAST_SHARE_IN_A_PROMPT = 0.4
CHARACTERS_GUESSED_FROM = 600
"""Only a prompt's start is used to guess. The rest is mostly pasted, and has the words of anything."""

_HANDING_OVER = Trigger("command", "git commit, git push, gh pr create, glab mr create")
_IN_ANY_PATH = "app code file index lib main mod package src util"


class LessonTeller:
    """Chooses the lessons of one project for one event. It notes in `state` which the agent has."""

    def __init__(self, host: Host, backend: Backend, state: SessionState, root: Path, cwd: Path) -> None:
        self._host, self._backend, self._state, self._root = host, backend, state, root
        self._here: list[str] = []
        """The folders that hold the agent's working folder, with that one."""
        with contextlib.suppress(ValueError, OSError):  # it is outside the project
            self._here = _folders_of(f"{cwd.resolve().relative_to(root.resolve()).as_posix()}/file")

    def start_anew(self) -> None:
        """Have each moment come again, for an agent that has lost what it was told."""
        self._state.places, self._state.to_retell, self._state.guesses = [], [], 0
        self._state.lesson_tokens = 0

    def at_start(self, recalled: list[Json], *, is_subagent: bool = False) -> tuple[Injected, list[Json]]:
        """Return the lessons of a briefing, and those of its `recalled` memories that are left as data."""

        def is_needed(one: KnownLesson) -> bool:
            # Most subagents only read, and one that edits hears the others then.
            return not ((is_subagent and one.trigger.closes_work) or self._is_in_instructions(one))

        room = SUBAGENT_TOKENS if is_subagent else lesson_block.BRIEFING_TOKENS
        chosen, dated, data = lesson_block.split_briefing(
            recalled, self._find(lambda one: True), self._holds_here, is_needed, room, self._state.seen
        )
        broken = [one for one in chosen if one.sessions >= SEVERAL_SESSIONS]
        self._state.to_retell += [one.id for one in broken if one.trigger.kind in ("file", "command")]
        self._state.to_retell += [one.id for one in broken if one.when == "finish"][:MOST_RETOLD_AT_AN_EDIT]
        return self._said(chosen, {one.id: "briefing" for one in chosen}, dated), data

    def at_prompt(self, prompt: str, recalled: list[Json]) -> tuple[Injected, list[Json]]:
        """Return the lessons that a prompt bears on, and those `recalled` for it that are left as data."""
        terms, found = triggers.terms_of(prompt), {item["id"]: item["why"] for item in recalled}
        first_terms = triggers.terms_of(prompt[:CHARACTERS_GUESSED_FROM])

        def moment_of(one: KnownLesson) -> str | None:
            # What is said at a command may come only with its result, so a prompt that asks for it is better.
            if one.trigger.matches_prompt(terms) and self._is_due(one, self._state.has_had_a_prompt):
                return "prompt"
            # A few shared words are no reason to tell a learnt lesson that has a moment of its own.
            may_wait = one.sessions and lesson_block.has_a_moment(one) and found.get(one.id) == BY_WORDS
            is_found = one.is_users and one.id in found and not may_wait
            return "prompt" if is_found and self._is_due(one, False) else None

        def share(one: KnownLesson) -> float:
            wording = triggers.terms_of(one.wording)
            shared = len(wording & first_terms)
            return shared / len(wording) if shared > 1 else 0

        def is_guessed(one: KnownLesson) -> bool:
            return self._may_guess(one) and share(one) >= LEAST_SHARE_IN_A_PROMPT

        known = self._find(lambda one: one.id in found or bool(moment_of(one)) or is_guessed(one))
        moments = {one.id: moment for one in known if (moment := moment_of(one))}
        guesses = [one for one in known if one.id not in moments and is_guessed(one)]
        guesses.sort(key=share, reverse=True)
        moments |= self._guessed(guesses, "words of the prompt")
        told = self._tell(
            lesson_block.ranked(known), moments, dated=lesson_block.with_later_notes(recalled, known)
        )
        return told, self._as_data(recalled, known, [item["id"] for item in told.items])

    def at_tool(self, paths: Sequence[str], command: str, *, is_edit: bool) -> Injected:
        """Return the lessons for a tool's files, which are paths from the root, and for its shell command."""
        folders = {folder for path in paths for folder in _folders_of(path)}
        self._mark("in", folders)
        # An agent that changes files through the shell makes no edit that a hook could see.
        hands_over = bool(command) and _HANDING_OVER.matches_command(command)
        first_edits = self._mark("edit", folders if is_edit else ["", *self._here] if hands_over else [])
        edited = self._mark("edit", paths) if is_edit else set()
        names = {term for path in edited for term in _terms_of_path(path)}

        def moment_of(one: KnownLesson) -> str | None:
            trigger = one.trigger
            if not self._is_due(one, is_edit or hands_over or trigger.kind == "command"):
                return None
            if command and trigger.matches_command(command):
                return "command"
            if path := next(filter(trigger.matches_file, paths), None):
                return None if self._has_had_its_turn(one) else f"file {path}"
            if trigger == triggers.ALWAYS and one.part and _part_of(one) in folders:
                return f"folder {one.part}"
            is_early = trigger.kind == "command" and not self._is_told(one)
            return (
                "first edit" if _part_of(one) in first_edits and (is_early or one.when == "finish") else None
            )

        def is_named(one: KnownLesson) -> bool:
            """Return whether it shares a word with an edited path. An outline has no wording, so it may."""
            may_be = bool(names) and one.trigger == triggers.ALWAYS and self._may_guess(one)
            return may_be and not (one.wording and names.isdisjoint(triggers.terms_of(one.wording)))

        known = lesson_block.ranked(self._find(lambda one: bool(moment_of(one)) or is_named(one)))
        moments = {one.id: moment for one in known if (moment := moment_of(one))}
        moments |= self._guessed([one for one in known if one.id not in moments], "name of the file")
        exact = [one for one in known if moments.get(one.id) != "first edit"]
        early = [one for one in known if moments.get(one.id) == "first edit"]
        early.sort(key=lambda one: not (one.trigger.closes_work or one.sessions >= SEVERAL_SESSIONS))
        return self._tell(exact, moments, early)

    def among(self, recalled: list[Json]) -> tuple[Injected, list[Json]]:
        """Return the user's lessons among what was `recalled` for a tool, and the rest."""
        whys = {item["id"]: item["why"] for item in recalled if item["type"] in RULE_TYPES}
        known = self._find(lambda one: one.id in whys) if whys else []
        due = [one for one in known if one.is_users and self._is_due(one, False)]
        told = self._tell(due, whys, dated=lesson_block.with_later_notes(recalled, known))
        return told, self._as_data(recalled, known)

    def _find(self, is_wanted: IsWanted) -> list[KnownLesson]:
        return self._backend.lessons(is_wanted, self._state.team_lessons)

    def _is_told(self, lesson: KnownLesson) -> bool:
        return lesson.id in self._state.seen

    def _is_due(self, lesson: KnownLesson, may_retell: bool) -> bool:
        is_wanted = not self._is_told(lesson) or (may_retell and lesson.id in self._state.to_retell)
        return is_wanted and self._holds_here(lesson)

    def _has_had_its_turn(self, lesson: KnownLesson) -> bool:
        can_wait = lesson.sessions == 1 and not lesson.is_pinned
        is_spent = self._state.lesson_tokens > SESSION_TOKENS
        return can_wait and is_spent and self._digest("when", lesson.when) in self._state.places

    def _holds_here(self, lesson: KnownLesson) -> bool:
        part = _part_of(lesson)
        return not part or part in self._here or self._digest("in", part) in self._state.places

    def _may_guess(self, lesson: KnownLesson) -> bool:
        is_general = lesson.is_users and lesson.trigger.kind in ("always", "finish")
        return is_general and self._state.guesses < MOST_GUESSES and self._is_due(lesson, False)

    def _guessed(self, lessons: list[KnownLesson], why: str) -> dict[str, str]:
        """Return the moment for the first of some lessons, as far as the session has guesses left."""
        taken = lessons[: MOST_GUESSES - self._state.guesses]
        self._state.guesses += len(taken)
        return {one.id: why for one in taken}

    def _is_in_instructions(self, lesson: KnownLesson) -> bool:
        """Return whether it was promoted to a file that the host reads, and this checkout's file has it."""
        if lesson.promoted_to and self._host.loads(lesson.promoted_to, self._root):
            with contextlib.suppress(OSError, ValueError):
                written = (self._root / lesson.promoted_to).read_text("utf-8", "replace")
                return " ".join(lesson.wording.split()) in " ".join(written.split())
        return False

    def _tell(
        self,
        lessons: list[KnownLesson],
        moments: dict[str, str],
        early: Sequence[KnownLesson] = (),
        dated: Collection[str] = (),
    ) -> Injected:
        """Tell those that have a moment and fit. `early` ones, for a first edit, have room of their own."""
        own: list[KnownLesson] = []
        others: list[Json] = []
        for some, room in ((lessons, MOMENT_TOKENS), (early, lesson_block.FIRST_EDIT_TOKENS)):
            due = [one for one in some if one.id in moments and not self._is_in_instructions(one)]
            users = [one for one in due if one.is_users]
            own += lesson_block.that_fit(users, room) or users[:1]  # or a long one would never be told
            others += [one.item | {"why": f"rule, {moments[one.id]}"} for one in due if not one.is_users]
        self._mark("when", {one.when for one in own})
        self._state.to_retell = [id for id in self._state.to_retell if all(id != one.id for one in own)]
        text, shown = context.reminders(others, DATA_CHARACTERS)
        self._state.seen += [item["id"] for item in shown]
        return context.joined(
            [self._said(own, moments, dated), Injected(text if shown else "", tuple(shown))]
        )

    def _said(self, own: list[KnownLesson], moments: dict[str, str], dated: Collection[str]) -> Injected:
        self._state.seen += [one.id for one in own if not self._is_told(one)]
        text = lesson_block.text(own, dated)
        items = tuple(one.item | {"why": f"{LESSON}, {moments[one.id]}"} for one in own)
        self._state.lesson_tokens += count_tokens(text)
        return Injected(text, items, count_tokens(text))

    def _as_data(
        self, recalled: list[Json], known: list[KnownLesson], others: Sequence[str] = ()
    ) -> list[Json]:
        """Return some memories without the user's lessons, the rules of other parts, and some `others`."""
        apart = {one.id for one in known if one.is_users or not self._holds_here(one)}.union(others)
        return context.apart_from(recalled, apart, self._state.seen)

    def _mark(self, what: str, paths: Collection[str]) -> set[str]:
        """Note what the session does at some paths, and return those at which it had not done so."""
        new = {path for path in paths if self._digest(what, path) not in self._state.places}
        self._state.places += [self._digest(what, path) for path in sorted(new)]
        return new

    def _digest(self, what: str, path: str) -> int:
        return zlib.crc32(f"{what} {self._root} {path}".encode(errors="replace"))


def _part_of(lesson: KnownLesson) -> str:
    return (lesson.part or "").strip("/")


def _folders_of(path: str) -> list[str]:
    """Return the folders that hold a file. The root is ""."""
    return [str(folder) if folder.name else "" for folder in PurePosixPath(path).parents]


def _terms_of_path(path: str) -> set[str]:
    file = PurePosixPath(path)
    return triggers.terms_of(f"{file.parent.name} {file.stem}") - triggers.terms_of(_IN_ANY_PATH)
