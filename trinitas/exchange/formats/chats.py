"""What the readers of ChatGPT's and Claude's exports share. A conversation becomes a session of turns."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from trinitas.errors import InvalidInput
from trinitas.events.report import LeftOut
from trinitas.exchange.formats.base import parse_time
from trinitas.exchange.items import PICTURES, Item, foreign
from trinitas.files import pictures
from trinitas.files.json_values import Problem
from trinitas.redaction import masking
from trinitas.store import sources

OTHER_BRANCHES = "messages that you regenerated or edited, since the conversation went on without them"
THINKING = "pieces of the model's thinking, which are not part of its answers"
HIDDEN = "system and hidden messages, which the chat did not show"
TOOL_CALLS = "calls to tools such as web search, which hold no document"
ATTACHMENTS = "attached pictures, recordings and other files, whose text is not in the export"

MOST_CHARACTERS_SEARCHED = 50_000_000
"""For all the edits in a conversation together. Later edits give only their new words."""
_LONGEST_CONTEXT = 2000
_ROLES = {"human": "user", "user": "user", "assistant": "assistant", "tool": "tool"}


class Message(NamedTuple):
    """Something that was said, or a document that the model wrote."""

    id: str
    sender: str | None
    text: str
    time: Any
    document: str | None = None
    """The document's name."""


class Documents:
    """The documents of one conversation, as they stand after the messages so far."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._pictures: set[str] = set()
        self._with_private: set[str] = set()
        self._searched = 0

    def write(self, name: str, text: str) -> str | None:
        """Note a document's whole text, and return it, or None if it is a picture."""
        if pictures.is_picture(name, text):
            self._pictures.add(name)
            return None
        self._pictures.discard(name)
        self._texts[name] = text
        if masking.without_private_keys(text).strip() != text.strip():
            self._with_private.add(name)
        return text

    def edit(self, name: str, old: str, new: str) -> str | None:
        """Replace a passage, and return the lines that it is now in, or None if the document is a picture."""
        if name in self._pictures:
            return None
        text = self._texts.get(name, "")
        self._searched += len(text)
        if not old or self._searched > MOST_CHARACTERS_SEARCHED or old not in text:
            return new
        before, _, after = text.partition(old)
        self._texts[name] = before + new + after
        if name in self._with_private:  # a single line of a private section would not be recognised
            return self._texts[name]
        start, end = before.rpartition("\n")[2], after.partition("\n")[0]
        return new if len(start) + len(end) > _LONGEST_CONTEXT else start + new + end


def written(message: Message, name: str, text: str | None) -> Message | LeftOut:
    """Return what `Documents` gave as a message of its own."""
    return LeftOut(PICTURES) if text is None else message._replace(text=text.strip(), document=name or None)


def branch_to(leaf: str | None, parents: Mapping[str, str | None]) -> list[str]:
    """Return the ids of the messages from the first to `leaf`."""
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in branch:  # a damaged file may have a cycle
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))


def turns(
    origin: str,
    conversation_id: str | None,
    title: str | None,
    started: Any,
    messages: Iterable[Message | LeftOut],
) -> Iterator[Item]:
    """Yield a conversation's turns. A message without a time gets that of the one before it."""
    session_id = conversation_id or sources.foreign(origin, f"{title} {started}").hex()[2:18]
    time: datetime | None = None
    for message in messages:
        if isinstance(message, LeftOut):
            yield message
        elif message.text and message.sender not in _ROLES:
            yield LeftOut(HIDDEN)
        elif message.text:
            try:
                time = parse_time(message.time, "Its time") or time
                time = time or parse_time(started, "The conversation's time")
            except InvalidInput as error:
                yield Problem(f"Message {message.id} of {title or session_id!r}: {error}")
                continue
            names = {"conversation": title, "document": message.document}
            yield foreign(
                origin,
                f"{session_id} {message.id}",
                time,
                type="turn",
                session_id=session_id,
                role=_ROLES[str(message.sender)],
                content=pictures.without_encoded(message.text),
                metadata={key: name for key, name in names.items() if name},
            )
