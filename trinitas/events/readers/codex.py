"""Read Codex's rollout files: whose thread each line belongs to, and what was said.

`codex_tools.py` reads what the tools did.
"""

import itertools
import re
import zlib
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec

from trinitas import times
from trinitas.events.event import Event
from trinitas.events.readers import hook_requests, prompts
from trinitas.events.readers.activity_reader import ActivityReader
from trinitas.events.readers.base import (
    FROM_THE_HOST,
    OF_SUBAGENTS,
    REWOUND,
    Entry,
    message_text,
    text_of,
    without_blocks,
    without_injections,
)
from trinitas.events.readers.codex_tools import CodexTools
from trinitas.files.json_fields import decoded, object_in, string_in
from trinitas.git import remote_addresses
from trinitas.records import PLAN
from trinitas.redaction import private_sections
from trinitas.results.budget import Json
from trinitas.store import sources

_EDITOR_CONTEXT = (
    r"\s*(# (Context from my IDE setup|Files (mentioned|pasted) by the user|In app browser):"
    r"|<in-app-browser-context\b)"
)
_REQUEST_HEADING = r"## My request(?: for Codex)?:"
_ENTRY_TYPES = ("session_meta", "event_msg", "response_item", "turn_context")
# A message's role, by the type of its event in older files, and of its completed item in newer ones.
_ROLES = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
}
_HOST_TAGS = """environment_context user_instructions skill turn_aborted subagent_notification user_action
    user_shell_command hook_prompt recommended_plugins heartbeat codex_internal_context
    external_codex_apps_open_page""".split()
_HOST_BLOCK = rf"(?s)# AGENTS\.md ins.*|<({'|'.join(_HOST_TAGS)})( [^<>]*)?>.*</\1>|</?image( [^<>]*)?>"
_HEARTBEAT = r"(?s)<heartbeat>\s*<automation_id>.*</heartbeat>"
_SCRIPT_SOURCES = ("exec", "mcp")
_SUMMARY_PREFACE = "Another language model started"
_PLAN_APPROVAL = "Implement the plan."
_TIME_TO_COPY = timedelta(milliseconds=500)


class _SessionMeta(msgspec.Struct):
    id: str | None = None
    cwd: str | None = None
    timestamp: Any = None
    source: Any = None
    thread_source: Any = None
    git: Any = None
    forked_from_id: str | None = None

    @property
    def is_subagent(self) -> bool:
        return self.thread_source == "subagent" or "subagent" in object_in(self.source)


class _Progress(msgspec.Struct):
    """What the lines so far mean for those that follow."""

    thread_id: str | None = None
    is_subagent: bool = False
    remote: str | None = None
    """The repository's address, without any credentials."""
    branch: str | None = None
    """The last that Codex itself has named."""
    is_heartbeat: bool = False
    """Whether a timer began the latest turn."""
    events: int = 0
    """How many messages were logged as events. A message's number is part of its key."""
    response_items: int = 0
    last_event: tuple[str, int] | None = None
    """Its type, and a checksum of its role and text."""


