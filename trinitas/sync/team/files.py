"""The files in a project's `.trinitas/` folder.

Each version of a memory is a file of its own, named by its content, and none is ever renamed or removed. So
two branches never write different things to one path, and git merges them without a conflict or a merge
driver. Forgetting a memory replaces the text of its files with a fixed notice.
"""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange.formats import own_json
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.sync.team.checkout import FOLDER

LARGEST_FILE_BYTES = 16 * 2**20
CLOCK_SLACK = timedelta(days=3650)
"""No clock is further ahead than this. A later date would keep a memory at the top of every list."""
SHARED_FIELDS = (
    *("id", "type", "title", "status", "content", "details", "tags", "refs", "metadata", "importance"),
    *("archived", "superseded_by", "agent_id", "branch", "session_id", "role", "speaker", "created_at"),
    "expires_at",
)
SAFE_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_NAME = re.compile(rf"({SAFE_ID.pattern})\.[\w.-]+\.json", re.ASCII)
_README = b"""\
This folder holds the memories that this project's team shares through Trinitas. `trinitas sync-export`
writes it, and `trinitas sync-import` or a starting server reads it. Commit it like any other file.

Each file in `memories/` is one version of one memory. It names the versions that it follows.
"""


class Version(NamedTuple):
    """One file."""

    record: Record
    note_on: str | None = None
    """The task that it is a note on."""
    reinstated: bool = False
    """Its author knew that it had been superseded, and made it current again."""
    follows: tuple[str, ...] = ()
    """The names of the newest files that its author had. Files from format 1 name none."""
    name: str = ""
    arrived_at: datetime | None = None
    """When its file was written on this machine."""

    @property
    def edited_by(self) -> datetime:
        """The time of the edit, or of its arrival if the author's clock runs ahead of ours."""
        return min(self.record.updated_at, self.arrived_at or self.record.updated_at)

    @property
    def state(self) -> str:
        return state_of(self.record)


class _Relations(msgspec.Struct):
    """The fields of a file that are not part of its record."""

    note_on: str | None = None
    reinstated: bool = False
    follows: tuple[str, ...] = ()


class TeamFolder:
    """The folder of one checkout."""

    def __init__(self, root: Path) -> None:
        self.path = root / FOLDER
        self._memories = self.path / "memories"
        for folder in (self.path, self._memories):
            if folder.resolve() != root.resolve() / folder.relative_to(root):
                raise InvalidInput(
                    f"{folder} is a link, which could lead out of the project. Make it a folder."
                )

    def listing(self) -> dict[str, dict[str, int]]:
        """By id, each file's name and the time that it was written."""
        found: dict[str, dict[str, int]] = {}
        if self._memories.is_dir():
            with os.scandir(self._memories) as entries:
                for entry in entries:
                    if (name := _NAME.fullmatch(entry.name)) and entry.is_file(follow_symlinks=False):
                        found.setdefault(name[1], {})[entry.name] = entry.stat().st_mtime_ns
        return found

    def read(self, id: str, name: str) -> Version | None:
        """Return the version in a file, or None if the file says that the memory was forgotten."""
        try:
            with (self._memories / name).open("rb") as file:
                data, status = file.read(LARGEST_FILE_BYTES + 1), os.fstat(file.fileno())
            if len(data) > LARGEST_FILE_BYTES:
                raise InvalidInput(f"it is over the limit of {LARGEST_FILE_BYTES >> 20} MiB")
            given = msgspec.convert(json.loads(text_files.decode(data)), dict)
            if given.get("trinitas") != own_json.VERSION or given.get("id") != id:
                raise InvalidInput("its version or its id is not the expected one")
            if given.get("forgotten") is True:
                return None
            relations = msgspec.structs.asdict(msgspec.convert(given, _Relations))
            arrived_at = times.from_ms(status.st_mtime_ns // 10**6)
            return Version(_record_in(given), name=name, arrived_at=arrived_at, **relations)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise InvalidInput(str(error)) from None

    def write(self, version: Version, edited_at: datetime) -> str:
        """Write a version to a new file, and return the file's name."""
        more = {
            "updated_at": edited_at,
            "note_on": version.note_on,
            "reinstated": version.reinstated or None,
            "follows": version.follows,
        }
        fields = _shared(version.record) | shapes.without_empty(more)
        name = f"{version.record.id}.{edited_at:%Y%m%dT%H%M%S}.{_digest(fields)[:8]}.json"
        self._put(name, fields)
        return name

    def mark_forgotten(self, id: str, name: str) -> None:
        """Replace a file's text with the notice that its memory was forgotten."""
        self._put(name, {"id": id, "forgotten": True})

    def _put(self, name: str, fields: dict[str, object]) -> None:
        if not self._memories.is_dir():
            self._memories.mkdir(parents=True)
            with atomic_write(self.path / "README.md", 0o666) as file:
                file.write(_README)
        with atomic_write(self._memories / name, 0o666) as file:
            file.write(
                msgspec.json.format(msgspec.json.encode({"trinitas": own_json.VERSION} | fields)) + b"\n"
            )


def state_of(record: Record) -> str:
    """A digest of all that a team shares of a memory."""
    return _digest(_shared(record))


def digest_of_fields(record: Record, names: Sequence[str]) -> str:
    """A digest of some of a record's fields."""
    return _digest(shapes.without_empty({name: getattr(record, name) for name in names}))


def _record_in(given: dict[str, object]) -> Record:
    if not given.get("created_at"):
        raise InvalidInput("it has no created_at")
    record = own_json.record_of({key: given.get(key) for key in (*SHARED_FIELDS, "updated_at")})
    if max(record.created_at, record.updated_at) > times.now() + CLOCK_SLACK:
        raise InvalidInput("it is dated far in the future")
    return record


def _shared(record: Record) -> dict[str, object]:
    more = shapes.without_empty({"details": record.details, "branch": record.branch})
    fields = shapes.compact(record) | more
    return {name: fields[name] for name in SHARED_FIELDS if name in fields}


def _digest(fields: dict[str, object]) -> str:
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()
