"""Read a mirrored file into its parts: each section of instructions, or the one decision or note."""

import contextlib
import functools
import hashlib
import os
import re
import stat
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from trinitas import redaction, times
from trinitas.files import markdown, note_dates, note_links, pictures, text_files
from trinitas.git import git_files, runner
from trinitas.mirrors import places, statuses
from trinitas.records import INSTRUCTION
from trinitas.redaction import private_sections
from trinitas.store import sources
from trinitas.text import structure

REPOSITORY, MARKDOWN = "repository", "markdown"
"""The origins of the memories that mirror a project's files, and Claude Code's notes."""
TYPES = (INSTRUCTION, "decision")
"""The types of the memories that mirror a project's files."""
NOTE_FILE = "markdown file"
LARGEST_FILE_BYTES = 500_000
MOST_COMMITS = 500
_SETTLED_NANOSECONDS = 2 * 10**9
"""A file that changed less long ago could change again and keep its time."""


class Unreadable(Exception):
    """It cannot be told what a file says. The message says why."""


class Part(NamedTuple):
    """What one memory mirrors. Its text is masked."""

    file: str
    section: str
    """Which part of its file it is. It is empty for a whole file."""
    type: str
    title: str
    content: str
    status: str | None = None
    created_at: datetime | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] | None = None
    links: tuple[note_links.Link, ...] = ()

    @property
    def place(self) -> tuple[str, str]:
        return self.file, self.section

    @property
    def text_source(self) -> bytes:
        """The name in `sources` of its text, by which it is known after a rename."""
        if places.is_note(self.file):
            return note_source(self.title, self.content)
        return sources.foreign("repository text", " ".join(self.content.split()))


