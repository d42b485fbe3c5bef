"""Turn the events in a host's transcript into records. Hooks and import both use this."""

import functools
import os
from collections.abc import Iterable, Iterator

from trinitas import hosts
from trinitas.events.readers.base import Message
from trinitas.exchange.formats.reader import Json, JsonReader
from trinitas.exchange.items import ImportedRecord, Item, LeftOut, Located, foreign
from trinitas.git import project
from trinitas.hosts.base import Host
from trinitas.store import sources


class Transcript(JsonReader):
    """Reads one transcript with its host's own reader."""

    def __init__(self, host: Host, session_id: str | None = None, folder: str | None = None) -> None:
        """`session_id` and `folder` are used for entries that name no session or working directory."""
        reader = host.transcript_reader()
        if reader is None:
            raise ValueError(f"{host.name} has no transcript reader.")
        self.name = host.name
        self._host = host
        self._reader = reader(session_id, self._in_project)
        self._reader.folder = folder
        self._first_folder: str | None = None

    def recognises(self, value: Json) -> bool:
        return self._reader.recognises(value)

    def parse(self, value: Json) -> Iterable[Item]:
        self._reader.parse(value, self.location)
        return ()

    def finish(self) -> Iterator[Located]:
        for message in self._reader.finish():
            yield message.location, self._as_record(message)
        for reason, number in self._reader.left_out.items():
            if number:
                yield self.location.rpartition(", line ")[0], LeftOut(reason, number)
        self._reader.left_out.clear()

    def awaits_results(self) -> bool:
        """Return whether a tool's call has been read whose result has not."""
        return self._reader.awaits_results()

    def checkpoint(self) -> Json:
        """Return what `resume` needs to go on from here."""
        return self._reader.checkpoint()

    def resume(self, checkpoint: Json) -> None:
        """Go on in the middle of a file that another reader began."""
        self._reader.resume(checkpoint)

    def _in_project(self, path: str, folder: str) -> str | None:
        """Return a file's path from its repository's root, or else from the session's first folder."""
        self._first_folder = self._first_folder or folder
        return project.path_from(_root_of(folder) or self._first_folder, path, folder)

    def _as_record(self, message: Message) -> ImportedRecord:
        imported = foreign(
            self._host.id,
            message.key,
            message.time,
            type=message.type,
            session_id=message.session_id,
            role=message.role,
            content=message.text,
            branch=message.branch,
            refs=message.refs,
            status=message.status,
            details=message.details,
        )
        imported.folder = message.folder
        imported.is_from_transcript = True
        # Only where hooks read the transcript can they have stored a reply ahead of it.
        if message.role == "assistant" and self._host.hooks_read_transcripts:
            imported.stand_in = reply_stand_in(message.session_id, message.text)
        return imported


def readers() -> list[Transcript]:
    """Return a new reader for each host whose transcripts we can read."""
    return [Transcript(host) for host in hosts.every() if host.transcript_reader()]


def reply_stand_in(session_id: str, text: str) -> bytes:
    """Return the source under which a hook stores a reply that the transcript does not have yet."""
    return sources.foreign("reply", f"{session_id} {text}")


@functools.lru_cache(maxsize=256)
def _root_of(folder: str) -> str | None:
    found = project.around(folder) if os.path.isabs(folder) else None  # noqa: PTH117
    return str(found.root) if found else None
