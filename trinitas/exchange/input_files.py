"""Find the files under a path, detect their formats, and read them."""

import contextlib
import io
import itertools
import os
import posixpath
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.events.event import Event
from trinitas.events.readers.base import TranscriptReader
from trinitas.events.report import LeftOut
from trinitas.exchange.formats import claude_mem, memory_servers, own_json, registry
from trinitas.exchange.formats.base import InputFile
from trinitas.exchange.items import ImportedRecord, Item, Located
from trinitas.files import compressed, json_values, other_databases, text_files
from trinitas.files.json_values import Problem

LARGEST_ARCHIVE_BYTES = 4 * 2**30
MOST_ARCHIVE_FILES = 100_000
MOST_INNER_ARCHIVES = 100
RECORDS_SNIFFED = 200
"""How many records of a JSON file are tried before its format counts as unknown."""
ITEMS_PER_PROGRESS_REPORT = 500
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".jsonl.zst")
_JSON_SUFFIXES = (".json", *_JSON_LINES_SUFFIXES)
_ZIP_SIGNATURES = (b"PK\3\4", b"PK\5\6")
_TEAM_FOLDERS = (".tdai-memory", ".remem-mcp")
"""Hidden folders where other memory servers keep a team's files."""
_PIPE_NAME = "input"
_HIDDEN = "hidden files and folders, which belong to other programs"
_DATABASE_ELSEWHERE = "An SQLite database cannot be read from an archive or a pipe. Name the file itself."
_READ_ERRORS = (
    OSError,
    EOFError,
    compressed.Damaged,
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    UnicodeError,
)


