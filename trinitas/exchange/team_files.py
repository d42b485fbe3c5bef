"""The files in a project's `.trinitas/` folder.

Each version of a memory is a file of its own, named by its content, and none is ever renamed or removed. So
two branches never write different things to one path, and git merges them without a conflict or a merge
driver. Forgetting a memory replaces the text of its files with a fixed notice.
"""

import hashlib
import json
import os
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange.formats import own
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.records import Record
from trinitas.results import shapes

FOLDER = ".trinitas"
LARGEST_FILE_BYTES = 16 * 2**20
CLOCK_SLACK = timedelta(days=1)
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

Each file in `memories/` is one version of one memory, and the latest version counts.
"""


class Version(NamedTuple):
    record: Record
    note_on: str | None = None
    """The task that it is a note on."""
    reinstated: bool = False
    """Its author knew that it had been superseded, and made it current again."""

    @property
    def state(self) -> str:
        return state_of(self.record)


class TeamFolder:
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
        """None if it says that the memory was forgotten."""
        try:
            with (self._memories / name).open("rb") as file:
                if len(data := file.read(LARGEST_FILE_BYTES + 1)) > LARGEST_FILE_BYTES:
                    raise InvalidInput(f"it is over the limit of {LARGEST_FILE_BYTES >> 20} MiB")
            given = msgspec.convert(json.loads(text_files.decode(data)), dict)
            if given.get("trinitas") != own.VERSION or given.get("id") != id:
                raise InvalidInput("its version or its id is not the expected one")
            if given.get("forgotten") is True:
                return None
            if not given.get("created_at"):
                raise InvalidInput("it has no created_at")
            record = own.record_of({key: given.get(key) for key in (*SHARED_FIELDS, "updated_at")})
            if max(record.created_at, record.updated_at) > times.now() + CLOCK_SLACK:
                raise InvalidInput("it is dated in the future")
            return Version(
                record, msgspec.convert(given.get("note_on"), str | None), given.get("reinstated") is True
            )
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise InvalidInput(str(error)) from None

    def write(self, version: Version, edited_at: datetime) -> None:
        fields = _shared(version.record) | shapes.without_empty(
            {"updated_at": edited_at, "note_on": version.note_on, "reinstated": version.reinstated or None}
        )
        name = f"{version.record.id}.{edited_at:%Y%m%dT%H%M%S}.{_digest(fields)[:8]}.json"
        self._put(name, fields)

    def mark_forgotten(self, id: str, name: str) -> None:
        self._put(name, {"id": id, "forgotten": True})

    def _put(self, name: str, fields: dict[str, object]) -> None:
        if not self._memories.is_dir():
            self._memories.mkdir(parents=True)
            with atomic_write(self.path / "README.md", 0o666) as file:
                file.write(_README)
        with atomic_write(self._memories / name, 0o666) as file:
            file.write(msgspec.json.format(msgspec.json.encode({"trinitas": own.VERSION} | fields)) + b"\n")


def state_of(record: Record) -> str:
    """A digest of all that a team shares of a memory."""
    return _digest(_shared(record))


def _shared(record: Record) -> dict[str, object]:
    fields = shapes.compact(record) | shapes.without_empty(
        {"details": record.details, "branch": record.branch}
    )
    return {name: fields[name] for name in SHARED_FIELDS if name in fields}


def _digest(fields: dict[str, object]) -> str:
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()
