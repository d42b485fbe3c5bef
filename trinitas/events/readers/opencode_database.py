"""Read past sessions from OpenCode's own database, which is opened read-only."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import apsw

from trinitas.errors import InvalidInput
from trinitas.events.readers.base import Json, decoded, object_in

LOCK_TIMEOUT_MS = 2000
LARGEST_ROW_BYTES = 64 * 2**20
_SESSIONS = "SELECT id, directory FROM session WHERE parent_id IS NULL ORDER BY time_created"
_PARTS = """
    SELECT message.id, message.data, part.data FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id
"""


def sessions(path: Path) -> list[tuple[str, str]]:
    """Return the id and the folder of each session that is not a subagent's."""
    return [(str(id), str(folder)) for id, folder in _rows(path, _SESSIONS)]


def messages(path: Path, session_id: str) -> Iterator[Json]:
    """Yield a session's messages, in the form that `OpenCodeTranscript` reads."""
    for (_, info), rows in itertools.groupby(_rows(path, _PARTS, session_id), key=lambda row: row[:2]):
        yield {"info": object_in(decoded(info)), "parts": [decoded(part) for _, _, part in rows]}


def _rows(path: Path, query: str, *values: str) -> Iterator[Any]:
    try:
        with contextlib.closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(LOCK_TIMEOUT_MS)
            connection.limit(apsw.SQLITE_LIMIT_LENGTH, LARGEST_ROW_BYTES)
            yield from connection.execute(query, values)
    except apsw.TooBigError:
        raise InvalidInput(f"A message in it is over the limit of {LARGEST_ROW_BYTES >> 20} MiB.") from None
    except (apsw.Error, UnicodeError) as error:
        raise InvalidInput(f"OpenCode's database cannot be read: {error}.") from None
