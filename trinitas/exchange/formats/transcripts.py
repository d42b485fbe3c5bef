"""The transcripts of Claude Code and Codex: what the user and the assistant said, and nothing else."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from trinitas.exchange import INJECTED_TAG
from trinitas.exchange.formats.reader import Json, Reader, text_of, when
from trinitas.exchange.items import ImportedRecord, Item, Located, foreign, source_of

_INJECTED_TAGS = f"""{INJECTED_TAG} system-reminder command-name command-message command-args
    task-notification local-command-stdout local-command-stderr local-command-caveat bash-stdout bash-stderr
    ide_opened_file ide_selection user-prompt-submit-hook environment_context user_instructions INSTRUCTIONS
    skill turn_aborted"""
_INJECTED = re.compile(rf"<({'|'.join(_INJECTED_TAGS.split())})(?: [^<>]{{0,200}})?>")
# A skill that is called with words of the user's own. The host's own commands open with their name instead.
_SKILL_CALL = re.compile(
    r"<command-message>[^<]*</command-message>\s*<command-name>([^<]*)</command-name>\s*<command-args>(?!<)"
)
_NOT_TYPED = (
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "[Request interrupted",
    "# AGENTS.md ins",
)


def without_injections(text: str) -> str:
    kept, place = [], 0
    unclosed: set[str] = set()
    for opening in _INJECTED.finditer(text):
        if opening.start() < place or opening[1] in unclosed:
            continue
        if (end := text.find(closing := f"</{opening[1]}>", opening.end())) < 0:
            unclosed.add(opening[1])
            continue
        kept.append(text[place : opening.start()])
        place = end + len(closing)
    return "".join([*kept, text[place:]]).strip()


def said(role: str, content: Any) -> str:
    text = text_of(content)
    if role == "user" and (asked := _SKILL_CALL.match(text)):
        text = f"{asked[1]} {text[asked.end() :].rpartition('</command-args>')[0]}"
    return "" if role == "user" and text.startswith(_NOT_TYPED) else without_injections(text)


def stand_in(session_id: str, text: str) -> bytes:
    """The source of a reply that a hook was told of before the transcript held it."""
    return source_of("reply", f"{session_id} {text}")


class _Line(msgspec.Struct, rename="camel"):
    type: str
    message: Json
    uuid: str | None = None
    session_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None


class ClaudeCode(Reader):
    name = "Claude Code"
    ORIGIN = "claude-code"
    _NOT_THE_USERS = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")

    def __init__(self, session_id: str | None = None) -> None:
        self._session_id = session_id
        self._last: datetime | None = None

    @staticmethod
    def recognises(value: Json) -> bool:
        return "type" in value and any(key in value for key in ("sessionId", "parentUuid", "leafUuid"))

    def take(self, value: Json) -> Iterator[Item]:
        if value.get("type") not in ("user", "assistant") or any(map(value.get, self._NOT_THE_USERS)):
            return
        line = msgspec.convert(value, _Line)
        if not (text := said(line.type, line.message.get("content"))):
            return
        self._session_id = self._session_id or line.session_id or line.uuid or "claude-code"
        session_id = line.session_id or self._session_id
        self._last = when(line.timestamp, "timestamp") or self._last
        turn = foreign(
            self.ORIGIN,
            line.uuid or f"{session_id} {line.timestamp} {text}",
            self._last,
            type="turn",
            session_id=session_id,
            role=line.type,
            content=text,
            branch=line.git_branch or None,
        )
        turn.folder = line.cwd
        turn.stand_in = stand_in(session_id, text) if line.type == "assistant" else None
        yield turn


class _Opening(msgspec.Struct):
    id: str | None = None
    cwd: str | None = None
    timestamp: Any = None


class Codex(Reader):
    """A turn is there as an event and as a response item. The items serve where there are no events."""

    name = "Codex"
    _EVENT_ROLES = (("user_message", "UserMessage", "user"), ("agent_message", "AgentMessage", "assistant"))

    def __init__(self) -> None:
        self._opening = _Opening()
        self._last: datetime | None = None
        self._streams: dict[str, list[tuple[str, ImportedRecord]]] = {"event_msg": [], "response_item": []}
        self._last_event: tuple[object, str, str] = (None, "", "")

    @staticmethod
    def recognises(value: Json) -> bool:
        kinds = ("session_meta", "event_msg", "response_item", "turn_context")
        return value.get("type") in kinds and "payload" in value

    def take(self, value: Json) -> Iterator[Item]:
        kind, payload = value.get("type"), value.get("payload")
        if kind == "session_meta" and not self._opening.id:
            self._opening = msgspec.convert(payload, _Opening)
            self._last = when(self._opening.timestamp or value.get("timestamp"), "timestamp")
        elif kind in ("event_msg", "response_item") and isinstance(payload, dict):
            role, text = self._event(payload) if kind == "event_msg" else _response(payload)
            if text:
                self._last = when(value.get("timestamp"), "timestamp") or self._last
                self._keep(self._streams[kind], role, text)
        return iter(())

    def finish(self) -> Iterator[Located]:
        return iter(self._streams["event_msg"] or self._streams["response_item"])

    def _event(self, payload: Json) -> tuple[str, str]:
        form, item = payload.get("type"), payload.get("item")
        item = item if form == "item_completed" and isinstance(item, dict) else {}
        for older, newer, role in self._EVENT_ROLES:
            if form == older or item.get("type") == newer:
                text = said(role, item.get("content") or payload.get("message"))
                last, self._last_event = self._last_event, (form, role, text)
                if last[1:] == (role, text) and last[0] != form:  # one turn, in both forms of event
                    self._last_event = (None, "", "")
                    break
                return role, text
        return "", ""

    def _keep(self, stream: list[tuple[str, ImportedRecord]], role: str, text: str) -> None:
        self._opening.id = self._opening.id or source_of("codex", f"{self._last} {text}").hex()[2:18]
        name = f"{self._opening.id} {len(stream)} {text}"
        turn = foreign(
            "codex", name, self._last, type="turn", session_id=self._opening.id, role=role, content=text
        )
        turn.folder = self._opening.cwd
        stream.append((self.where, turn))


def _response(payload: Json) -> tuple[str, str]:
    role = payload.get("role")
    if payload.get("type") != "message" or role not in ("user", "assistant"):
        return "", ""
    return role, said(role, payload.get("content"))
