"""The data exports of ChatGPT and Claude. Each conversation becomes a session of turns."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from trinitas.errors import InvalidInput
from trinitas.exchange.formats.reader import Json, Reader, text_of, when
from trinitas.exchange.items import Item, Problem, foreign, source_of

_ROLES = {"human": "user", "user": "user", "assistant": "assistant", "tool": "tool"}
_NOT_SAID = ("user_editable_context", "model_editable_context", "thoughts", "reasoning_recap")


class _Said(NamedTuple):
    id: str | None
    role: str | None
    text: str
    time: Any


def _turns(
    origin: str, id: str | None, title: str | None, began: Any, said: Iterable[_Said]
) -> Iterator[Item]:
    session_id = id or source_of(origin, f"{title} {began}").hex()[2:18]
    last: datetime | None = None
    for number, (name, sender, text, time) in enumerate(said, 1):
        if not (text and (role := _ROLES.get(sender or ""))):
            continue
        try:
            last = when(time, "Its time") or last or when(began, "The conversation's time")
        except InvalidInput as error:
            yield Problem(f"Message {number} of {title or session_id!r}: {error}")
            continue
        yield foreign(
            origin,
            f"{session_id} {name or number}",
            last,
            type="turn",
            session_id=session_id,
            role=role,
            content=text,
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


class ChatGpt(Reader):
    """Only the branch that the user ended on is read: answers that were regenerated are left out."""

    name = "ChatGPT"

    @staticmethod
    def recognises(value: Json) -> bool:
        return isinstance(value.get("mapping"), dict)

    def take(self, value: Json) -> Iterator[Item]:
        talk = msgspec.convert(value, _GptConversation)
        path: dict[str, _GptMessage | None] = {}
        place = talk.current_node if talk.current_node in talk.mapping else _last_leaf(talk.mapping)
        while place in talk.mapping and place not in path:
            path[place] = talk.mapping[place].message
            place = talk.mapping[place].parent
        said = (
            _Said(id, str(message.author.get("role")), _gpt_text(message), message.create_time)
            for id, message in reversed(path.items())
            if message
        )
        return _turns("chatgpt", talk.conversation_id or talk.id, talk.title, talk.create_time, said)


def _last_leaf(mapping: dict[str, _Node]) -> str | None:
    parents = {node.parent for node in mapping.values()}
    return next((id for id in reversed(mapping) if id not in parents), None)


def _gpt_text(message: _GptMessage) -> str:
    content, marks = message.content or {}, message.metadata or {}
    if content.get("content_type") in _NOT_SAID or marks.get("is_visually_hidden_from_conversation"):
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


class Claude(Reader):
    name = "Claude"

    @staticmethod
    def recognises(value: Json) -> bool:
        return "chat_messages" in value or ("uuid" in value and isinstance(value.get("messages"), list))

    def take(self, value: Json) -> Iterator[Item]:
        talk = msgspec.convert(value, _ClaudeConversation)
        said = (
            _Said(message.uuid, message.sender or message.role, _claude_text(message), message.created_at)
            for message in talk.chat_messages or talk.messages or ()
        )
        return _turns("claude", talk.uuid, talk.name, talk.created_at, said)


def _claude_text(message: _ClaudeMessage) -> str:
    attached = [
        f"[{one.file_name or 'attachment'}]\n{one.extracted_content}"
        for one in message.attachments or ()
        if one.extracted_content
    ]
    # `text` repeats every block, so it is no stand-in for a message that only thinks or uses a tool.
    kinds = (
        [block.get("type", "text") for block in message.content if isinstance(block, dict)]
        if isinstance(message.content, list)
        else []
    )
    fallback = message.text if "text" in kinds or not kinds else None
    return text_of([text_of(message.content) or text_of(fallback), *attached])