class InputFiles:
    """The files to import from one path, which is a file, a folder or a ZIP archive."""

    def __init__(
        self, source: Path | IO[bytes], progress: Callable[[int], object] = lambda left: None, ns: str = ""
    ) -> None:
        """`source` is a path or a pipe. `progress` is called with the number of bytes that are left."""
        self.formats: Counter[str] = Counter()
        """How many files of each format were read."""
        self.passed_over: list[str] = []
        """The files that are in no known format."""
        self._hidden: set[str] = set()
        self._path = source if isinstance(source, Path) else Path(_PIPE_NAME)
        self._pipe = None if isinstance(source, Path) else source
        self._progress = progress
        self._damaged: list[Located] = []
        self._folders: dict[str, str] = {}
        """For each folder of transcripts, the folder in which they were held."""
        self._file_readers = registry.file_readers()
        self._has_namespace = bool(ns)
        other_suffixes = (suffix for reader in self._file_readers for suffix in reader.suffixes)
        self._suffixes = (*_JSON_SUFFIXES, *other_suffixes)

    def items(self) -> Iterator[Located]:
        """Yield the items of every file. Raise `InvalidInput` if no file is in a known format."""
        with contextlib.ExitStack() as stack:
            files = self._list_files(stack)
            yield from self._damaged
            bytes_left = sum(file.size for file in files)
            self._progress(bytes_left)
            for file in sorted(files, key=_is_note_of_claude_code):
                yield from self._read_with_progress(file, bytes_left)
                bytes_left -= file.size
                self._progress(bytes_left)
        for reader in self._file_readers:
            yield from reader.finish()
        for path in sorted(self._hidden):
            yield path, LeftOut(_HIDDEN)
        if self.passed_over and not self.formats:
            raise self._unknown_format_error()

    def _unknown_format_error(self) -> InvalidInput:
        file_formats = ", ".join(reader.description for reader in self._file_readers)
        programs = ", ".join(reader.name for reader in registry.json_readers())
        return InvalidInput(
            f"{self._path.name} is in no format that Trinitas knows, so nothing was imported. It reads "
            f"{file_formats} and the files of {programs}. `trinitas learn` reads Cursor and Antigravity."
        )

    def _list_files(self, stack: contextlib.ExitStack) -> list[InputFile]:
        """Return the files to read. An archive stays open until `stack` closes."""
        path = self._path
        if self._is_folder():
            files = [_disk_file(file, file.relative_to(path).as_posix()) for file in self._walk()]
            return self._with_inner_archives(files, stack)
        file = _piped_file(self._pipe, stack) if self._pipe else _disk_file(path, path.name)
        if not _is_zip(file):
            return [file]
        try:
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(file.open())))
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise InvalidInput(f"{path.name} is a damaged or incomplete archive: {error}.") from None
        return self._with_inner_archives(self._list_archive(archive, file), stack)

    def _is_folder(self) -> bool:
        return self._pipe is None and self._path.is_dir()

    def _with_inner_archives(self, files: list[InputFile], stack: contextlib.ExitStack) -> list[InputFile]:
        """Return the files, with the contents of each archive in its place. Those are not opened further."""
        archives = [file for file in files if _is_named_zip(file.path)]
        if len(archives) > MOST_INNER_ARCHIVES:
            raise InvalidInput(
                f"{self._path.name} holds over {MOST_INNER_ARCHIVES} archives. Import them one by one."
            )
        inner: list[InputFile] = []
        for archive in archives:
            inner += self._list_inner_archive(archive, stack)
            self._check_limits(inner if self._is_folder() else files + inner)
        self._check_limits(_with_unpacked_sizes(inner if self._is_folder() else files + inner))
        return [file for file in files if not _is_named_zip(file.path)] + inner

    def _list_inner_archive(self, file: InputFile, stack: contextlib.ExitStack) -> list[InputFile]:
        try:
            archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(file.open())))
        except (*_READ_ERRORS, ValueError) as error:
            self._damaged.append((file.path, Problem(f"This archive is damaged or incomplete: {error}.")))
            return []
        found = []
        # In a compressed stream, each step backwards means unpacking it again from its start.
        for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
            one = _archive_file(Path(file.address), archive, member)
            path = f"{file.path}/{one.path}"
            if _is_named_zip(path):
                self.passed_over.append(path)
            elif not member.is_dir() and self._accept(path):
                found.append(msgspec.structs.replace(one, path=path))
        return found

    def _check_limits(self, files: list[InputFile]) -> None:
        # The claimed sizes are safe to rely on, since zipfile reads no more than that of a member.
        if len(files) > MOST_ARCHIVE_FILES or sum(file.size for file in files) > LARGEST_ARCHIVE_BYTES:
            raise InvalidInput(
                f"{self._path.name} unpacks to more than the limit of {LARGEST_ARCHIVE_BYTES >> 30} GiB or "
                f"{MOST_ARCHIVE_FILES:,} files. Unpack it, and import the folder."
            )

    def _is_inner_archive(self, path: str) -> bool:
        """Return whether to open an archive inside what is imported.

        A folder may hold backups of itself, so there it must be named as OpenAI's Privacy Portal names it.
        """
        is_openais = PurePosixPath(path).name.startswith("Conversations_")
        return _is_named_zip(path) and (is_openais or not self._is_folder())

    def _walk(self) -> Iterator[Path]:
        for folder, subfolders, names in os.walk(self._path):
            within = Path(folder).relative_to(self._path)
            subfolders[:] = sorted(name for name in subfolders if self._is_shown((within / name).as_posix()))
            for name in sorted(names):
                file = Path(folder, name)
                if file.is_file() and self._accept((within / name).as_posix()):
                    yield file

    def _list_archive(self, archive: zipfile.ZipFile, file: InputFile) -> list[InputFile]:
        listed = [one for one in archive.infolist() if not _path_of(one).endswith("/")]
        members = [one for one in listed if self._accept(_path_of(one))]
        files = [_archive_file(Path(file.address), archive, member) for member in members]
        self._check_limits(files)
        return files

    def _accept(self, path: str) -> bool:
        """Return whether to read a file in a folder or archive, and note it if its suffix is unknown."""
        if not self._is_shown(path):
            return False
        if path.lower().endswith(self._suffixes) or self._is_inner_archive(path):
            return True
        self.passed_over.append(path)
        return False

    def _is_shown(self, path: str) -> bool:
        """Return whether no part of a path is hidden, and note the first that is."""
        parts = PurePosixPath(path).parts
        for depth, part in enumerate(parts, 1):
            if _is_hidden(part):
                self._hidden.add("/".join(parts[:depth]))
                return False
        return True

    def _read_with_progress(self, file: InputFile, bytes_left: int) -> Iterator[Located]:
        try:
            with file.open() as stream:
                for count, item in enumerate(self._read(file, stream), 1):
                    self._place_beside_transcripts(file, item[1])
                    yield item
                    if count % ITEMS_PER_PROGRESS_REPORT == 0 and not stream.closed:
                        self._progress(bytes_left - stream.tell())
        except _READ_ERRORS as error:
            yield file.path, Problem(f"This file cannot be read: {getattr(error, 'strerror', error)}")

    def _place_beside_transcripts(self, file: InputFile, item: Item) -> None:
        """Give a note that Claude Code wrote the project of the transcripts beside its folder."""
        folder = posixpath.dirname(file.path)
        if isinstance(item, Event) and item.folder:
            self._folders.setdefault(folder, item.folder)
        elif isinstance(item, ImportedRecord) and _is_note_of_claude_code(file):
            item.folder = self._folders.get(posixpath.dirname(folder))

    def _read(self, file: InputFile, stream: IO[bytes]) -> Iterator[Located]:
        is_database = stream.read(len(other_databases.SIGNATURE)) == other_databases.SIGNATURE
        stream.seek(0)
        if is_database:  # whatever it is called
            return self._read_database(file, stream)
        for reader in self._file_readers:
            if file.path.lower().endswith(reader.suffixes):
                self.formats[reader.name] += 1
                return iter(reader.read(file, stream))
        return self._read_json(file, stream)

    def _read_database(self, file: InputFile, stream: IO[bytes]) -> Iterator[Located]:
        reader = claude_mem.ClaudeMem()
        if not Path(file.address).is_file():
            yield file.path, Problem(_DATABASE_ELSEWHERE)
        elif reader.recognises(file):
            self.formats[reader.name] += 1
            yield from reader.read(file, stream, self._has_namespace)
        else:
            self.passed_over.append(file.path)

    def _read_json(self, file: InputFile, stream: IO[bytes]) -> Iterator[Located]:
        path = file.path
        text = text_files.reader(compressed.unpacked(path, stream))
        values = json_values.values(text, named_as_lines=path.lower().endswith(_JSON_LINES_SUFFIXES))
        readers = registry.json_readers()
        sniffed: list[json_values.Value] = []
        for value in itertools.islice(values, RECORDS_SNIFFED):
            sniffed.append(value)
            reader = registry.find_reader(readers, value.data)
            if reader is not None:
                self.formats[reader.name] += 1
                if isinstance(reader, TranscriptReader) and Path(file.address).is_file():
                    reader.path = Path(file.address)
                yield from reader.read(itertools.chain(sniffed, values), f"{path}, ")
                return
        # A JSON file that breaks in its first record is damaged, rather than in an unknown format.
        breaks_at_once = len(sniffed) == 1 and isinstance(sniffed[0].data, Problem)
        if breaks_at_once and path.lower().endswith(_JSON_SUFFIXES):
            yield f"{path}, line {sniffed[0].line}", sniffed[0].data
        elif sniffed:
            self.passed_over.append(path)


