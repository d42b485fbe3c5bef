"""Read claude-mem's database: its agent's observations and summaries as notes, and the prompts as turns."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple

from trinitas.errors import InvalidInput
from trinitas.events.readers import prompts
from trinitas.events.readers.activity_log import MOST_FILES
from trinitas.events.readers.base import FROM_THE_HOST, Entry, without_injections
from trinitas.events.report import LeftOut
from trinitas.exchange.formats.base import FileReader, InputFile, parse_labels, parse_time
from trinitas.exchange.items import Item, Located, foreign
from trinitas.files import json_values, other_databases
from trinitas.files.json_fields import string_in
from trinitas.git import past_folders, project, registry
from trinitas.memory import transcripts
from trinitas.privacy.markers import Markers
from trinitas.redaction import private_sections
from trinitas.results.budget import Json

ORIGIN = "claude-mem"
SENSITIVE = "observations that claude-mem marked as sensitive"
IN_TRANSCRIPTS = "prompts whose transcripts are on this machine, where `trinitas learn --all` reads them"
AFTER_PRIVATE = "observations and summaries of sessions with a private section, which they may quote"
AFTER_SENSITIVE = "summaries of sessions with a sensitive observation, which they may repeat"
AFTER_A_VISIT = "rows of sessions that read or changed a file in a folder that is opted out"
UNKNOWN_PROJECT = "rows of {!r}, a project that may be opted out. Import again from its folder, or with --ns"
EMPTY = "observations and summaries with no text in any column that Trinitas knows"
_TABLES = ("sdk_sessions", "observations", "session_summaries", "user_prompts")
_SUMMARY_PARTS = ("request", "investigated", "learned", "completed", "next_steps", "notes")


class ClaudeMem(FileReader):
    """The only SQLite database that can be imported."""

    name = "claude-mem"
    description = "claude-mem's database"
    suffixes = ("claude-mem.db",)

    def recognises(self, file: InputFile) -> bool:
        """Return whether an SQLite file is claude-mem's. No row of it is read for that."""
        try:
            with other_databases.opened(Path(file.address), self.name, ()) as database:
                return all(other_databases.has_table(database, table) for table in _TABLES[:2])
        except InvalidInput:
            return file.path.lower().endswith(self.suffixes)  # reading it will tell what is wrong

    def read(self, file: InputFile, stream: IO[bytes], has_namespace: bool = False) -> Iterator[Located]:
        """Rows of an unknown project are given only if the user has named a namespace for the import."""
        try:
            with other_databases.opened(Path(file.address), self.name, _TABLES) as database:
                rows_of = functools.partial(other_databases.rows_of, database)
                yield from _items_in(rows_of, file.path, has_namespace)
        except InvalidInput as error:
            yield file.path, json_values.Problem(str(error))


def _items_in(rows_of: Callable[[str], Iterable[Json]], path: str, has_namespace: bool) -> Iterator[Located]:
    reader = _Rows(list(rows_of("sdk_sessions")), rows_of("observations"), has_namespace)
    # The screen must hear a session's prompts together.
    typed = sorted(rows_of("user_prompts"), key=lambda row: string_in(row, "content_session_id"))
    for table, rows, parse in (
        ("user_prompts", typed, reader.prompt),
        ("observations", rows_of("observations"), reader.observation),
        ("session_summaries", rows_of("session_summaries"), reader.summary),
    ):
        yield from json_values.parsed(json_values.numbered(rows), parse, f"{path}, {table}, ")


class _Place(NamedTuple):
    """Where a row goes: to the project of a folder, or else to a namespace."""

    folder: str | None = None
    ns: str | None = None