class CodexTranscript(ActivityReader):
    """Reads a rollout file.

    Codex logs each message as an event and again as a response item. The events are used, or the response
    items if the file has no events.
    """

    origin = "codex"
    name = "Codex"

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        super().__init__(session_id, folder)
        self._progress = _Progress()
        self._tools = CodexTools(self)
        self._started: datetime | None = None
        self._ancestors: list[tuple[str, datetime]] = []
        """Each thread that a fork has copied, with the time before which the lines are that thread's."""
        self._messages: list[Event] = []
        self._response_items: list[Event] = []
        self._proposed_plan = ""
        self._is_free = True
        """Whether a person began the latest turn, and not in plan mode. A hook's input says neither."""

    def recognises(self, entry: Json) -> bool:
        return (entry.get("type") in _ENTRY_TYPES and "payload" in entry) or _is_early_header(entry)

    def parse(self, entry: Json, location: str) -> None:
        kind, payload = entry.get("type"), object_in(entry, "payload")
        if "payload" not in entry:  # the earliest files hold a header, and then bare response items
            kind = "session_meta" if _is_early_header(entry) else "response_item"
            payload = entry
        if self._progress.is_subagent:  # its parent has the task and the report
            self.left_out[OF_SUBAGENTS] += 1
            return
        if kind == "session_meta":
            self._parse_meta(msgspec.convert(payload, _SessionMeta), entry.get("timestamp"))
            return
        at = self._place_in_thread(location, entry.get("timestamp"))
        if kind == "event_msg":
            self._parse_event(at, payload)
        elif kind == "response_item":
            self._parse_response_item(at, payload)
        elif kind == "turn_context":  # a thread can move between a checkout and a worktree
            self.folder = string_in(payload, "cwd") or self.folder
        elif kind == "compacted":
            summary = string_in(payload, "message")
            if summary.startswith(_SUMMARY_PREFACE):
                summary = summary.partition("\n")[2]
            self.add_summary(at, summary)

    def finish(self) -> Iterable[Event]:
        self._settle()
        messages, self._messages = self._messages, []
        for event in messages:
            event.fork = self._progress.thread_id if event.session_id != self._progress.thread_id else None
        return messages

    def _settle(self) -> None:
        """Move the log's events to `_messages`, without the response items that events have repeated."""
        repeats = set(map(id, self._response_items)) if self._progress.events else set()
        self._messages += [message for message in self.log.take() if id(message) not in repeats]
        self._response_items = []

    def awaits_results(self) -> bool:
        return bool(self._tools.open_calls)

    def checkpoint(self) -> Json:
        return super().checkpoint() | {
            "progress": msgspec.to_builtins(self._progress),
            "is_free": self._is_free,
            "has_items": self._tools.has_items,
        }

    def resume(self, checkpoint: Json) -> None:
        super().resume(checkpoint)
        self._progress = msgspec.convert(checkpoint.get("progress", {}), _Progress)
        self._is_free = checkpoint.get("is_free") is not False
        self._tools.has_items = checkpoint.get("has_items") is True

    def _parse_meta(self, meta: _SessionMeta, written: Any) -> None:
        started = times.parse(meta.timestamp or written or None, "timestamp")
        if self._progress.thread_id in (None, meta.id):  # a person may resume what a script began
            self.is_scripted = meta.source in _SCRIPT_SOURCES
            if (branch := string_in(meta.git, "branch")) and branch != self._progress.branch:
                self.branch = self._progress.branch = branch
        if self._progress.thread_id is None:
            self._progress.thread_id, self.forked_from = meta.id, meta.forked_from_id
            self._progress.is_subagent = meta.is_subagent
            if not self._progress.is_subagent:
                self.folder = meta.cwd or self.folder
                self._progress.remote = remote_addresses.parse(string_in(meta.git, "repository_url"))
            self.time = self._started = started
        elif meta.id and meta.id != self._progress.thread_id and self._started:
            # A copied line either keeps its time, or gets the moment at which it was copied.
            copied = times.parse(written or None, "timestamp") or self._started
            has_new_times = copied >= self._started
            self._ancestors.append((meta.id, copied + _TIME_TO_COPY if has_new_times else self._started))
            self._started, self.forked_from = started, self.forked_from or meta.id

    def _place_in_thread(self, location: str, timestamp: Any) -> Entry:
        """Return a line's place. What a fork has copied stays its parent's, so that it is stored once."""
        at = self.place("", location, timestamp)
        at.session_id = self._progress.thread_id or at.session_id
        for thread_id, until in self._ancestors:
            if at.time and at.time < until:
                at.session_id = thread_id
        at.key, at.remote = f"{at.session_id}@{timestamp}", self._progress.remote
        return at

    def _parse_event(self, at: Entry, payload: Json) -> None:
        event_type = string_in(payload, "type")
        item = object_in(payload, "item") if event_type == "item_completed" else {}
        role = _ROLES.get(event_type) or _ROLES.get(string_in(item, "type"))
        if role:
            content = item.get("content") or payload.get("message")
            text = message_text(role, content)
            if not self._repeats_last_event(event_type, role, text):
                if not (self._progress.is_heartbeat and (item or payload).get("phase") == "commentary"):
                    self._add_message(at, role, content, self._progress.events, is_event=True)
                self._progress.events += bool(text)
        elif event_type == "exec_command_end":
            self._tools.parse_end(at, payload)
        elif event_type == "thread_rolled_back":
            self._roll_back(payload.get("num_turns"))
        elif event_type == "task_started":
            self.log.pause()
            self.log.is_learning = False
            trigger = string_in(payload.get("turn_attribution"), "turn_trigger") or "user"
            self._is_free = trigger == "user" and payload.get("collaboration_mode_kind") != "plan"
        elif item.get("type") == "HookPrompt":
            self.log.is_learning = hook_requests.asks_to_learn(text_of(item.get("fragments")))
        elif item.get("type") == "Plan":
            self._proposed_plan = string_in(item, "text")
        elif item:
            self._tools.parse_item(at, item)

    def _repeats_last_event(self, event_type: str, role: str, text: str) -> bool:
        """Return whether the event before was the same message in the other form. Some files have both."""
        public = private_sections.for_naming(text)  # the checksum is saved
        last, checksum = self._progress.last_event, zlib.crc32(f"{role} {public}".encode(errors="replace"))
        is_repeat = last is not None and last[0] != event_type and last[1] == checksum
        self._progress.last_event = None if is_repeat else (event_type, checksum)
        return is_repeat

    def _parse_response_item(self, at: Entry, payload: Json) -> None:
        kind, role = payload.get("type"), payload.get("role")
        if kind == "message" and role in ("user", "assistant"):
            self._note_folder(text_of(payload.get("content")))
            text = message_text(role, payload.get("content"))
            if role == "user" and (notice := re.fullmatch(r"(?s)<(subagent_notification)>(.*)</\1>", text)):
                fields = object_in(decoded(notice[2]))
                agent = string_in(fields, "agent_path") or string_in(fields, "agent_id")
                self._tools.add_report(at, agent, fields.get("status"))
            if text and not self._progress.events:
                content, number = payload.get("content"), self._progress.response_items
                self._response_items += self._add_message(at, role, content, number, is_event=False)
                self._progress.response_items += 1
        elif kind == "agent_message":
            heading, _, report = text_of(payload.get("content")).partition("\nPayload:\n")
            if heading.startswith("Message Type: FINAL_ANSWER"):
                at.key += f"/{payload.get('id')}"
                self.add_report(at, string_in(payload, "author").rpartition("/")[2], report)
        else:
            self._tools.parse_response_item(at, payload)

    def _note_folder(self, text: str) -> None:
        """Take the working directory from what the model was told. The earliest files have it only there."""
        if self.folder is None and text.startswith("<environment_context>"):
            self.folder = text.partition("<cwd>")[2].partition("</cwd>")[0] or None

    def _add_message(self, at: Entry, role: str, content: Any, number: int, *, is_event: bool) -> list[Event]:
        """Add a turn, and return it in a list that is empty if the host wrote all of it."""
        text = message_text(role, content)
        said = _own_words(content, is_event) if role == "user" else _reply_in(text)
        if not (text or said):
            return []
        if role == "user":
            self._progress.is_heartbeat = re.fullmatch(_HEARTBEAT, text) is not None
            self._is_free &= not self._progress.is_heartbeat
        if self._progress.thread_id is None:  # made from the first message, to be the same at every import
            name = sources.foreign("codex", f"{at.time} {private_sections.for_naming(text)}")
            self._progress.thread_id = at.session_id = name.hex()[2:18]
        # Stores know a turn by a key with its text as `message_text` gives it.
        turns = (
            [self.log.said(at.keyed(f"{at.session_id} {number} {text or said}"), role, said)] if said else []
        )
        if role == "user" and not turns:
            self.left_out[FROM_THE_HOST] += 1
        elif role == "user":
            turns[0].former_content = typed_text(text)
            if said.startswith(prompts.PLAN_TO_IMPLEMENT):
                turns[0].author = turns[0].author or "agent"
            elif said == _PLAN_APPROVAL:
                self.log.noted(at, PLAN, self._proposed_plan)
            self._proposed_plan = ""
            self._tools.start_turn()
        return turns

    def _roll_back(self, count: object) -> None:
        """Drop the last `count` prompts, and all that followed them."""
        self._settle()
        wanted = count if isinstance(count, int) else 0
        places = range(len(self._messages) - 1, -1, -1)
        prompts = (place for place in places if self._messages[place].role == "user")
        dropped = list(itertools.islice(prompts, min(max(wanted, 0), len(places))))
        self.has_met_a_rewind = True
        if dropped:
            self.withdraw(self._messages[dropped[-1] :], self._progress.thread_id or "unknown")
            self.left_out[REWOUND] += len(self._messages) - dropped[-1]
            del self._messages[dropped[-1] :]


