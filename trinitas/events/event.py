"""`Event`: one thing that happened in a session. Readers give it, hooks spool and send it, and it is stored.

A new field needs a line here. If `Record` has a field of the same name, it is masked and stored by itself.
"""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, get_args

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.authors import Author
from trinitas.errors import InvalidInput
from trinitas.records import ACTIVITY_TYPES, SCRIPTED, Role
from trinitas.redaction import private_sections
from trinitas.store import sources

_INTERNAL = msgspec.Meta(extra={"internal": True})
"""Marks a field that the tool `session_record` does not take."""
WITHDRAWAL = "withdrawal"
"""The type of an event that takes back the one with its source. See `withdrawals.py`."""
_ONLY_HERE = dict.fromkeys(("folder", "worked_in", "remote", "places", "former_content", "former_source"))
ANY_MEMORY = "*"
"""In `Event.draws_on`: the summary is of a conversation that is not at hand."""


class Unstored(msgspec.Struct):
    """What an entry of a transcript holds besides its events. Only the screen sees it."""

    private: list[str] = []
    """The text of its private sections."""
    paths: list[str] = []
    folders: list[str] = []
    """The folders that a tool was told to run in."""
    commands: list[str] = []
    input: str = ""
    """The start of what tools were given, such as an edit's text."""
    output: str = ""
    """The start of what tools printed."""
    long_outputs: list[bytes] = []
    """Each text that did not fit there. They are compressed, since a whole transcript's are held at once."""
    listed: list[str] = []
    """The folders of the files that the output quotes or lists, as that of a search does."""
    memory_ids: list[str] = []
    """The ids of the memories that the agent was told or found."""
    is_mid_turn: bool = False
    """Whether the user spoke while the agent was at work."""
    is_later: bool = False
    """Whether it came after the event that carries it."""

    @property
    def whole_output(self) -> str:
        texts = (zlib.decompress(one).decode(errors="replace") for one in self.long_outputs)
        return "\n".join([self.output, *texts])


class Event(msgspec.Struct, omit_defaults=True):
    """Something that the user or the assistant said, or that the agent did.

    The names of its fields are keys in spool files and in calls to a team's server.
    """

    source: str
    """A digest, in hex, that identifies it. Stores, tombstones and opt-outs know it by this for good."""
    role: str
    """Empty for activity."""
    content: str
    created_at: str
    type: str = "turn"
    refs: list[str] = []
    status: str | None = None
    details: dict[str, Any] = {}
    branch: str | None = None
    stand_in: str | None = None
    """The source under which a hook may have stored its text before the transcript had it."""
    speaker: str | None = None
    """Who spoke, if the role does not say."""
    ns: str | None = None
    """The namespace of the project that it belongs to, if that is settled."""
    author: Author | None = None
    """Who it is from, if a reader knows that to be less than its role says: a script's prompt is a tool's."""
    fork: str | None = None
    """The session whose transcript it was read from, if that only has a copy of it."""
    forked_from: str | None = None
    """The id of the session that its own began as a copy of, if the transcript says so."""
    draws_on: list[str] = []
    """The ids of memories that its session has seen. A summary has them all, others may have the new ones."""
    session_id: Annotated[str, _INTERNAL] = ""
    origin: Annotated[str, _INTERNAL] = ""
    """The id of the host. A `Batch` carries this and the session once for all its events."""
    folder: Annotated[str | None, _INTERNAL] = None
    """Where the agent worked. It is never stored or sent."""
    worked_in: Annotated[str | None, _INTERNAL] = None
    """The folder that `refs` start from, or that a command went to. It is never stored or sent."""
    remote: Annotated[str | None, _INTERNAL] = None
    """The remote's `host/path` for `folder`, if the transcript has it. It is never stored or sent."""
    former_content: Annotated[str | None, _INTERNAL] = None
    """A prompt as earlier releases read it, which is never stored or sent. Tombstones may name that."""
    former_source: Annotated[str | None, _INTERNAL] = None
    """Its source in earlier releases, if a private section went into that. It is never stored or sent."""
    places: Annotated[set[str] | None, _INTERNAL] = None
    """The files and folders that its exchange names. The screen sets this. It is never stored or sent."""
    location: Annotated[str, _INTERNAL] = ""
    """Where it was read, for error messages. It is never stored or sent."""
    unstored: Annotated[list[Unstored], _INTERNAL] = []
    is_first: Annotated[bool, _INTERNAL] = False
    """Whether it opens a transcript. The screen takes this and `unstored` off."""

    def mark_as_scripted(self) -> None:
        """Note that it is from a one-shot run. There, a prompt is not the user's."""
        self.details = self.details | {SCRIPTED: True}
        if self.role == "user":
            self.author = "tool"

    def former_names(self) -> list[bytes]:
        """Return the names by which earlier releases knew it, if they had another source or text for it."""
        names = [_name_in(self.former_source)] if self.former_source else []
        if self.former_content not in (None, self.content):
            names.append(name_of_saying(self.role, self.time, str(self.former_content)))
        return names

    @property
    def is_scripted(self) -> bool:
        return SCRIPTED in self.details

    def check(self) -> None:
        """Raise `InvalidInput` unless it is a turn or activity, and has sources that can be read."""
        roles = get_args(Role)
        if not (self.role in roles if self.role else self.type in ACTIVITY_TYPES):
            raise InvalidInput(
                f"It needs a role among {', '.join(roles)}, or a type among {', '.join(ACTIVITY_TYPES)}."
            )
        _name_in(self.source)
        _name_in(self.stand_in or "")

    @property
    def is_withdrawal(self) -> bool:
        return self.type == WITHDRAWAL and not self.role

    @property
    def time(self) -> datetime:
        return times.parse(self.created_at, "created_at") or times.now()

    @property
    def source_name(self) -> bytes:
        """`source`, as the store knows it."""
        return _name_in(self.source)

    @property
    def stand_in_name(self) -> bytes | None:
        """`stand_in`, as the store knows it."""
        return _name_in(self.stand_in) if self.stand_in else None