class _Rows:
    """Turns rows into items. Each version has other columns, so any may be missing."""

    def __init__(self, sessions: list[Json], observations: Iterable[Json], has_namespace: bool) -> None:
        self._has_namespace = has_namespace
        self._by_hosts_id = {string_in(row, "content_session_id"): row for row in sessions}
        self._hosts_ids = {_own_id(row): id for id, row in self._by_hosts_id.items()}
        self._folders = _folders_of(self._by_hosts_id)
        self._markers = Markers()
        self._begun: set[str] = set()
        self._with_private: set[str] = set()
        self._with_sensitive: set[str] = set()
        self._with_visits = {_own_id(row) for row in observations if self._names_opted_out_file(row)}
        self._roots_by_name: dict[str, set[str]] = defaultdict(set)
        roots = [entry.main_root for entry in registry.read() if entry.is_git or entry.is_used]
        roots += [one.main_root for one in map(past_folders.project_of, set(self._folders.values())) if one]
        for root in roots:
            self._roots_by_name[root.name].add(str(root))

    def _names_opted_out_file(self, row: Json) -> bool:
        return any(Path(file).is_absolute() and self._markers.cover(file) for file in _files_of(row))

    def prompt(self, row: Json, location: str) -> Iterator[Item]:
        id, text = string_in(row, "content_session_id"), prompts.in_hook_input(string_in(row, "prompt_text"))
        if not id or "prompt_text" not in row:
            raise InvalidInput("This prompt is in a form that Trinitas does not know.")
        if private_sections.hidden(text):
            self._with_private.add(id)
        if id in self._folders or not text:
            yield LeftOut(IN_TRANSCRIPTS if text else FROM_THE_HOST)
            return
        place, time = self._place_of(self._by_hosts_id.get(id, {}), id), _time_of(row)
        if isinstance(place, LeftOut):
            yield place
            return
        at = Entry(ORIGIN, f"{id} {row.get('prompt_number')} {time}", id, location, time, folder=place.folder)
        yield at.event("user", text, ns=place.ns, is_first=id not in self._begun)
        self._begun.add(id)

    def observation(self, row: Json, location: str) -> Iterator[Item]:
        kind, concepts = string_in(row, "type").strip().lower(), parse_labels(row.get("concepts"))
        if "sensitive" in (kind, *concepts):
            self._with_sensitive.add(_own_id(row))
            yield LeftOut(SENSITIVE)
            return
        facts = row.get("facts")
        listed = parse_labels(facts) if str(facts).startswith("[") else [string_in(row, "facts")]
        parts = [string_in(row, "subtitle"), string_in(row, "narrative") or string_in(row, "text")]
        parts.append("\n".join(f"- {fact}" for fact in listed if fact))
        type = "decision" if kind == "decision" else "note"
        yield self._note(row, string_in(row, "title"), parts, [kind, *concepts], type, _files_of(row))

    def summary(self, row: Json, location: str) -> Iterator[Item]:
        texts = {name.replace("_", " ").capitalize(): string_in(row, name) for name in _SUMMARY_PARTS}
        parts = [f"{label}: {text}" for label, text in texts.items() if text]
        may_repeat = _own_id(row) in self._with_sensitive
        yield LeftOut(AFTER_SENSITIVE) if may_repeat else self._note(row, "", parts, ["summary"], "note", [])

    def _note(
        self, row: Json, title: str, parts: list[str], tags: list[str], type: str, files: list[str]
    ) -> Item:
        content = without_injections("\n\n".join(filter(None, parts)) or title)
        if not content:
            return LeftOut(EMPTY)
        own_id = _own_id(row)
        session_id, time = self._hosts_ids.get(own_id) if own_id else None, _time_of(row)
        if session_id in self._with_private:
            return LeftOut(AFTER_PRIVATE)
        place = self._place_of(row, session_id)
        if isinstance(place, LeftOut):
            return place
        root = str(place.folder and (project.root_around(place.folder) or place.folder))
        refs = [
            project.path_from(root, file.strip(), root) for file in files if place.folder and file.strip()
        ]
        imported = foreign(
            ORIGIN,
            f"{own_id} {tags[0]} {row.get('id')} {time}",
            time,
            ns=place.ns,
            type=type,
            title=title or None,
            content=content,
            tags=[tag.strip() for tag in tags if tag.strip()],
            refs=list(dict.fromkeys(filter(None, refs)))[:MOST_FILES],
            session_id=session_id or None,
            author="agent",
        )
        imported.folder, imported.is_summary = place.folder, True
        return imported

    def _place_of(self, row: Json, session_id: str | None) -> _Place | LeftOut:
        """Go by the session's transcript, or else by the only project whose folder has the row's name."""
        if _own_id(row) in self._with_visits:
            return LeftOut(AFTER_A_VISIT)
        if folder := self._folders.get(session_id or ""):
            return _Place(folder)
        name = string_in(row, "merged_into_project") or string_in(row, "project")
        roots = self._roots_by_name[name.partition("/")[0]]  # a worktree's is "project/worktree"
        if not (roots or self._has_namespace):  # without a folder, no marker file can be looked for
            return LeftOut(UNKNOWN_PROJECT.format(name))
        # If it may be from a project that is opted out, it is taken to be.
        likeliest = next(filter(self._markers.cover, roots), next(iter(roots)) if len(roots) == 1 else None)
        return _Place(likeliest) if likeliest else _Place(ns=f"{ORIGIN}-{name or 'unknown'}")


def _folders_of(session_ids: Iterable[str]) -> dict[str, str]:
    """Return the folder of each of these sessions that has a transcript on this machine."""
    wanted, folders = set(session_ids), {}
    for transcript in transcripts.in_histories():
        id = transcript.source.id or transcript.source.path.stem[-transcripts.UUID_LENGTH :]
        if id in wanted and (folder := next((one.folder for one in transcript.first_events()), None)):
            folders[id] = folder
    return folders


def _own_id(row: Json) -> str:
    """Return claude-mem's own id for a row's session."""
    return string_in(row, "memory_session_id") or string_in(row, "sdk_session_id")


def _files_of(row: Json) -> list[str]:
    return [*parse_labels(row.get("files_modified")), *parse_labels(row.get("files_read"))]


def _time_of(row: Json) -> datetime | None:
    return parse_time(row.get("created_at_epoch") or row.get("created_at"), "created_at")