def _is_early_header(entry: Json) -> bool:
    if entry.keys() - {"git"} == {"id", "timestamp"}:
        return bool(re.fullmatch(r"[0-9a-f-]{36}", string_in(entry, "id")))
    return {"id", "timestamp", "instructions"} <= entry.keys() and "type" not in entry


def _own_words(content: Any, is_event: bool) -> str:
    """Return what the user wrote in a message.

    Codex sends its own texts as blocks of their own. So an event with any other words was typed as it is.
    """
    blocks = [text_of([block]) for block in (content if isinstance(content, list) else [content])]
    text = text_of([block for block in blocks if not re.fullmatch(_HOST_BLOCK, block)])
    if not is_event:
        text = without_blocks(text, _HOST_TAGS)
    return prompts.unwrapped(typed_text(without_injections(text)))


def _reply_in(text: str) -> str:
    """Return a reply without its markup. One to a heartbeat counts only if it was shown to the user."""
    text = without_blocks(text, ["oai-mem-citation"])
    before, tag, rest = text.rpartition("<heartbeat>")
    if not re.fullmatch(_HEARTBEAT, tag + rest):
        return text
    message = rest.partition("<message>")[2].partition("</message>")[0]
    return "" if "<decision>DONT_NOTIFY" in rest else before.strip() or message.strip()


def typed_text(prompt: str) -> str:
    """Return a prompt without the tabs, selection and attachments before it, and nothing for a heartbeat."""
    if re.match(_EDITOR_CONTEXT, prompt):
        return re.split(_REQUEST_HEADING, prompt)[-1].strip()
    return "" if re.fullmatch(_HEARTBEAT, prompt.strip()) else prompt
