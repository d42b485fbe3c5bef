"""What all transcript readers share: their interface, and the cleaning of a message's text."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from trinitas import times
from trinitas.events import unstored, withdrawals
from trinitas.events.event import Event, reply_stand_in
from trinitas.events.report import LeftOut
from trinitas.events.work_folders import WorkFolders
from trinitas.files import json_values
from trinitas.redaction import private_sections
from trinitas.results.budget import Json
from trinitas.store import sources

Read = Event | LeftOut | json_values.Problem
"""What a reader finds in a transcript."""

INJECTED_TAG = "trinitas-memory"
"""The tag around what our hooks inject, which must not be stored again."""

# Why a reader leaves something out, in the words that an import reports.
REWOUND = "turns and actions that you rewound, since the session went on without them"
OF_SUBAGENTS = "entries of subagents, whose reports are in their parents' sessions"
FROM_THE_HOST = "messages that the host or another agent wrote, and you did not"

# These rules are for hosts whose readers have none of their own. Some messages are identified by their
# cleaned text, so a change here makes stores import those messages again.
_INJECTED_TAGS = f"""{INJECTED_TAG} system-reminder command-name command-message command-args
    task-notification local-command-stdout local-command-stderr local-command-caveat bash-stdout bash-stderr
    ide_opened_file ide_selection user-prompt-submit-hook environment_context user_instructions INSTRUCTIONS
    skill turn_aborted"""
# A skill called with the user's own words. A host's built-in commands start with <command-name> instead.
_SKILL_CALL = (
    r"<command-message>[^<]*</command-message>\s*<command-name>([^<]*)</command-name>\s*<command-args>(?!<)"
)
_GENERATED_PREFIXES = (
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "[Request interrupted",
    "# AGENTS.md ins",
)
# How hosts, and the tools that echo them, spell the brackets of our tag.
_ESCAPED_BRACKETS = (
    ("&lt;", "&gt;"),
    ("&lt;", ">"),
    ("&amp;lt;", "&amp;gt;"),
    ("\\u003c", "\\u003e"),
    ("\\<", "\\>"),
)
_TEXT_BLOCK_TYPES = ("text", "input_text", "output_text")


class Entry(msgspec.Struct):
    """When and where something in a transcript happened. A reader makes its events from this."""

    origin: str
    """The id of the host."""
    key: str
    """Unique among the host's events. Their sources are made from it, so it must never change."""
    session_id: str
    location: str = ""
    time: datetime | None = None
    branch: str | None = None
    folder: str | None = None
    id: str | None = None
    """The host's own id for the entry."""
    is_scripted: bool = False
    """Whether it is part of a one-shot run."""
    remote: str | None = None

    @property
    def source(self) -> str:
        """Made without a private section, since a short one could be guessed from the digest."""
        return sources.foreign(self.origin, private_sections.for_naming(self.key)).hex()

    def keyed(self, key: str) -> "Entry":
        """Return a copy with another key."""
        return msgspec.structs.replace(self, key=key)

    def event(self, role: str, text: str, **fields: Any) -> Event:
        """Return the event that happened here. `fields` are further fields of `Event`."""
        event = Event(
            self.source,
            role,
            text,
            times.iso(self.time or times.now()),
            branch=self.branch,
            stand_in=reply_stand_in(self.session_id, text) if role == "assistant" else None,
            session_id=self.session_id,
            origin=self.origin,
            folder=self.folder,
            remote=self.remote,
            location=self.location,
            **fields,
        )
        if private_sections.for_naming(self.key) != self.key:
            event.former_source = sources.foreign(self.origin, self.key).hex()
        if self.is_scripted:
            event.mark_as_scripted()
        return event


