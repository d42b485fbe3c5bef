"""OpenCode. It has no hook commands, so a plugin of ours, `install/opencode_plugin.js`, sends the events."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.events.readers.opencode import (
    OpenCodeTranscript,
    messages_in_database,
    sessions_in_database,
    typed_text,
)
from trinitas.files.json_fields import objects_in
from trinitas.hosts.base import Host, PastSession, Paths
from trinitas.hosts.hook_protocol import HookInput, HookProtocol
from trinitas.results.budget import Json


class OpenCodeHooks(HookProtocol):
    """Our plugin's events. They are like Claude Code's, and carry the new messages themselves."""

    starts_again_after_compaction = True

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        event = super().parse_event(payload)
        event.prompt = typed_text(event.prompt or "")
        event.entries = objects_in(payload.get("messages"))
        return event


class OpenCode(Host):
    name = "OpenCode"
    aliases = ("open-code",)
    program = "opencode"
    project_paths = Paths(servers="opencode.json", hooks=".opencode/plugins/trinitas.js")
    json_extras = ("comments", "trailing commas")
    servers_key = "mcp"
    server_fields: Mapping[str, Any] = {"type": "local"}
    hook_protocol = OpenCodeHooks()
    has_plugin = True
    looks_for_config_in_root = True
    transcript_reader = OpenCodeTranscript
    loaded_instructions = ("AGENTS.md",)

    def past_sessions(self) -> Iterator[PastSession]:
        path = Path(
            environment.get("XDG_DATA_HOME") or environment.home() / ".local/share", "opencode/opencode.db"
        )
        for id, folder in sessions_in_database(path) if path.exists() else ():
            yield PastSession(path, folder, id)

    def entries_of(self, session: PastSession) -> Iterator[Json]:
        return messages_in_database(session.path, session.id or "")

    def written_entry(self, entry: Json) -> Json:
        written = {key: value for key, value in entry.items() if key not in ("args", "env")}
        written["command"] = [entry["command"], *entry["args"]]
        return written | ({"environment": entry["env"]} if "env" in entry else {})

    def usual_entry(self, written: Json) -> Json:
        entry = {key: value for key, value in written.items() if key != "environment"}
        words = written.get("command")
        if isinstance(words, list) and words:
            entry |= {"command": words[0], "args": words[1:]}
        return entry | ({"env": written["environment"]} if "environment" in written else {})

    def user_paths(self) -> Paths:
        # It merges `opencode.jsonc` with this file, so this one serves whichever the user has.
        folder = _config_folder()
        return Paths(servers=folder / "opencode.json", hooks=folder / "plugins/trinitas.js")

    def install_markers(self) -> list[Path]:
        return [_config_folder()]


def _config_folder() -> Path:
    return Path(environment.get("XDG_CONFIG_HOME") or environment.home() / ".config", "opencode")


HOST = OpenCode
