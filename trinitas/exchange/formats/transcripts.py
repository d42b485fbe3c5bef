"""Turn the messages in a host's transcript into records. Hooks and import both use this."""

from collections.abc import Iterator

from trinitas.exchange.formats.reader import Json, JsonReader
from trinitas.exchange.items import ImportedRecord, Item, Located, foreign, source_of
from trinitas.hosts import known
from trinitas.hosts.known.base import Host
from trinitas.hosts.known.transcripts import Message


class Transcript(JsonReader):
    """Reads one transcript with its host's own reader."""

    def __init__(self, host: Host, session_id: str | None = None) -> None:
        """`session_id` is used for entries that name no session."""
        if host.transcript_reader is None:
            raise ValueError(f"{host.name} has no transcript reader.")
        self.name = host.name
        self._origin = host.id
        self._reader = host.transcript_reader(session_id)

    def recognises(self, value: Json) -> bool:
        return self._reader.recognises(value)

    def can_skip(self, line: bytes) -> bool:
        """Return whether a line is sure to hold no message."""
        return self._reader.can_skip(line)

    def parse(self, value: Json) -> Iterator[Item]:
        for message in self._reader.parse(value, self.location):
            yield self._as_record(message)

    def finish(self) -> Iterator[Located]:
        for message in self._reader.finish():
            yield message.location, self._as_record(message)

    def _as_record(self, message: Message) -> ImportedRecord:
        turn = foreign(
            self._origin,
            message.key,
            message.time,
            type="turn",
            session_id=message.session_id,
            role=message.role,
            content=message.text,
            branch=message.branch,
        )
        turn.folder = message.folder
        turn.is_from_transcript = True
        # Only where hooks read the transcript can they have stored a reply ahead of it.
        if message.role == "assistant" and self._reader.can_resume:
            turn.stand_in = reply_stand_in(message.session_id, message.text)
        return turn


def readers() -> list[Transcript]:
    """Return a new reader for each host whose transcripts we can read."""
    return [Transcript(host) for host in known.hosts() if host.transcript_reader]


def reply_stand_in(session_id: str, text: str) -> bytes:
    """Return the source under which a hook stores a reply that the transcript does not have yet."""
    return source_of("reply", f"{session_id} {text}")