class Version(NamedTuple):
    """The state of a file."""

    digest: str
    modified_ns: int
    changed_ns: int
    """When it got its present text in this checkout. Tools can set `modified_ns` back, but not this."""

    @property
    def modified_at(self) -> datetime:
        return times.from_ms(min(self.modified_ns // 10**6, times.now_ms()))

    @property
    def arrived_at(self) -> int:
        return min(self.changed_ns // 10**6, times.now_ms())


class PrivateText(NamedTuple):
    """What a file says only in its private sections, in lower case and with single spaces."""

    lines: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()

    def is_in(self, *texts: object, by_word: bool = True) -> bool:
        """Return whether some texts have one of the lines, or with `by_word` even one of the words."""
        text = _plain(" ".join(map(str, filter(None, texts)))) if self.lines else ""
        has_a_word = by_word and not self.words.isdisjoint(re.findall(r"\w+", text))
        return has_a_word or any(line in text for line in self.lines)


def digest(text: str | bytes | None) -> str:
    """Return a short name for a text."""
    data = text if isinstance(text, bytes) else (text or "").strip().encode(errors="replace")
    return hashlib.blake2b(data, digest_size=6).hexdigest()


name_digest = functools.lru_cache(maxsize=4096)(digest)
"""As `digest`, for a file's name. Each search asks this of every file."""


class Files:
    """The mirrored files of one checkout, as they are during one call. With no root it has only notes."""

    def __init__(self, root: Path | None, *, redacts: bool) -> None:
        self.root, self._redacts = root, redacts
        self._ownership = places.Ownership(root) if root else None
        self._parts: dict[str, list[Part]] = {}

    @functools.cached_property
    def _notes_root(self) -> Path:
        return places.notes_root()

    def counts(self, file: str) -> bool:
        """Return whether a file is of a kind that is mirrored, and is the project's own."""
        if not places.is_mirrored(file):
            return False
        return places.is_note(file) or self._ownership is None or self._ownership.is_own(file)

    def version(self, file: str) -> Version | None:
        """Return the state of a file, or None if it is gone or not the project's own. Raises `Unreadable`."""
        if not self.counts(file):
            return None
        path = self.path_of(file)
        try:
            status = os.lstat(path)
            if not stat.S_ISREG(status.st_mode):
                return None
            if status.st_size > LARGEST_FILE_BYTES:
                raise Unreadable(f"{file} is over the limit of {LARGEST_FILE_BYTES // 1000} kB")
            changed_ns = max(status.st_mtime_ns, status.st_ctime_ns)
            may_cache = time.time_ns() - changed_ns > _SETTLED_NANOSECONDS
            read = _version_of if may_cache else _version_of.__wrapped__
            return read(
                path, status.st_mtime_ns, changed_ns, status.st_ctime_ns, status.st_size, status.st_ino
            )
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Unreadable(f"{file} cannot be read ({error.strerror})") from None

    def parts(self, file: str) -> list[Part]:
        """Return what a file says now. One that is gone has no parts. Raises `Unreadable`."""
        if file not in self._parts:
            try:
                data = Path(self.path_of(file)).read_bytes() if self.version(file) else b""
                self._parts[file] = _parts_of(file, data, self._redacts)
            except UnicodeDecodeError as error:
                raise Unreadable(f"{file} {text_files.explain(error)}".rstrip(".")) from None
            except OSError as error:
                raise Unreadable(f"{file} cannot be read ({error.strerror})") from None
        return self._parts[file]

    def private_text(self, file: str) -> PrivateText:
        """Return what a file has in private sections and nowhere else."""
        try:
            return _private_text_of(file, Path(self.path_of(file)).read_bytes(), self._redacts)
        except (OSError, UnicodeDecodeError):
            return PrivateText()

    def commits_of(self, file: str) -> list[tuple[str, datetime]]:
        """Return the commits that changed a file, newest first, with their times. It starts git."""
        if places.is_note(file) or not (self.root and git_files.git_folder_of(self.root)):
            return []
        options = ("--first-parent", "--no-show-signature", "--format=%H %at", f"-n{MOST_COMMITS}")
        lines = runner.run(self.root, "log", *options, "--", f":(literal){file}").splitlines()
        return [(commit, times.from_ms(1000 * int(at))) for commit, at in map(str.split, lines)]

    def parts_in(self, commit: str, file: str) -> list[Part]:
        """Return what a file said in a commit, without parts that are now private. It starts git."""
        with contextlib.suppress(runner.GitFailed, UnicodeDecodeError):  # that commit deleted it
            if self.root and self.counts(file):
                text = runner.run(self.root, "cat-file", "blob", f"{commit}:{file}")
                if "\0" not in text and len(text) <= LARGEST_FILE_BYTES:  # the runner cannot read UTF-16
                    private, found = self.private_text(file), _parts_of(file, text.encode(), self._redacts)
                    return [one for one in found if not private.is_in(one.title, one.content, by_word=False)]
        return []

    def path_of(self, file: str) -> str:
        """Return where a file is, or would be. Raises `Unreadable` if its whole folder is elsewhere."""
        if places.is_note(file):
            path = file.removeprefix(places.NOTES)
            if os.path.lexists(f"{self._notes_root}/{path.partition('/')[0]}"):
                return f"{self._notes_root}/{path}"
        elif self.root:
            return f"{self.root}/{file}"  # a `Path` takes longer to make than the file takes to check
        raise Unreadable(f"{file} is not at hand")

    def place_source(self, file: str, section: str) -> bytes:
        """Return the name in `sources` of a part's place. An import gives a note the same names."""
        if places.is_note(file):
            return sources.foreign(NOTE_FILE, os.path.realpath(self.path_of(file)))
        return sources.foreign(REPOSITORY, f"{file} {section}".rstrip())

    def source_names(self, part: Part) -> tuple[bytes, ...]:
        """Return the names in `sources` of a part's place and of its text, and of a decision by its title."""
        names = self.place_source(*part.place), part.text_source
        if places.is_decision_record(part.file):
            return *names, sources.foreign("decision record", f"{part.file.rpartition('/')[2]} {part.title}")
        return names


def note_source(title: str | None, content: str) -> bytes:
    """Return the name in `sources` of a note's text."""
    return sources.foreign(MARKDOWN, f"{title}\n{content}")


@functools.lru_cache(maxsize=4096)
def _version_of(path: str, modified_ns: int, changed_ns: int, *rest_of_status: int) -> Version:
    return Version(digest(Path(path).read_bytes()), modified_ns, changed_ns)


@functools.lru_cache(maxsize=64)
def _parts_of(file: str, data: bytes, redacts: bool) -> list[Part]:
    # On the whole text, since a private section may span several headings.
    text = pictures.without_embedded(private_sections.strip(text_files.decode(data)))
    if not text.strip():
        return []
    if places.is_instructions(file):
        found = list(_sections(file, text))
    else:
        found = [_note(file, text) if places.is_note(file) else _decision(file, text)]
    return [_masked(part) for part in found] if redacts else found


@functools.lru_cache(maxsize=64)
def _private_text_of(file: str, data: bytes, redacts: bool) -> PrivateText:
    text = text_files.decode(data)
    hidden = "\n".join(private_sections.hidden(text))
    if not hidden:
        return PrivateText()
    public = f"{file} {private_sections.strip(text)}"
    if redacts:
        hidden, public = redaction.redact(hidden), redaction.redact(public)
    public = _plain(public)
    lines = {_plain(line).lstrip("# ") for line in hidden.splitlines() if re.search(r"\w", line)}
    words = set(re.findall(r"\w+", _plain(hidden))) - set(re.findall(r"\w+", public))
    return PrivateText(frozenset(line for line in lines if line not in public), frozenset(words))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _masked(part: Part) -> Part:
    status = part.status and redaction.redact(part.status)
    return part._replace(
        title=redaction.redact(part.title), content=redaction.redact(part.content), status=status
    )


def _sections(file: str, text: str) -> Iterator[Part]:
    _, body = markdown.split(text)
    if file.lower().endswith(".mdc"):  # Cursor's `globs: *.py` is not valid YAML
        body = re.sub(r"(?s)\A\s*---[ \t]*\n.*?\n---[ \t]*(\n|\Z)", "", body)
    seen: Counter[str] = Counter()
    for heading, section in structure.sections(body, deepest=3):
        if content := section.strip():
            seen[heading] += 1
            title = f"{file}: {heading}"[: markdown.MAX_TITLE_LENGTH] if heading else file
            yield Part(file, f"{heading} {seen[heading]}", INSTRUCTION, title, content)


def _decision(file: str, text: str) -> Part:
    note = markdown.parse(text)
    dated = re.search(r"(?i)\bdate\W{1,8}([^\n|*]{0,20}\d{4}[^\n|*]*)", note.body)
    created_at = note_dates.created(note).time or (note_dates.parse(dated[1]) if dated else None)
    title = note.title or PurePosixPath(file).stem
    return Part(file, "", "decision", title, note.body.strip() or text, statuses.of(note, file), created_at)


def _note(file: str, text: str) -> Part:
    note = markdown.parse(text)
    title, created = note.title or PurePosixPath(file).stem, note_dates.created(note)
    taken = ("title", "type", "tags", "tag", created.key)
    kind = (note.type or "note").lower()
    return Part(
        file,
        "",
        kind,
        title,
        note.body.lstrip("\n").rstrip() or title,
        statuses.of(note, file) if kind in statuses.DECISION_TYPES else None,
        created.time,
        tuple(note.tags),
        {name: value for name, value in note.fields.items() if name not in taken},
        tuple(note.links),
    )
