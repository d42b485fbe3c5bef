"""Cursor. Its hooks store what their events carry. `learn` reads the chats of its editor and command line."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.errors import InvalidInput
from trinitas.events.readers import cursor_cli, cursor_editor, steps
from trinitas.files import json_values
from trinitas.files.json_fields import string_in
from trinitas.hosts.base import Host, PastSession, Paths, app_config_folder
from trinitas.hosts.hook_protocol import Action, HookInput, HookProtocol
from trinitas.results.budget import Json


class CursorHooks(HookProtocol):
    """Cursor's hooks. It sends its own event names even to Claude Code's hooks."""

    actions: Mapping[str, Action] = {
        "sessionStart": "brief",
        "beforeSubmitPrompt": "remind",
        "preToolUse": "check",
        "postToolUse": "tool",
        "postToolUseFailure": "tool",
        "afterAgentResponse": "store",
        "stop": "store",
        "preCompact": "compact",
    }
    installed_events: Mapping[str, str | None] = {
        **dict.fromkeys(actions),
        "preToolUse": "Write|Shell",
        "postToolUse": "Read|Write|Shell",
        "postToolUseFailure": "Shell",
    }
    has_groups = False
    transcript_lag = 0
    stop_event = "stop"

    def is_stop(self, payload: dict[str, Any]) -> bool:
        return super().is_stop(payload) and payload.get("status") == "completed"

    def is_unattended(self, payload: dict[str, Any]) -> bool:
        return payload.get("is_background_agent") is True

    def is_free(self, payload: dict[str, Any]) -> bool | None:
        return payload["composer_mode"] == "agent" if payload.get("composer_mode") else None

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        usual = {
            "session_id": payload.get("conversation_id") or payload.get("session_id"),
            "prompt_id": payload.get("generation_id"),
            "last_assistant_message": payload.get("text"),
        }
        roots = payload.get("workspace_roots")
        if isinstance(roots, list) and roots:  # `cwd` is only a command's, and may be outside the project
            usual["cwd"] = re.sub(r"^/(?=[A-Za-z]:)", "", str(roots[0]))  # on Windows it is "/c:/..."
        return super().parse_event(payload | usual)

    def format_output(self, payload: dict[str, Any], context: str) -> str:
        go_on = {"continue": True} if payload.get("hook_event_name") == "beforeSubmitPrompt" else {}
        return json.dumps(go_on | {"additional_context": context})

    def format_refusal(self, reason: str) -> str:
        return json.dumps({"permission": "deny", "user_message": reason, "agent_message": reason})

    def format_request(self, request: str) -> str:
        return json.dumps({"followup_message": request})


class CursorChat(steps.StepReader):
    origin = "cursor"
    name = "Cursor"


class Cursor(Host):
    name = "Cursor"
    program = "cursor"
    project_paths = Paths(servers=".cursor/mcp.json", hooks=".cursor/hooks.json", skills=".cursor/skills")
    # Cursor may start a server outside the project.
    server_env: Mapping[str, str] = {"CLAUDE_PROJECT_DIR": "${workspaceFolder}"}
    hook_protocol = CursorHooks()
    runs_hooks_of = ("claude-code",)
    chat_reader = CursorChat
    loaded_instructions = ("AGENTS.md", ".cursorrules", ".cursor/")

    def past_sessions(self) -> Iterator[PastSession]:
        path = app_config_folder() / "Cursor/User/globalStorage/state.vscdb"
        in_files = {one.id: one for one in _command_line_chats()}
        try:
            in_editor = cursor_editor.chats(path) if path.exists() else []
        except InvalidInput as error:
            in_editor = []
            yield PastSession(path, problem=str(error))
        for chat in in_editor:
            copy = in_files.pop(chat.id, None)  # the editor writes transcripts too, which have less
            if chat.is_users:
                folder = chat.folder or (copy.folder if copy else None)
                yield PastSession.of_chat(path, folder, chat.id, started=_start_of(path, chat.started))
        yield from in_files.values()

    def entries_of(self, session: PastSession) -> Iterator[Json | json_values.Problem]:
        # The time is for messages that have none.
        yield steps.said(steps.HOST, "", session.started) | {"is_scripted": session.is_scripted}
        if session.path.suffix == ".vscdb":
            yield from cursor_editor.steps_of(session.path, session.id or "")
        else:
            transcript = None if session.path == session.results else session.path
            yield from cursor_cli.steps_of(transcript, session.results)

    def user_paths(self) -> Paths:
        folder = environment.home() / ".cursor"
        return Paths(servers=folder / "mcp.json", hooks=folder / "hooks.json", skills=folder / "skills")

    def install_markers(self) -> list[Path]:
        return [environment.home() / ".cursor"]


def _command_line_chats() -> Iterator[PastSession]:
    """Yield each chat once, whether it has a transcript, a store or both."""
    home = Path(environment.get("CURSOR_CONFIG_DIR") or environment.home() / ".cursor")
    stores = {path.parent.name: path for path in home.glob("chats/*/*/store.db")}
    transcripts = {path.stem: path for path in home.glob("projects/*/agent-transcripts/**/*.jsonl")}
    # Only its terminal interface keeps a chat's prompts in this file, and old versions of that kept none.
    typed = {path.parent.name: path.stat().st_mtime for path in home.glob("chats/*/*/prompt_history.json")}
    kept_since = min(typed.values(), default=float("inf")) * 1000
    for id, path in sorted((stores | transcripts).items()):
        place = path.relative_to(home).parts
        if "subagents" in place or not path.is_file():
            continue
        meta = json_values.small_object(store.with_name("meta.json")) if (store := stores.get(id)) else {}
        # The name of a project's folder here cannot be turned back into its path.
        trust = json_values.small_object(home.joinpath(*place[:2], ".workspace-trusted"))
        folder = string_in(meta, "cwd") or string_in(trust, "workspacePath")
        started = _start_of(path, created := meta.get("createdAtMs"))
        piped = id not in typed and isinstance(created, int) and created > kept_since
        yield PastSession.of_chat(path, folder, id, started=started, results=store, is_scripted=piped)


def _start_of(path: Path, stated: object) -> str:
    return str(stated or path.stat().st_mtime_ns // 10**6)


HOST = Cursor
