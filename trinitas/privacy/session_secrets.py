"""Mask the secrets that only earlier events of their session give away.

A bare word is a password if the turn before asked for one, and a reply may repeat what a command was given.
So a `Follower` hears each event in order, before any is left out, and then masks those that are kept.

The secrets themselves stay in RAM. A later hook knows them by the keyed digests in its `Notes`.
"""

import functools
import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from trinitas import redaction
from trinitas.events import failures
from trinitas.events.event import Event
from trinitas.privacy.hidden_terms import Digest
from trinitas.records import ANSWER, COMMAND
from trinitas.redaction import answers, masks, private_sections, values

MOST_SECRETS = 200
"""So many of a session's latest secrets are remembered."""
MOST_NOTED = 20
"""So many of them, and as many answers, are noted for later hooks."""
LONGEST_PROMPT = 4000
"""Secrets to remember are looked for in so much of a user's turn."""
LONGEST_RECALL = 50_000
"""An earlier hook's secrets are looked for in so much of a text."""
LONGEST_ASIDE = 200
"""A turn up to this long, such as "I will wait", leaves the question before it open."""
_FAILURE = "\nFailed:\n"


class Notes(msgspec.Struct, omit_defaults=True):
    """What one hook leaves for the next. It holds no text."""

    asked_for: str | None = None
    """The kind of secret that the assistant is waiting for."""
    answers: dict[str, str] = {}
    """The same for each turn that has answered, by its source."""
    digests: list[tuple[int, str, str]] = []
    """The length, digest and kind of each secret."""


class Follower:
    """Follows one session."""

    def __init__(self, notes: Notes | None = None, digest: Digest | None = None) -> None:
        """Without a keyed `digest`, no secrets are noted for a later hook."""
        self.notes = notes or Notes()
        self._digest = digest
        self._secrets: dict[str, str] = {}
        self._answers = dict(self.notes.answers)

    def hear(self, event: Event) -> None:
        """Take in the session's next event."""
        notes = self.notes
        if event.role == "assistant":
            is_aside = len(event.content) <= LONGEST_ASIDE
            notes.asked_for = answers.kind_asked_for(event.content) or (notes.asked_for if is_aside else None)
        elif event.role == "user":
            self._hear_prompt(event)
        elif event.type in (COMMAND, ANSWER):
            self.hear_text(event.content)
        for unstored in event.unstored:  # an event has no here-documents, and only the start of a command
            for command in unstored.commands:
                if command not in event.content:
                    self.hear_text(command)

    def hear_text(self, text: str) -> None:
        """Remember the secrets that a text gives away by itself."""
        self._remember(redaction.secrets_in(private_sections.strip(text)))

    def masked(self, event: Event) -> Event:
        """Return an event that was heard, without the session's secrets."""
        content = self.masked_text(event.content, self._answers.get(event.source))
        if content == event.content:
            return event
        details = event.details
        if "errors" in details:  # their digests would let someone test a guess
            details = details | {"errors": failures.signatures(content.rpartition(_FAILURE)[2].split("\n"))}
        return replace(event, content=content, details=details)

    def masked_text(self, text: str, answers_with: str | None = None) -> str:
        """Return a text without the session's secrets. `answers_with` is the kind that it was asked for."""
        if answers_with:
            text = private_sections.strip(text)  # a mask must not take the place of a tag
            text = masks.replace(text, answers.find_in_reply(text, answers_with))
        return redaction.without(text, self._secrets | self._recalled(text[:LONGEST_RECALL]))

    def _hear_prompt(self, event: Event) -> None:
        notes, text = self.notes, private_sections.strip(event.content)[:LONGEST_PROMPT]
        kind, notes.asked_for = notes.asked_for, None
        self.hear_text(text)
        if kind and (found := [text[start:end] for start, end, _ in answers.find_in_reply(text, kind)]):
            self._answers[event.source] = kind
            notes.answers = dict([*notes.answers.items(), (event.source, kind)][-MOST_NOTED:])
            self._remember({one: kind for one in found if values.is_distinctive(one, may_be_plain=True)})
        elif kind and answers.is_delay(text):
            notes.asked_for = kind

    def _remember(self, secrets: dict[str, str]) -> None:
        if not secrets:
            return
        self._secrets = dict([*self._secrets.items(), *secrets.items()][-MOST_SECRETS:])
        if self._digest:
            new = [(len(secret), self._digest(secret), kind) for secret, kind in secrets.items()]
            self.notes.digests = list(dict.fromkeys(self.notes.digests + new))[-MOST_NOTED:]

    def _recalled(self, text: str) -> dict[str, str]:
        """Return the secrets in a text of which only the digests are known."""
        kinds = {digest: kind for _, digest, kind in self.notes.digests}
        found = {}
        for length in {length for length, _, _ in self.notes.digests}:
            for candidate in set(re.findall(rf"(?s)(?<![^\W_])(?=(\S.{{{length - 1}}})(?![^\W_]))", text)):
                if kind := self._digest and kinds.get(self._digest(candidate)):
                    found[candidate] = kind
        return found


class Followers:
    """Follows the sessions of an import."""

    def __init__(self) -> None:
        self._by_session: dict[str, Follower] = {}

    def hearing(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass the events on, once each has been heard."""
        for event in events:
            if event.session_id not in self._by_session:
                self._by_session[event.session_id] = Follower()
            self._by_session[event.session_id].hear(event)
            yield event

    def masked(self, event: Event) -> Event:
        follower = self._by_session.get(event.session_id)
        return follower.masked(event) if follower else event


def masked_turn(conversation: tuple[object, ...], role: str, text: str, before: str | None = None) -> str:
    """Return a turn that is stored by itself, without the secrets of the turns before it.

    `conversation` tells it from all others. `before` is the assistant's turn before it, which this process
    may not have seen.
    """
    follower = _follower_of(conversation)
    if before:
        follower.hear(Event("", "assistant", before, ""))
    kind = follower.notes.asked_for if role == "user" else None
    follower.hear(Event("", role, text, ""))
    return follower.masked_text(text, kind) or text  # one that is all private is refused later


@functools.lru_cache(maxsize=256)
def _follower_of(conversation: tuple[object, ...]) -> Follower:
    return Follower()