def ndjson_items(text: str) -> Iterator[Located]:
    """Yield the items in lines that are McpMemoryManager's or ours. Ours need not give their version."""
    ours = own_json.OwnExport()
    readers = [ours, memory_servers.MemoryManager()]
    for value in json_values.values(io.StringIO(text, newline=None), named_as_lines=True):
        reader = registry.find_reader(readers, value.data) or ours
        yield from reader.read([value])


def _is_note_of_claude_code(file: InputFile) -> bool:
    return file.path.endswith(".md") and PurePosixPath(file.path).parent.name == "memory"


def _is_zip(file: InputFile) -> bool:
    with file.open() as stream:
        return stream.read(4) in _ZIP_SIGNATURES


def _is_named_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def _is_hidden(name: str) -> bool:
    if name in _TEAM_FOLDERS:
        return False
    return name.startswith(".") or name in ("node_modules", "__MACOSX")


def _disk_file(path: Path, name: str) -> InputFile:
    status = path.stat()
    modified_at = times.from_ms(status.st_mtime_ns // 10**6)
    return InputFile(name, str(path.resolve()), status.st_size, modified_at, lambda: path.open("rb"))


def _piped_file(pipe: IO[bytes], stack: contextlib.ExitStack) -> InputFile:
    """Copy a pipe, since reading an archive needs seeks.

    The copy is not masked. So it has no name, and the system deletes it however this process ends.
    """
    start = pipe.read(len(other_databases.SIGNATURE))
    if start == other_databases.SIGNATURE:  # it may hold a login, as Cursor's does
        raise InvalidInput(_DATABASE_ELSEWHERE)
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.write(start)
    shutil.copyfileobj(pipe, copy)
    copy.flush()

    def from_the_start() -> IO[bytes]:
        os.lseek(copy.fileno(), 0, os.SEEK_SET)
        return open(copy.fileno(), "rb", closefd=False)

    return InputFile(_PIPE_NAME, _PIPE_NAME, copy.tell(), times.now(), from_the_start)


def _archive_file(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> InputFile:
    name = _path_of(member)
    return InputFile(
        name, f"{path}/{name}", member.file_size, _member_time(member), partial(_open_member, archive, member)
    )


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # zipfile unpacks bzip2 and LZMA into memory with no bound, whatever size the member claims.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("Only Deflate is read in archives. Unpack it, and import the folder.")
    return archive.open(member)


def _with_unpacked_sizes(files: list[InputFile]) -> list[InputFile]:
    """Return an archive's files, each with its size once unpacked. Counting stops at the archive's limit."""
    left, measured = LARGEST_ARCHIVE_BYTES, []
    for file in files:
        size = file.size
        if compressed.is_named_so(file.path):
            with contextlib.suppress(*_READ_ERRORS), file.open() as stream:  # it is reported when it is read
                size = compressed.unpacked_size(stream, left)
        left -= size
        measured.append(msgspec.structs.replace(file, size=size))
    return measured


def _path_of(member: zipfile.ZipInfo) -> str:
    return member.filename.replace("\\", "/")  # as Windows PowerShell writes them


def _member_time(member: zipfile.ZipInfo) -> datetime | None:
    try:
        return times.parse("{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*member.date_time), "time")
    except InvalidInput:
        return None
