"""Find the sessions that hosts have kept, and the folder in which each was held, and read them."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from trinitas import hosts
from trinitas.errors import InvalidInput
from trinitas.events.readers.base import object_in, string_in
from trinitas.exchange.items import Located
from trinitas.files import compressed, json_values
from trinitas.files.json_values import Problem
from trinitas.hosts.base import Host, PastSession

LINES_READ = 200
"""A transcript names its folder within so many lines."""
_READ_ERRORS = (OSError, EOFError, compressed.Damaged, InvalidInput)


class Session(NamedTuple):
    """A past session whose folder is known."""

    host: Host
    source: PastSession
    folder: Path
    """Where the agent worked."""


def find(on_failure: Callable[[str], object]) -> Iterator[Session]:
    """Yield every host's sessions that say where they were held. One that is damaged hides no other."""
    for host in hosts.every():
        try:
            sources = list(host.past_sessions())
        except _READ_ERRORS as error:
            on_failure(f"{host.name}'s history: {error}")
            continue
        for source in sources:
            try:
                folder = source.folder or folder_of(host, source)
            except _READ_ERRORS as error:
                on_failure(f"{source.path}: This file cannot be read: {error}")
                continue
            if folder:
                yield Session(host, source, Path(folder))


def items(session: Session) -> Iterator[Located]:
    """Yield a session's turns and activity, and a `Problem` for whatever cannot be read."""
    host, source, folder = session
    if host.transcript_reader is None:
        return
    reader = host.transcript_reader(source.id, str(folder))
    try:
        yield from reader.read(host.numbered_entries(source), f"{source.path}, ")
    except _READ_ERRORS as error:
        yield from reader.read([], f"{source.path}, ")  # what it had read until then
        yield str(source.path), Problem(f"This file cannot be read: {error}")


def folder_of(host: Host, source: PastSession) -> str | None:
    """Return the first working directory that a transcript names, or None if it is a subagent's."""
    if host.transcript_reader is None:
        return None
    reader = host.transcript_reader()
    with contextlib.closing(host.numbered_entries(source)) as entries:
        for _, entry in itertools.islice(entries, LINES_READ):
            with contextlib.suppress(*json_values.RECORD_ERRORS):
                reader.parse(object_in(entry), "")
            folder = reader.folder or string_in(entry, "cwd")
            if folder:
                return folder
    return None
