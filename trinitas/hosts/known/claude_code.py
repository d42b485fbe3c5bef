"""Claude Code."""

import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from trinitas import times
from trinitas.hosts.known.base import Host, Paths
from trinitas.hosts.known.transcripts import Json, Message, TranscriptReader, message_text

_SKIPPED_FLAGS = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")


class _Entry(msgspec.Struct, rename="camel"):
    type: str
    message: Json
    uuid: str | None = None
    session_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None


class ClaudeCodeTranscript(TranscriptReader):
    """Reads the main conversation, without subagents, summaries and tool output."""

    can_resume = True

    def __init__(self, session_id: str | None = None) -> None:
        super().__init__(session_id)
        self._last_time: datetime | None = None

    def recognises(self, entry: Json) -> bool:
        return "type" in entry and any(key in entry for key in ("sessionId", "parentUuid", "leafUuid"))

    def can_skip(self, line: bytes) -> bool:
        return b'"toolUseResult":' in line  # tool output is most of a transcript

    def parse(self, entry: Json, location: str) -> Iterator[Message]:
        if not _is_conversation(entry):
            return
        fields = msgspec.convert(entry, _Entry)
        text = message_text(fields.type, fields.message.get("content"))
        if not text:
            return
        self.session_id = self.session_id or fields.session_id or fields.uuid or "claude-code"
        session_id = fields.session_id or self.session_id
        if fields.timestamp:
            self._last_time = times.parse(fields.timestamp, "timestamp")
        yield Message(
            key=fields.uuid or f"{session_id} {fields.timestamp} {text}",
            location=location,
            session_id=session_id,
            role=fields.type,
            text=text,
            time=self._last_time,
            branch=fields.git_branch or None,
            folder=fields.cwd,
        )


def _is_conversation(entry: Json) -> bool:
    if entry.get("type") not in ("user", "assistant") or "toolUseResult" in entry:
        return False
    return not any(entry.get(flag) for flag in _SKIPPED_FLAGS)


class ClaudeCode(Host):
    name = "Claude Code"
    aliases = ("claude",)
    program = "claude"
    # A hook names a path on this machine, so it goes in the settings file that is not committed.
    project_paths = Paths(servers=".mcp.json", hooks=".claude/settings.local.json", skills=".claude/skills")
    server_fields: Mapping[str, Any] = {"type": "stdio"}
    transcript_reader = ClaudeCodeTranscript

    def user_paths(self) -> Paths:
        folder = _config_folder()
        return Paths(servers=_servers_file(), hooks=folder / "settings.json", skills=folder / "skills")

    def install_markers(self) -> list[Path]:
        return [_config_folder(), _servers_file()]

    def hook_arguments(self) -> list[str]:
        return []  # it is the default host


def _config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _servers_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")


HOST = ClaudeCode
