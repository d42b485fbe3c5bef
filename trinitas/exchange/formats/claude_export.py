"""Claude's data export: conversations with their artifacts and files, projects, and Claude's own memory."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.events.readers.base import text_of, without_blocks
from trinitas.events.report import LeftOut
from trinitas.exchange.formats import chats
from trinitas.exchange.formats.base import JsonReader, parse_time
from trinitas.exchange.formats.chats import Message
from trinitas.exchange.items import PICTURES, Item, replaceable
from trinitas.files import pictures
from trinitas.files.json_fields import object_in, objects_in, string_in
from trinitas.results.budget import Json

_ORIGIN = "claude"
_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_DOCUMENT_TOOLS = ("artifacts", "create_file", "str_replace")
_ARTIFACT_TAG = re.compile(r"</?antArtifact\b[^<>]*>")
_EXAMPLE_PROJECTS = "example projects, which come with every account"


class _Attachment(msgspec.Struct):
    file_name: str | None = None
    extracted_content: str | None = None


class _Message(msgspec.Struct):
    uuid: str | None = None
    parent_message_uuid: str | None = None
    sender: str | None = None
    role: str | None = None
    text: Any = None
    content: Any = None
    created_at: Any = None
    attachments: list[_Attachment] | None = None
    files: Any = None


class _Conversation(msgspec.Struct):
    uuid: str | None = None
    name: str | None = None
    created_at: Any = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message] | None = None
    messages: list[_Message] | None = None


class _ProjectDocument(msgspec.Struct):
    uuid: str | None = None
    filename: str | None = None
    content: str | None = None
    created_at: Any = None


class _Project(msgspec.Struct):
    uuid: str
    name: str | None = None
    description: str | None = None
    prompt_template: str | None = None
    is_starter_project: bool | None = None
    created_at: Any = None
    docs: list[_ProjectDocument] | None = None


class _Memories(msgspec.Struct):
    account_uuid: str | None = None
    conversations_memory: str | None = None
    project_memories: dict[str, str | None] | None = None


class Claude(JsonReader):
    """Reads `conversations.json`, `projects.json` and `memories.json`."""

    name = "Claude"

    def recognises(self, value: Json) -> bool:
        is_chat = "chat_messages" in value or ("uuid" in value and isinstance(value.get("messages"), list))
        return is_chat or _is_project(value) or _is_memories(value)

    def parse(self, value: Json) -> Iterator[Item]:
        if _is_project(value):
            return _project_notes(msgspec.convert(value, _Project))
        if _is_memories(value):
            return _memory_notes(msgspec.convert(value, _Memories))
        chat = msgspec.convert(value, _Conversation)
        return chats.turns(_ORIGIN, chat.uuid, chat.name, chat.created_at, _messages(chat))


def _is_project(value: Json) -> bool:
    return "uuid" in value and ("docs" in value or "prompt_template" in value)


def _is_memories(value: Json) -> bool:
    return "conversations_memory" in value or "project_memories" in value


# Conversations


def _messages(chat: _Conversation) -> Iterator[Message | LeftOut]:
    """Yield what was said and written on the branch that the user ended on."""
    listed = chat.chat_messages or chat.messages or []
    by_id = {message.uuid or str(number): message for number, message in enumerate(listed, 1)}
    branch = _current_branch(by_id, chat.current_leaf_message_uuid)
    documents, titles = chats.Documents(), dict[str, str]()
    for id in branch:
        given = by_id[id]
        message = Message(id, given.sender or given.role, _text(given), given.created_at)
        yield message
        for number, block in enumerate(objects_in(given.content)):
            if block.get("type") == "thinking":
                yield LeftOut(chats.THINKING)
            elif block.get("type") == "tool_use":
                yield _document(message._replace(id=f"{id} {number}"), block, documents, titles)
        with_text = {one.file_name or "" for one in given.attachments or () if one.extracted_content}
        files = [string_in(file, "file_name") for file in objects_in(given.files)]
        yield LeftOut(chats.ATTACHMENTS, sum(name not in with_text for name in files))
    yield LeftOut(chats.OTHER_BRANCHES, len(by_id) - len(branch))


def _current_branch(messages: dict[str, _Message], leaf: str | None) -> list[str]:
    """Return the ids up to `leaf`, or else up to the newest message. Older exports have no branches."""
    if not any(message.parent_message_uuid in messages for message in messages.values()):
        return list(messages)
    parents: dict[str, str | None] = {}
    previous = None
    for id, message in messages.items():
        parent = message.parent_message_uuid
        # A gap in the export must not cost all that came before it.
        parents[id] = parent if parent in messages or parent == _NO_PARENT else previous
        previous = id
    if leaf not in messages:
        with_children = set(parents.values())
        leaves = [id for id in reversed(messages) if id not in with_children]
        leaf = max(leaves, key=lambda id: _sent_at(messages[id]), default=previous)
    return chats.branch_to(leaf, parents)


def _sent_at(message: _Message) -> int:
    """Return a message's time in milliseconds, or 0 if it has none that can be read."""
    with contextlib.suppress(InvalidInput):
        time = parse_time(message.created_at, "created_at")
        return times.to_ms(time) if time else 0
    return 0


