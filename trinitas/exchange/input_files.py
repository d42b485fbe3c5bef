"""Find the files under a path, tell their formats by their content, and read them."""

import contextlib
import io
import itertools
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange import json_values
from trinitas.exchange.formats import chats, own, servers, transcripts
from trinitas.exchange.formats.notes import MarkdownNotes
from trinitas.exchange.formats.reader import Reader
from trinitas.exchange.items import Located, Problem
from trinitas.files import markdown, text_files

READERS: list[type[Reader]] = [
    own.OwnExport,
    servers.MemoryManager,
    chats.ChatGpt,
    chats.Claude,
    transcripts.Codex,
    transcripts.ClaudeCode,
    servers.KnowledgeGraph,
    servers.Tdai,
    servers.MemoryService,
]
LARGEST_ARCHIVE_BYTES = 4 * 2**30
MOST_ARCHIVE_FILES = 100_000
LARGEST_NOTE_BYTES = 8 * 2**20
RECORDS_SNIFFED = 200
_LINES = (".jsonl", ".ndjson")
_WANTED = (".json", *_LINES, *markdown.SUFFIXES)
_TEAM_FOLDERS = (".tdai-memory", ".remem-mcp")
_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeError)


class _File(NamedTuple):
    path: str
    size: int
    changed: datetime | None
    open: Callable[[], IO[bytes]]


class Shipment:
    """A file, a folder or a ZIP archive."""

    def __init__(self, path: Path, progress: Callable[[int], object] = lambda left: None) -> None:
        """`progress` is told how many bytes are left."""
        self.formats: Counter[str] = Counter()
        """How many files of each format were read."""
        self.passed_over: list[str] = []
        self._path, self._progress = path, progress
        self._notes = MarkdownNotes()

    def items(self) -> Iterator[Located]:
        """Raises `InvalidInput` if no file is in a known format."""
        with contextlib.ExitStack() as stack:
            files = self._files(stack)
            left = sum(file.size for file in files)
            self._progress(left)
            for file in files:
                try:
                    with file.open() as stream:
                        for number, item in enumerate(self._read(file, stream)):
                            yield item
                            if number % 500 == 499 and not stream.closed:
                                self._progress(left - stream.tell())
                except _UNREADABLE as error:
                    yield file.path, Problem(f"This file cannot be read: {getattr(error, 'strerror', error)}")
                self._progress(left := left - file.size)
        yield from self._notes.finish()
        if self.passed_over and not self.formats:
            known = ", ".join(reader.name for reader in READERS)
            raise InvalidInput(
                f"{self._path.name} is in no format that Trinitas knows, so nothing was imported. It reads "
                f"Markdown notes and the files of {known}."
            )

    def _files(self, stack: contextlib.ExitStack) -> list[_File]:
        path = self._path
        if path.is_dir():
            return [_on_disk(file, file.relative_to(path).as_posix()) for file in self._walk()]
        with path.open("rb") as file:
            if file.read(4) not in (b"PK\3\4", b"PK\5\6"):
                return [_on_disk(path, path.name)]
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise InvalidInput(f"{path.name} is a damaged or incomplete archive: {error}.") from None
        members = [
            member for member in archive.infolist() if not member.is_dir() and self._wants(member.filename)
        ]
        # zipfile reads no more of a member than the size that it claims.
        if len(members) > MOST_ARCHIVE_FILES or sum(one.file_size for one in members) > LARGEST_ARCHIVE_BYTES:
            raise InvalidInput(
                f"{path.name} unpacks to more than the limit of {LARGEST_ARCHIVE_BYTES >> 30} GiB or "
                f"{MOST_ARCHIVE_FILES:,} files. Unpack it, and import the folder."
            )
        return [
            _File(one.filename, one.file_size, _packed_at(one), partial(archive.open, one)) for one in members
        ]

    def _walk(self) -> Iterator[Path]:
        for folder, inner, names in os.walk(self._path):
            inner[:] = sorted(name for name in inner if not _is_hidden(name))
            files = (Path(folder, name) for name in sorted(names))
            yield from (file for file in files if file.is_file() and self._wants(file.name))

    def _wants(self, path: str) -> bool:
        if any(map(_is_hidden, PurePosixPath(path).parts)):
            return False
        if not (is_wanted := path.lower().endswith(_WANTED)):
            self.passed_over.append(path)
        return is_wanted

    def _read(self, file: _File, stream: IO[bytes]) -> Iterator[Located]:
        if file.path.lower().endswith(markdown.SUFFIXES):
            self.formats[self._notes.name] += 1
            yield from self._read_note(file, stream)
            return
        text = text_files.reader(stream)
        values = json_values.values(text, file.path.lower().endswith(_LINES))
        first: list[json_values.Value] = []
        for value in itertools.islice(values, RECORDS_SNIFFED):
            first.append(value)
            if reader := reader_of(value.data):
                self.formats[reader.name] += 1
                yield from reader().read(itertools.chain(first, values), f"{file.path}, ")
                return
        # A file that opens as JSON and breaks in its first record is damaged, not foreign.
        if len(first) == 1 and isinstance(first[0].data, Problem) and file.path.lower().endswith(_WANTED):
            yield f"{file.path}, line {first[0].line}", first[0].data
        elif first:
            self.passed_over.append(file.path)

    def _read_note(self, file: _File, stream: IO[bytes]) -> Iterator[Located]:
        try:
            if file.size > LARGEST_NOTE_BYTES:
                raise InvalidInput(f"This note is over the limit of {LARGEST_NOTE_BYTES >> 20} MiB.")
            for arrival in self._notes.take(file.path, text_files.decode(stream.read()), file.changed):
                yield file.path, arrival
        except UnicodeDecodeError as error:
            yield file.path, Problem(f"This file {text_files.explain(error)}")
        except (InvalidInput, msgspec.ValidationError) as error:
            yield file.path, Problem(str(error))


def reader_of(value: object) -> type[Reader] | None:
    return next((one for one in READERS if isinstance(value, dict) and one.recognises(value)), None)


def ndjson_items(text: str) -> Iterator[Located]:
    """Our own lines, which need not say their version, or McpMemoryManager's."""
    for value in json_values.values(io.StringIO(text, newline=None), named_as_lines=True):
        is_managed = reader_of(value.data) is servers.MemoryManager
        yield from (servers.MemoryManager() if is_managed else own.OwnExport()).read([value])


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in _TEAM_FOLDERS) or name in ("node_modules", "__MACOSX")


def _on_disk(file: Path, name: str) -> _File:
    status = file.stat()
    return _File(name, status.st_size, times.from_ms(status.st_mtime_ns // 10**6), lambda: file.open("rb"))


def _packed_at(member: zipfile.ZipInfo) -> datetime | None:
    with contextlib.suppress(InvalidInput):
        return times.parse("{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*member.date_time), "time")
    return None
