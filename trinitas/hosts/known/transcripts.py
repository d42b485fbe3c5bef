"""What all transcript readers share: their interface, and the cleaning of a message's text."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar

import msgspec

Json = dict[str, Any]

INJECTED_TAG = "trinitas-memory"
"""The tag around what our hooks inject, which must not be stored again."""

# These rules apply to every host. Some messages are identified by their cleaned text, so a change here makes
# stores import those messages again. The patterns are compiled on first use, since most hooks need neither.
_INJECTED_TAGS = f"""{INJECTED_TAG} system-reminder command-name command-message command-args
    task-notification local-command-stdout local-command-stderr local-command-caveat bash-stdout bash-stderr
    ide_opened_file ide_selection user-prompt-submit-hook environment_context user_instructions INSTRUCTIONS
    skill turn_aborted"""
_OPENING_TAG = rf"<({'|'.join(_INJECTED_TAGS.split())})(?: [^<>]{{0,200}})?>"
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
_TEXT_BLOCK_TYPES = ("text", "input_text", "output_text")


class Message(msgspec.Struct, kw_only=True):
    """One thing that the user or the assistant said."""

    key: str
    """Unique among the host's messages. Stores recognise a message by it, so it must never change."""
    location: str
    """Where it is in the file, for error messages."""
    session_id: str
    role: str
    text: str
    time: datetime | None
    branch: str | None = None
    folder: str | None = None
    """The session's working directory."""


class TranscriptReader:
    """Turns the entries of one transcript into messages, for hooks and for import alike. It does no I/O."""

    can_resume: ClassVar[bool] = False
    """Whether it can start in the middle of a file. Hooks read only what is new, so they require this."""

    def __init__(self, session_id: str | None = None) -> None:
        """`session_id` is used for entries that name no session."""
        self.session_id = session_id

    def recognises(self, entry: Json) -> bool:
        """Return whether an entry shows that the file is this host's transcript."""
        raise NotImplementedError

    def can_skip(self, line: bytes) -> bool:
        """Return whether a line is sure to hold no message, so that a hook need not parse it."""
        return False

    def parse(self, entry: Json, location: str) -> Iterable[Message]:
        """Return an entry's messages. Raise `InvalidInput` or `msgspec.ValidationError` for a bad entry."""
        raise NotImplementedError

    def finish(self) -> Iterable[Message]:
        """Return the messages that were held back until the end of the file."""
        return ()


def message_text(role: str, content: Any) -> str:
    """Return what the user or the assistant wrote, without anything that the host or a hook inserted."""
    text = text_of(content)
    if role == "user":
        text = _unwrap_skill_call(text)
        if text.startswith(_GENERATED_PREFIXES):
            return ""
    return _strip_injected(text)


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


def _strip_injected(text: str) -> str:
    kept = []
    position = 0
    unclosed: set[str] = set()  # searching for these again would take quadratic time
    for opening in re.finditer(_OPENING_TAG, text):
        tag = opening[1]
        if opening.start() < position or tag in unclosed:
            continue
        closing = f"</{tag}>"
        end = text.find(closing, opening.end())
        if end < 0:
            unclosed.add(tag)
            continue
        kept.append(text[position : opening.start()])
        position = end + len(closing)
    kept.append(text[position:])
    return "".join(kept).strip()
