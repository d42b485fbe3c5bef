"""Codex CLI."""

import os
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from trinitas import times
from trinitas.hosts.known.base import Host, Paths
from trinitas.hosts.known.transcripts import Json, Message, TranscriptReader, message_text
from trinitas.store import sources

_ENTRY_TYPES = ("session_meta", "event_msg", "response_item", "turn_context")
# For each role: the type of its event in older files, and of its completed item in newer ones.
_EVENT_TYPES = {"user": ("user_message", "UserMessage"), "assistant": ("agent_message", "AgentMessage")}


class _SessionMeta(msgspec.Struct):
    id: str | None = None
    cwd: str | None = None
    timestamp: Any = None


class CodexTranscript(TranscriptReader):
    """Reads a rollout file.

    Codex logs each message as an event and again as a response item. The events are used, or the response
    items if the file has no events. That is known only at the end, so every message waits for `finish`.
    """

    def __init__(self, session_id: str | None, in_project: Callable[[str, str], str | None]) -> None:
        super().__init__(session_id, in_project)
        self._meta = _SessionMeta()
        self._last_time: datetime | None = None
        self._events: list[Message] = []
        self._response_items: list[Message] = []
        self._last_event: tuple[object, str, str] | None = None
        """Its type, role and text."""

    def recognises(self, entry: Json) -> bool:
        return entry.get("type") in _ENTRY_TYPES and "payload" in entry

    def parse(self, entry: Json, location: str) -> Iterable[Message]:
        kind, payload = entry.get("type"), entry.get("payload")
        if kind == "session_meta" and not self._meta.id:
            self._meta = msgspec.convert(payload, _SessionMeta)
            started = self._meta.timestamp or entry.get("timestamp")
            self._last_time = times.parse(started or None, "timestamp")
        elif kind == "event_msg" and isinstance(payload, dict):
            self._parse_event(entry, payload, location)
        elif kind == "response_item" and isinstance(payload, dict):
            self._parse_response_item(entry, payload, location)
        return ()

    def finish(self) -> Iterable[Message]:
        return self._events or self._response_items

    def _parse_event(self, entry: Json, payload: Json, location: str) -> None:
        event_type, item = payload.get("type"), payload.get("item")
        if event_type != "item_completed" or not isinstance(item, dict):
            item = {}
        for role, (older_type, newer_type) in _EVENT_TYPES.items():
            if event_type == older_type or item.get("type") == newer_type:
                text = message_text(role, item.get("content") or payload.get("message"))
                if not self._repeats_last_event(event_type, role, text):
                    self._add(self._events, entry, location, role, text)
                return

    def _repeats_last_event(self, event_type: object, role: str, text: str) -> bool:
        """Return whether the event before was the same message in the other form. Some files have both."""
        last = self._last_event
        is_repeat = last is not None and last[0] != event_type and last[1:] == (role, text)
        self._last_event = None if is_repeat else (event_type, role, text)
        return is_repeat

    def _parse_response_item(self, entry: Json, payload: Json, location: str) -> None:
        role = payload.get("role")
        if payload.get("type") == "message" and role in ("user", "assistant"):
            self._add(self._response_items, entry, location, role, message_text(role, payload.get("content")))

    def _add(self, messages: list[Message], entry: Json, location: str, role: str, text: str) -> None:
        if not text:
            return
        if entry.get("timestamp"):
            self._last_time = times.parse(entry["timestamp"], "timestamp")
        if not self._meta.id:  # derived from the first message, so that it is the same at every import
            self._meta.id = sources.name(sources.FOREIGN, "codex", f"{self._last_time} {text}").hex()[2:18]
        message = Message(
            key=f"{self._meta.id} {len(messages)} {text}",
            location=location,
            session_id=self._meta.id,
            role=role,
            text=text,
            time=self._last_time,
            folder=self._meta.cwd,
        )
        messages.append(message)


class Codex(Host):
    name = "Codex"
    program = "codex"
    project_paths = Paths(servers=".codex/config.toml")
    servers_key = "mcp_servers"

    def transcript_reader(self) -> type[TranscriptReader]:
        return CodexTranscript

    def history_folder(self) -> Path:
        return _config_folder() / "sessions"

    def user_paths(self) -> Paths:
        return Paths(servers=_config_folder() / "config.toml")

    def install_markers(self) -> list[Path]:
        return [_config_folder()]


def _config_folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


HOST = Codex
