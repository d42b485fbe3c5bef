"""Read the chats of Cursor's editor, which are all in one database, `globalStorage/state.vscdb`.

That file may have several gigabytes, so each record is fetched by its key. Its `ItemTable` holds the user's
login, and is not among the tables that may be read.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from trinitas.errors import InvalidInput
from trinitas.events.readers import steps
from trinitas.files import json_values, other_databases
from trinitas.files.json_fields import decoded, exit_code_in, object_in, objects_in, string_in
from trinitas.files.json_values import Problem
from trinitas.git import roots
from trinitas.records import COMMAND, EDIT, READ
from trinitas.results.budget import Json

_TABLES = ("cursorDiskKV", "composerHeaders")
# A range, unlike LIKE, is answered from the index.
_CHAT_KEYS = "SELECT key FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'"
_RECORD = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"
_WORKSPACES_CHATS = "SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = 'composer.composerData'"
_FROM_THE_USER, _FROM_THE_AGENT = 1, 2
_KINDS = {
    **dict.fromkeys(("run_terminal_cmd", "run_terminal_command_v2"), COMMAND),
    **dict.fromkeys(("read_file", "read_file_v2"), READ),
    **dict.fromkeys("edit_file edit_file_v2 search_replace write apply_patch MultiEdit".split(), EDIT),
    "delete_file": EDIT,
}


class Chat(NamedTuple):
    """What is known of a chat before its messages are read."""

    id: str
    folder: str | None = None
    started: Any = None
    is_users: bool = True
    """False for a subagent's, and for one without messages."""


def chats(path: Path) -> list[Chat]:
    """Return the chats in the global database."""
    workspaces = path.parent.with_name("workspaceStorage")
    folders = {one.parent.name: _folder_in(one) for one in workspaces.glob("*/workspace.json")}
    with other_databases.opened(path, "Cursor", _TABLES) as database:
        if not other_databases.has_table(database, "cursorDiskKV"):
            raise InvalidInput("Its chats are kept in a form that Trinitas does not know.")
        ids = [str(key).partition(":")[2] for (key,) in database.execute(_CHAT_KEYS)]
        listed = {}
        for row in other_databases.rows_of(database, "composerHeaders"):
            id, folder = str(row.get("composerId")), folders.get(str(row.get("workspaceId")))
            listed[id] = Chat(id, folder, row.get("createdAt"), not row.get("isSubagent"))
        if not listed.keys() >= set(ids):
            listed = _listed_by_workspaces(workspaces, folders, path) | listed
        return [_completed(database, listed.get(id, Chat(id))) for id in ids]


def _folder_in(workspace_file: Path) -> str | None:
    """Return a workspace's folder. One that has several, or is on another machine, has none."""
    return roots.path_of(string_in(json_values.small_object(workspace_file), "folder"))


def _listed_by_workspaces(workspaces: Path, folders: dict[str, str | None], main: Path) -> dict[str, Chat]:
    """Return the chats that older versions list in each workspace's own database."""
    listed: dict[str, Chat] = {}
    for name, folder in folders.items():
        path = workspaces / name / "state.vscdb"
        # The chats of a workspace that cannot be read are reported as having no project.
        with contextlib.suppress(InvalidInput, OSError):
            if path.samefile(main):
                continue
            with other_databases.opened(path, "Cursor", ["ItemTable"]) as database:
                record = object_in(decoded(other_databases.first_value(database, _WORKSPACES_CHATS)))
            for one in objects_in(record.get("allComposers")):
                id = string_in(one, "composerId")
                is_disputed = id in listed and listed[id].folder != folder
                listed[id] = Chat(id, None if is_disputed else folder, one.get("createdAt"))
    return listed