class Batch(msgspec.Struct):
    """Masked events of one session: a file in the spool, or the arguments of the tool `session_record`."""

    session_id: str
    turns: list[Event]
    """The events, without what they have in common. `events` gives them whole."""
    origin: str
    ns: str | None

    def events(self) -> list[Event]:
        """Return the events with their session, host and namespace."""
        shared = {"session_id": self.session_id, "origin": self.origin}
        return [replace(event, ns=event.ns or self.ns, **shared) for event in self.turns]


class MaskedBatch(Batch):
    """One that this process has just masked. Nothing that is read from a file or a client has this type."""


def batches(events: Iterable[Event], ns: str | None) -> Iterator[Batch]:
    """Yield a batch for each run of masked events from one session."""
    for (session_id, origin), run in itertools.groupby(events, lambda one: (one.session_id, one.origin)):
        turns = [
            replace(event, session_id="", origin="", location="", unstored=[], **_ONLY_HERE) for event in run
        ]
        yield MaskedBatch(session_id, turns, origin, ns)


def exchanges(events: Sequence[Event]) -> list[slice]:
    """Return where each prompt and what followed it lie among some events. The first may lack its prompt."""
    starts = [number for number, event in enumerate(events) if not number or event.role == "user"]
    return [slice(start, end) for start, end in itertools.pairwise([*starts, len(events)])]


def reply_stand_in(session_id: str, text: str) -> str:
    """Return the source under which a hook stores a reply that the transcript does not have yet."""
    return sources.foreign("reply", f"{session_id} {private_sections.for_naming(text)}").hex()


def name_of_saying(role: str | None, time: datetime, text: str) -> bytes:
    """Return the name of an event by what was said and when. It holds in a fork that gives new ids."""
    return sources.foreign("turn", f"{role or None} {times.to_ms(time)} {text}")


def _name_in(digest: str) -> bytes:
    try:
        return sources.FOREIGN + bytes.fromhex(digest)[1:16]
    except ValueError:
        raise InvalidInput("A turn's source must be a digest in hex.") from None