class TranscriptReader:
    """Turns the entries of one transcript into events, for hooks, `learn` and import alike."""

    origin: str
    """The id of the host."""
    name: str
    """The format's name, as users see it."""

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        """`session_id` and `folder` are used for entries that name no session or working directory."""
        self.session_id = session_id
        self.folder = folder
        self.path: Path | None = None
        """The transcript's file, if it is known. The files around it may show who gave the prompts."""
        self.has_had_a_start_event: bool | None = None
        """Whether the host told the hooks of the session's start. None outside a hook."""
        self.forked_from: str | None = None
        """The session that this one began as a copy of, if the entries so far have named it."""
        self.left_out: Counter[str] = Counter()
        """How much it has left out on purpose, by the reason."""
        self.withdrawals: list[Event] = []
        """The withdrawals that `read` has yet to give."""
        self.has_met_a_rewind = False
        """Whether the last entries may have undone some that `read` gave earlier, or that it never saw."""
        self._unstored = unstored.Collector()
        self._first_folder: str | None = None
        self._folders: WorkFolders | None = None

    def read(self, values: Iterable[json_values.Value], prefix: str = "") -> Iterator[tuple[str, Read]]:
        """Yield what some entries hold, each with its location. A bad entry costs only itself."""
        yield from json_values.parsed(self._unstored.noting(values, prefix), self.parse, prefix)
        events = self._unstored.attached(list(self.finish()))
        withdrawn, self.withdrawals = self.withdrawals, []
        for event in withdrawn + events:
            if event.session_id != self.forked_from:
                event.forked_from = self.forked_from
            yield event.location, event
        for reason, number in (+self.left_out).items():
            yield prefix.removesuffix(", "), LeftOut(reason, number)
        self.left_out.clear()

    def events_in(self, lines: bytes) -> list[Event]:
        """Return the events in some lines of JSON. Entries that cannot be read are passed over."""
        text = io.TextIOWrapper(io.BytesIO(lines), "utf-8", "replace")
        items = self.read(json_values.values(text, named_as_lines=True))
        return [item for _, item in items if isinstance(item, Event)]

    def withdraw(self, events: Iterable[Event], session_id: str) -> None:
        """Take back events that the user has rewound in a session. A hook may have stored them."""
        self.withdrawals += [withdrawals.of(event, session_id) for event in events]

    def note_folder(self, folder: str | None) -> None:
        """Note the working directory of an entry."""
        self._first_folder = self._first_folder or folder

    def in_project(self, path: str, folder: str, *, changed: bool) -> tuple[str, str] | None:
        """Return a file's path from the top of its project, and that top. `folder` is the agent's own."""
        self.note_folder(folder)
        if self._folders is None or self._folders.first_folder != self._first_folder:
            self._folders = WorkFolders(self._first_folder or "")
        return self._folders.file(path, folder, anywhere=changed)

    def recognises(self, entry: Json) -> bool:
        """Return whether an entry shows that the file is this host's transcript."""
        raise NotImplementedError

    def parse(self, entry: Json, location: str) -> None:
        """Take in an entry. Raise `InvalidInput` or `msgspec.ValidationError` for a bad one."""
        raise NotImplementedError

    def finish(self) -> Iterable[Event]:
        """Return the events in the entries so far. They wait for this, since a later entry may undo one."""
        raise NotImplementedError

    def awaits_results(self) -> bool:
        """Return whether a tool that was called since the last prompt has yet to give its result."""
        return False

    def checkpoint(self) -> Json:
        """Return what a new reader must know to go on from here. It holds nothing that was said."""
        return {"first_folder": self._first_folder}

    def resume(self, checkpoint: Json) -> None:
        """Go on from another reader's `checkpoint`, in the middle of the same file."""
        self._first_folder = checkpoint.get("first_folder")


def message_text(role: str, content: Any) -> str:
    """Return what the user or the assistant wrote, without anything that the host or a hook inserted."""
    text = text_of(content)
    if role == "user":
        text = _unwrap_skill_call(text)
        if text.startswith(_GENERATED_PREFIXES):
            return ""
    return without_blocks(text, _INJECTED_TAGS.split())


def text_of(content: Any) -> str:
    """Return the text in a string or a list of blocks, without thinking, tool calls and tool output."""
    blocks = content if isinstance(content, list) else [content if isinstance(content, str) else ""]
    texts = [_block_text(block) for block in blocks]
    return "\n\n".join(text for text in texts if text)


def _block_text(block: Any) -> str:
    if isinstance(block, dict) and str(block.get("type", "text")).lower() in _TEXT_BLOCK_TYPES:
        block = block.get("text")
    return block.strip() if isinstance(block, str) else ""


def _unwrap_skill_call(text: str) -> str:
    """Turn the markup of a skill call back into what the user typed, such as `/review the parser`."""
    call = re.match(_SKILL_CALL, text)
    if call is None:
        return text
    arguments = text[call.end() :].rpartition("</command-args>")[0]
    return f"{call[1]} {arguments}"


def without_blocks(text: str, tags: Sequence[str]) -> str:
    """Return a text without the blocks that have these tags. One that is quoted in backticks stays."""
    if "<" in text:
        text = _without_blocks_in(text, tags, "<", ">")
    if INJECTED_TAG in tags:
        for left, right in _ESCAPED_BRACKETS:
            if f"{left}{INJECTED_TAG}" in text:
                text = _without_blocks_in(text, [INJECTED_TAG], left, right)
    return text.strip()


def without_injections(text: str) -> str:
    """Return a text without what our hooks injected."""
    return without_blocks(text, [INJECTED_TAG])


def _without_blocks_in(text: str, tags: Sequence[str], left: str, right: str) -> str:
    """Remove the blocks whose tags stand between these two brackets."""
    kept = []
    position = 0
    unclosed: set[str] = set()  # searching for these again would take quadratic time
    opening_tag = rf"(?<!`){re.escape(left)}({'|'.join(tags)})(?: [^<>]{{0,200}})?{re.escape(right)}"
    for opening in re.finditer(opening_tag, text):
        tag = opening[1]
        if opening.start() < position or tag in unclosed:
            continue
        closing = f"{left}/{tag}{right}"
        end = text.find(closing, opening.end())
        if end < 0:
            unclosed.add(tag)
            continue
        kept.append(text[position : opening.start()])
        position = end + len(closing)
    kept.append(text[position:])
    return "".join(kept)