def _completed(database: apsw.Connection, chat: Chat) -> Chat:
    """Add what a chat's own record says, if the lists have left anything open."""
    if not chat.is_users or (chat.folder and chat.started):
        return chat
    try:
        record = _record(database, f"composerData:{chat.id}")
    except apsw.TooBigError:  # that is reported if the chat is read
        return chat
    uri = object_in(record, "workspaceIdentifier", "uri")
    folder = string_in(uri, "fsPath") if uri.get("scheme", "file") == "file" else None
    is_users = not _is_subagents(chat.id, record) and _messages_in(record) != []
    return Chat(chat.id, chat.folder or folder, record.get("createdAt"), is_users)


def _record(database: apsw.Connection, key: str) -> Json:
    """Return a record, which is empty if it is missing or null, and has only `broken` if it is no JSON."""
    data = other_databases.first_value(database, _RECORD, key)
    return {} if data in (None, b"null") else object_in(decoded(data)) or {"broken": True}


def _is_subagents(id: str, record: Json) -> bool:
    return id.startswith("task-") or bool(record.get("subagentInfo") or record.get("isBestOfNSubcomposer"))


def _messages_in(record: Json) -> list[Json] | None:
    """Return the heads of a chat's messages, or in older versions the messages. None for an unknown shape."""
    lists = [record.get("fullConversationHeadersOnly"), record.get("conversation")]
    if record and not any(isinstance(one, list) for one in lists):
        return None
    return objects_in(lists[0]) or objects_in(lists[1])


def steps_of(path: Path, id: str) -> Iterator[Json | Problem]:
    """Yield the steps of one chat."""
    with other_databases.opened(path, "Cursor", _TABLES) as database:
        record = _record(database, f"composerData:{id}")
        heads, unfinished = _messages_in(record), record.get("generatingBubbleIds")
        if heads is None:
            raise InvalidInput(f"Chat {id} is damaged, or in a form that Trinitas does not know.")
        for head in [] if _is_subagents(id, record) else heads:
            bubble = string_in(head, "bubbleId")
            if isinstance(unfinished, list) and bubble in unfinished:
                return
            message = head if "text" in head else _record(database, f"bubbleId:{id}:{bubble}")
            if message.get("type") in (_FROM_THE_USER, _FROM_THE_AGENT):
                yield from _steps_in(message)
            else:
                yield Problem(f"A message of chat {id} is missing, damaged, or of an unknown type.")


def _steps_in(message: Json) -> Iterator[Json]:
    text = string_in(message, "text") or string_in(message, "rawText")
    time = message.get("createdAt") or message.get("timestamp")
    if message["type"] == _FROM_THE_USER:
        kind = steps.HOST if message.get("isSimulatedMsg") else steps.USER
        yield steps.said(kind, text, time) | {"input": message.get("context")}  # the attached files
        return
    if text and not message.get("isThought"):
        yield steps.said(steps.ASSISTANT, text, time)
    if call := object_in(message, "toolFormerData"):
        status = call.get("status")
        yield steps.named(_call_step(call, time), call.get("name"), status != "completed" and status)


def _call_step(call: Json, time: Any) -> Json:
    arguments = _object(call.get("params")) | _object(call.get("rawArgs"))
    arguments["files"] = [string_in(arguments, key) for key in ("targetFile", "relativeWorkspacePath")]
    arguments["description"] = arguments.get("commandDescription") or arguments.get("explanation")
    kind, result = _KINDS.get(string_in(call, "name")), _object(call.get("result"))
    verdict = string_in(call.get("additionalData"), "status")
    # A call that failed, or that the user refused, may be "completed" too.
    has_run = call.get("status") == "completed" and not result.get("rejected") and verdict != "rejected"
    if kind != COMMAND:
        return steps.called(
            kind if has_run and verdict != "error" else None, arguments, result or call.get("result"), time
        )
    code = exit_code_in(result, "exitCodeV2" if "exitCodeV2" in result else "exitCode")
    failed = {"error": True, "success": False}.get(verdict) if code is None else code != 0
    return steps.called(kind if has_run else None, arguments, result.get("output"), time, failed)


def _object(value: Any) -> Json:
    """Return an object that may be given as JSON in a string."""
    return object_in(decoded(value) if isinstance(value, str) else value)
