"""The files in a project's `.trinitas/` folder.

Each version of a memory is a file of its own, with a name that nobody else writes, and none is ever renamed
or removed. So git merges them without a conflict or a merge driver. Forgetting a memory replaces the text of
its files with a fixed notice.
"""

import contextlib
import hashlib
import json
import os
import re
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from trinitas import redaction, times
from trinitas.errors import InvalidInput
from trinitas.exchange.formats import own_json
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.memory.scoped_store import TEAM_FOLDER
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.results.bylines import LONGEST_NAME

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

Each file in `memories/` is one version of one memory. Unless it is the first, `sets` names the fields that
it changes, and `replaces` the files whose values its author had seen.
"""


Files = dict[str, int]
"""The names of one memory's files, each with the time that it was written."""


class Version(NamedTuple):
    """One file: a change, and the whole memory as it then was, which is all that 0.2 reads."""

    record: Record
    note_on: str | None = None
    """The task that it is a note on."""
    reinstated: bool = False
    """Its author knew that it had been superseded, and made it current again."""
    follows: tuple[str, ...] = ()
    """The names of the newest files that its author had. Files from format 1 name none."""
    by: str = ""
    sets: tuple[str, ...] | None = None
    """The fields that it changes. A first file names none and sets all. Formats 1 and 2 have None."""
    replaces: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    name: str = ""


class _Relations(msgspec.Struct):
    """The fields of a file that are not part of its record."""

    note_on: str | None = None
    reinstated: bool = False
    follows: tuple[str, ...] = ()
    by: str = ""
    sets: tuple[str, ...] | None = None
    replaces: dict[str, tuple[str, ...]] = {}


class TeamFolder:
    """The folder of one checkout."""

    def __init__(self, root: Path) -> None:
        self.path = root / TEAM_FOLDER
        self._memories = self.path / "memories"
        for folder in (self.path, self._memories):
            if folder.resolve() != root.resolve() / folder.relative_to(root):
                raise InvalidInput(
                    f"{folder} is a link, which could lead out of the project. Make it a folder."
                )

    def listing(self) -> dict[str, Files]:
        """Each memory's files, by its id."""
        found: dict[str, Files] = {}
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
                data = file.read(LARGEST_FILE_BYTES + 1)
            if len(data) > LARGEST_FILE_BYTES:
                raise InvalidInput(f"it is over the limit of {LARGEST_FILE_BYTES >> 20} MiB")
            given = msgspec.convert(json.loads(text_files.decode(data)), dict)
            if given.get("trinitas") != own_json.VERSION or given.get("id") != id:
                raise InvalidInput("its version or its id is not the expected one")
            if given.get("forgotten") is True:
                return None
            relations = msgspec.structs.asdict(msgspec.convert(given, _Relations))
            relations["by"] = _plain_name(relations["by"])
            return Version(_record_in(given), name=name, **relations)
        except json.JSONDecodeError as error:
            raise InvalidInput(f"it is not valid JSON ({error})") from None
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise InvalidInput(str(error)) from None

    def write(self, version: Version) -> str:
        """Write a version to a new file, and return the file's name."""
        record = version.record
        shown = shapes.full(record)
        fields = {
            name: shown[name]
            for name in (*SHARED_FIELDS, "updated_at")
            if shown.get(name, False) is not False
        }
        more = {name: getattr(version, name) for name in _Relations.__struct_fields__}
        more["by"] = _plain_name(version.by)
        fields |= {name: value for name, value in more.items() if value or name == "sets"}
        name = f"{record.id}.{record.updated_at:%Y%m%dT%H%M%S}.{digest_of(fields)}-{os.urandom(3).hex()}.json"
        self._put(name, fields)
        return name

    def says_forgotten(self, id: str, name: str) -> bool:
        """Return whether a file has the notice that its memory was forgotten."""
        with contextlib.suppress(InvalidInput):
            return self.read(id, name) is None
        return False

    def mark_forgotten(self, id: str, name: str) -> None:
        """Replace a file's text with that notice."""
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


def without_writer(name: str) -> str:
    """The part of a file's name that is the same if two of the user's machines export the same change."""
    return re.sub(r"-[0-9a-f]{6}\.json$", "", name)


def digest_of(fields: dict[str, object]) -> str:
    """A short digest of some fields."""
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()[:8]


def _plain_name(given: str) -> str:
    """A person's name on one short line, without secrets, signs or anything like an e-mail address."""
    words = (word for word in redaction.redact(given[:1000]).split() if "@" not in word)
    return re.sub(r"[^\w .'-]", "", " ".join(words))[:LONGEST_NAME].strip()


def _record_in(given: dict[str, object]) -> Record:
    if not given.get("created_at"):
        raise InvalidInput("it has no created_at")
    record = own_json.record_of({key: given.get(key) for key in (*SHARED_FIELDS, "updated_at")})
    if max(record.created_at, record.updated_at) > times.now() + CLOCK_SLACK:
        raise InvalidInput("it is dated far in the future")
    return record
