"""The data exports of ChatGPT and Claude. Each conversation becomes a session of turns."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from trinitas.errors import InvalidInput
from trinitas.exchange.formats.reader import Json, JsonReader, parse_time
from trinitas.exchange.items import Item, Problem, foreign, source_of
from trinitas.hosts.known.transcripts import text_of

_ROLES = {"human": "user", "user": "user", "assistant": "assistant", "tool": "tool"}
_HIDDEN_CONTENT_TYPES = ("user_editable_context", "model_editable_context", "thoughts", "reasoning_recap")


class _Message(NamedTuple):
    id: str | None
    sender: str | None
    text: str
    time: Any


def _turns(
    origin: str, conversation_id: str | None, title: str | None, started: Any, messages: Iterable[_Message]
) -> Iterator[Item]:
    """Yield a conversation's turns. A message without a time gets that of the one before it."""
    session_id = conversation_id or source_of(origin, f"{title} {started}").hex()[2:18]
    time: datetime | None = None
    for number, message in enumerate(messages, 1):
        role = _ROLES.get(message.sender or "")
        if role is None or not message.text:
            continue
        try:
            time = (
                parse_time(message.time, "Its time") or time or parse_time(started, "The conversation's time")
            )
        except InvalidInput as error:
            yield Problem(f"Message {number} of {title or session_id!r}: {error}")
            continue
        yield foreign(
            origin,
            f"{session_id} {message.id or number}",
            time,
            type="turn",
            session_id=session_id,
            role=role,
            content=message.text,
            metadata={"conversation": title} if title else None,
        )


class _GptMessage(msgspec.Struct):
    author: Json = {}
    content: Json | None = None
    create_time: Any = None
    metadata: Json | None = None


class _Node(msgspec.Struct):
    parent: str | None = None
    message: _GptMessage | None = None


class _GptConversation(msgspec.Struct):
    mapping: dict[str, _Node]
    id: str | None = None
    conversation_id: str | None = None
    title: str | None = None
    create_time: Any = None
    current_node: str | None = None


class ChatGpt(JsonReader):
    """Reads the branch of each conversation that the user ended on, without regenerated answers."""

    name = "ChatGPT"

    def recognises(self, value: Json) -> bool:
        return isinstance(value.get("mapping"), dict)

    def parse(self, value: Json) -> Iterator[Item]:
        chat = msgspec.convert(value, _GptConversation)
        messages = (
            _Message(node_id, str(message.author.get("role")), _gpt_text(message), message.create_time)
            for node_id, message in _current_branch(chat)
        )
        return _turns("chatgpt", chat.conversation_id or chat.id, chat.title, chat.create_time, messages)


def _current_branch(chat: _GptConversation) -> list[tuple[str, _GptMessage]]:
    """Return the messages from the root to the current node, each with its node's id."""
    nodes = chat.mapping
    branch: dict[str, _GptMessage | None] = {}
    node_id = chat.current_node if chat.current_node in nodes else _last_leaf(nodes)
    while node_id in nodes and node_id not in branch:  # a damaged file may have a cycle
        branch[node_id] = nodes[node_id].message
        node_id = nodes[node_id].parent
    return [(node_id, message) for node_id, message in reversed(branch.items()) if message]


def _last_leaf(mapping: dict[str, _Node]) -> str | None:
    parents = {node.parent for node in mapping.values()}
    return next((id for id in reversed(mapping) if id not in parents), None)


def _gpt_text(message: _GptMessage) -> str:
    content, flags = message.content or {}, message.metadata or {}
    if content.get("content_type") in _HIDDEN_CONTENT_TYPES or flags.get(
        "is_visually_hidden_from_conversation"
    ):
        return ""
    return text_of(content.get("parts")) or text_of(content.get("text"))


class _Attachment(msgspec.Struct):
    file_name: str | None = None
    extracted_content: str | None = None


class _ClaudeMessage(msgspec.Struct):
    uuid: str | None = None
    sender: str | None = None
    role: str | None = None
    text: Any = None
    content: Any = None
    created_at: Any = None
    attachments: list[_Attachment] | None = None


class _ClaudeConversation(msgspec.Struct):
    uuid: str | None = None
    name: str | None = None
    created_at: Any = None
    chat_messages: list[_ClaudeMessage] | None = None
    messages: list[_ClaudeMessage] | None = None


class Claude(JsonReader):
    """Reads each conversation, with the text of its attachments."""

    name = "Claude"

    def recognises(self, value: Json) -> bool:
        return "chat_messages" in value or ("uuid" in value and isinstance(value.get("messages"), list))

    def parse(self, value: Json) -> Iterator[Item]:
        chat = msgspec.convert(value, _ClaudeConversation)
        messages = (
            _Message(message.uuid, message.sender or message.role, _claude_text(message), message.created_at)
            for message in chat.chat_messages or chat.messages or ()
        )
        return _turns("claude", chat.uuid, chat.name, chat.created_at, messages)


def _claude_text(message: _ClaudeMessage) -> str:
    attached = [
        f"[{one.file_name or 'attachment'}]\n{one.extracted_content}"
        for one in message.attachments or ()
        if one.extracted_content
    ]
    text = text_of(message.content)
    if not text and not _has_only_other_blocks(message.content):
        text = text_of(message.text)
    return text_of([text, *attached])


def _has_only_other_blocks(content: Any) -> bool:
    """Return whether a message only thinks or uses tools. Its `text` repeats that, so it must not be used."""
    if not isinstance(content, list):
        return False
    types = [block.get("type", "text") for block in content if isinstance(block, dict)]
    return bool(types) and "text" not in types
