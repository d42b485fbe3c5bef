"""Antigravity. We install nothing there, and only read its past chats."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.errors import InvalidInput
from trinitas.events.readers import antigravity
from trinitas.events.readers.steps import StepReader
from trinitas.files import json_values, other_databases
from trinitas.files.json_fields import decoded, object_in, string_in
from trinitas.files.json_values import Problem
from trinitas.git import past_folders, roots
from trinitas.hosts.base import Host, PastSession
from trinitas.results.budget import Json


class AntigravityChat(StepReader):
    origin = "antigravity"
    name = "Antigravity"


class Antigravity(Host):
    name = "Antigravity"
    chat_reader = AntigravityChat

    def past_sessions(self) -> Iterator[PastSession]:
        for home in sorted(_gemini_folder().glob("antigravity*")):
            workspaces, subagents = _listed_chats(home)
            for logs in sorted(home.glob("brain/*/.system_generated/logs")):
                id, files = logs.parents[1].name, (logs / "transcript_full.jsonl", logs / "transcript.jsonl")
                path = next(filter(Path.is_file, files), None)
                if path and id not in subagents:
                    yield PastSession.of_chat(path, _folder_of(path, workspaces.get(id, [])), id)

    def entries_of(self, session: PastSession) -> Iterator[Json | Problem]:
        return antigravity.steps_of(json_values.records_in(session.path))


def _gemini_folder() -> Path:
    return environment.home() / ".gemini"


def _listed_chats(home: Path) -> tuple[dict[str, list[str | None]], set[str]]:
    """Return the folders of each chat's workspace, and the ids of the chats that are not the user's."""
    latest = json_values.small_object(home / "cache/last_conversations.json")
    workspaces: dict[str, list[str | None]] = {str(id): [folder] for folder, id in latest.items()}
    subagents = {file.stem for file in home.glob("brain/*/.system_generated/subagents/*.json")}

    def note(id: str, uris: Any, is_subagents: object) -> None:
        if isinstance(uris, list) and uris:
            workspaces[id] = [roots.path_of(str(uri)) for uri in uris]
        if is_subagents:
            subagents.add(id)

    cache = json_values.small_object(home / "cache/conversation_metadata.json")
    for id, chat in object_in(cache, "conversations").items():
        note(id, object_in(chat, "summary").get("WorkspaceURIs"), object_in(chat).get("is_internal"))
    path, table = home / "conversation_summaries.db", "conversation_summaries"
    with contextlib.suppress(InvalidInput), other_databases.opened(path, "Antigravity", [table]) as database:
        for row in other_databases.rows_of(database, table):
            uris = decoded(row.get("workspace_uris"))
            note(string_in(row, "conversation_id"), uris, row.get("parent_conversation_id"))
    return workspaces, subagents


def _folder_of(transcript: Path, workspace: list[str | None]) -> str | None:
    """Return a chat's only folder. If none is listed, it is the one repository that all its calls were in."""
    if workspace:
        return workspace[0] if len(workspace) == 1 else None
    places = set()
    with contextlib.suppress(OSError, InvalidInput):
        for step in antigravity.steps_of(json_values.records_in(transcript)):
            places |= {string_in(object_in(step, "input"), key) for key in ("cwd", "path")}
    paths = [Path(place) for place in places if os.path.isabs(place) and "\0" not in place]  # noqa: PTH117
    tops = {past_folders.root_of_repository(one) for one in paths if not one.is_relative_to(_gemini_folder())}
    top = tops.pop() if len(tops) == 1 else None
    return str(top) if top else None


HOST = Antigravity