def _text(message: _Message) -> str:
    """Return what a message says, followed by the text of its attachments."""
    text = text_of(message.content)
    if not text and not _has_only_other_blocks(message.content):
        text = text_of(message.text)
    if (message.sender or message.role) == "assistant" and "<ant" in text:  # artifacts once were in the text
        text = pictures.without_embedded(_ARTIFACT_TAG.sub("", without_blocks(text, ["antThinking"])))
    attached = [
        f"[{one.file_name or 'attachment'}]\n{_unless_picture(one.file_name, one.extracted_content)}"
        for one in message.attachments or ()
        if one.extracted_content
    ]
    return text_of([text, *attached])


def _unless_picture(name: str | None, text: str) -> str:
    return "" if pictures.is_picture(name or "", text) else text


def _has_only_other_blocks(content: Any) -> bool:
    """Return whether a message only thinks or uses tools. Its `text` repeats that, so it must not be used."""
    types = [block.get("type", "text") for block in objects_in(content)]
    return bool(types) and "text" not in types


def _document(
    message: Message, call: Json, documents: chats.Documents, titles: dict[str, str]
) -> Message | LeftOut:
    """Return the text that a tool's call writes. `titles` has those of the artifacts so far, by id."""
    if call.get("name") not in _DOCUMENT_TOOLS:
        return LeftOut(chats.TOOL_CALLS)
    arguments = object_in(call, "input")
    key = string_in(arguments, "id") or string_in(arguments, "path")
    name = titles[key] = string_in(arguments, "title") or titles.get(key) or key.rpartition("/")[2]
    whole = string_in(arguments, "content") or string_in(arguments, "file_text")
    if whole:
        return chats.written(message, name, documents.write(key, whole))
    old, new = string_in(arguments, "old_str"), string_in(arguments, "new_str")
    return chats.written(message, name, documents.edit(key, old, new))


# Projects and memory


def _project_notes(project: _Project) -> Iterator[Item]:
    """Yield a project's description, its instructions and its documents."""
    if project.is_starter_project:
        yield LeftOut(_EXAMPLE_PROJECTS)
        return
    name, created_at = project.name or "Project", parse_time(project.created_at, "created_at")
    about = {"project": name}
    for part, text in (("description", project.description), ("instructions", project.prompt_template)):
        if text and text.strip():
            key = f"{project.uuid} {part}"
            yield replaceable(_ORIGIN, key, created_at, title=f"{name}: {part}", content=text, metadata=about)
    for document in project.docs or ():
        text = (document.content or "").strip()
        if not text:
            yield LeftOut(chats.ATTACHMENTS)
        elif pictures.is_picture(document.filename or "", text):
            yield LeftOut(PICTURES)
        else:
            yield replaceable(
                _ORIGIN,
                f"{project.uuid} {document.uuid or document.filename}",
                parse_time(document.created_at, "created_at") or created_at,
                type="document",
                title=document.filename,
                content=pictures.without_encoded(text),
                metadata=about,
            )


def _memory_notes(memories: _Memories) -> Iterator[Item]:
    """Yield what Claude has noted about the user, and about each project."""
    texts = {"chats": memories.conversations_memory} | (memories.project_memories or {})
    for subject, text in texts.items():
        if text and text.strip():
            title = "Claude's memory of your chats" if subject == "chats" else "Claude's memory of a project"
            key = f"{memories.account_uuid} memory {subject}"
            yield replaceable(_ORIGIN, key, None, title=title, content=text)
