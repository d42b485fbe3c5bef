"""ChatGPT's data export: conversations, and the canvases in them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from trinitas.events.readers.base import text_of
from trinitas.events.report import LeftOut
from trinitas.exchange.formats import chats
from trinitas.exchange.formats.base import JsonReader
from trinitas.exchange.formats.chats import Message
from trinitas.exchange.items import Item
from trinitas.files.json_fields import decoded, object_in, objects_in, string_in
from trinitas.results.budget import Json

_THINKING_TYPES = ("thoughts", "reasoning_recap")
_HIDDEN_TYPES = ("user_editable_context", "model_editable_context")
_CANVAS_TOOL = "canmore"
_SEARCH_TOOLS = ("browser", "web", "web.run", "myfiles_browser")
_WHOLE_TEXT = (".*", "(?s).*", "^.*$", r"[\s\S]*")
_BROKEN_CANVAS = "canvases that ChatGPT did not finish writing, and so never showed"

# Most markup in answers has the form U+E200, a kind, arguments that each follow a U+E202, and U+E201.
# An answer that was stopped may end inside its markup.
_MARKUP = re.compile(r"( ?)\ue200(\w{1,40})(?:\ue202([^\ue200\ue201]*+))?(?:\ue201|\Z)")
_CITED_PASSAGE = re.compile(r"\ue203([^\ue203\ue204]*+)\ue204\ue206?")
_OLDER_CITATION = re.compile(r" ?【[\w:]{1,40}†[^【】\n]{0,300}】")
_WRITING_BLOCK = re.compile(r"^:::writing\{[^\n]*+\n((?:(?!:::)[^\n]*+\n)*+):::$", re.MULTILINE)


class _Message(msgspec.Struct):
    author: Json = {}
    content: Json | None = None
    create_time: Any = None
    metadata: Json | None = None
    recipient: Any = None


class _Node(msgspec.Struct):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(msgspec.Struct):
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
        chat = msgspec.convert(value, _Conversation)
        id = chat.conversation_id or chat.id
        return chats.turns("chatgpt", id, chat.title, chat.create_time, _messages(chat))


class _Canvases:
    """The canvases of one conversation. A change does not say which it is for, so it goes to the newest."""

    def __init__(self) -> None:
        self._documents = chats.Documents()
        self._name = ""

    def read(self, call: Message) -> Message | LeftOut:
        """Return the text that a call to the canvas tool writes."""
        arguments = object_in(decoded(call.text))
        if not arguments:
            return LeftOut(_BROKEN_CANVAS)
        if "content" in arguments:
            self._name = string_in(arguments, "name")
            return chats.written(call, self._name, self._write(string_in(arguments, "content")))
        texts = [self._update(update) for update in objects_in(arguments.get("updates"))]
        texts += [string_in(comment, "comment") for comment in objects_in(arguments.get("comments"))]
        return chats.written(call, self._name, None if None in texts else text_of(texts))

    def _write(self, text: str) -> str | None:
        return self._documents.write(self._name, without_markup(text))

    def _update(self, update: Json) -> str | None:
        pattern, new = string_in(update, "pattern"), string_in(update, "replacement")
        if pattern in _WHOLE_TEXT:
            return self._write(new)
        # A file's own regular expression could run for ever, so it is only looked for as plain text.
        old = re.sub(r"\\(\W)", r"\1", pattern)
        return self._documents.edit(self._name, old, without_markup(new))


def _messages(chat: _Conversation) -> Iterator[Message | LeftOut]:
    """Yield what is on the branch from the root to the current node."""
    parents = {id: node.parent for id, node in chat.mapping.items()}
    leaf = chat.current_node if chat.current_node in parents else _last_leaf(parents)
    unread = {id: node.message for id, node in chat.mapping.items() if node.message}
    canvases = _Canvases()
    for id in chats.branch_to(leaf, parents):
        if id in unread:
            yield from _read(id, unread.pop(id), canvases)
    yield LeftOut(chats.OTHER_BRANCHES, len(unread))


def _last_leaf(parents: dict[str, str | None]) -> str | None:
    with_children = set(parents.values())
    return next((id for id in reversed(parents) if id not in with_children), None)


def _read(id: str, given: _Message, canvases: _Canvases) -> Iterator[Message | LeftOut]:
    content, recipient = given.content or {}, str(given.recipient or "all")
    parts = content.get("parts")
    text = text_of(parts) or text_of(content.get("text"))
    message = Message(id, string_in(given.author, "role"), text, given.create_time)
    if content.get("content_type") in _THINKING_TYPES:
        yield LeftOut(chats.THINKING)
    elif recipient.startswith(_CANVAS_TOOL):
        yield canvases.read(message)
    elif string_in(given.author, "name").startswith(_CANVAS_TOOL):  # it only confirms the call
        return
    elif content.get("content_type") in _HIDDEN_TYPES:
        yield LeftOut(chats.HIDDEN)
    elif object_in(given.metadata).get("is_visually_hidden_from_conversation"):
        yield LeftOut(chats.HIDDEN, bool(text))
    elif recipient in _SEARCH_TOOLS or (recipient != "all" and object_in(decoded(text))):
        yield LeftOut(chats.TOOL_CALLS)
    else:
        yield message._replace(text=without_markup(text).strip())
        yield LeftOut(chats.ATTACHMENTS, sum("text" not in part for part in objects_in(parts)))


def without_markup(text: str) -> str:
    """Return a text without citations and widgets. Names, links and formulas stay as words."""
    text = _MARKUP.sub(_shown_for, text)
    text = _CITED_PASSAGE.sub(r"\1", text)
    text = _WRITING_BLOCK.sub(lambda block: block[1].rstrip("\n"), text)
    return _OLDER_CITATION.sub("", text)


def _shown_for(markup: re.Match[str]) -> str:
    space, kind, arguments = markup[1], markup[2], markup[3] or ""
    words = _words_in(kind, arguments)
    if words:
        return space + words
    word_follows = markup.string[markup.end() : markup.end() + 1].isalnum()
    return space if word_follows else ""


def _words_in(kind: str, arguments: str) -> str:
    if kind in ("entity", "product_entity"):
        fields = decoded(arguments)
        has_name = isinstance(fields, list) and len(fields) > 1 and isinstance(fields[1], str)
        return str(fields[1]) if has_name else ""
    if kind in ("url", "link_title"):
        label, _, address = arguments.partition("\ue202")
        return f"[{label}]({address})" if address.startswith("http") else label
    if kind == "genui":
        widgets = object_in(decoded(arguments)).items()
        return " ".join(string_in(widget, "content") for name, widget in widgets if name.startswith("math"))
    return ""
