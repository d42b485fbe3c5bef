"""Read one file of a vault into the fields of a memory."""

import io
import os
import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from trinitas import redaction, times
from trinitas.files import markdown, note_dates, pdf, pictures, text_files
from trinitas.mirrors import places, statuses
from trinitas.redaction import private_sections

MAX_TEXT_BYTES = 16 * 2**20
MAX_PDF_BYTES = 100 * 2**20
_SNIFFED_BYTES = 4096
_PROSE_SUFFIXES = (".txt", ".text", ".rst", ".org", ".adoc", ".tex", "")
_PAGE_SUFFIXES = (*markdown.SUFFIXES, ".html", ".htm", ".ipynb")
_KEY_FILE = re.compile(r"\.(pem|key|p12|pfx|env)$|^id_(rsa|dsa|ecdsa|ed25519)$", re.IGNORECASE)
# These types get special treatment, such as a place in the briefing, so front matter may not set them.
_RESERVED_TYPES = ("persona", "scenario", "atom", "task", "task_note", "handoff", "turn", "review", "session")
_OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class Unsuitable(Exception):
    """The file should not be indexed. The message says why."""


class Document(NamedTuple):
    """What is indexed of a file."""

    fields: dict[str, Any]
    """The fields of its memory."""
    is_cut: bool


def read(root: Path, path: str, longest: int) -> Document:
    """Return a file without its private sections, and with at most `longest` characters of content.

    Raises `Unsuitable` if the file should be skipped, and `OSError` if it cannot be read at the moment.
    """
    name = PurePosixPath(path)
    suffix = name.suffix.lower()
    is_pdf = suffix == ".pdf"
    if _KEY_FILE.search(name.name):
        raise Unsuitable("a file of keys")
    data, status = _read_bytes(root, path, is_pdf)
    text = _pdf_text(data, longest) if is_pdf else _text(data, name)
    if not text.strip():
        raise Unsuitable("no text, as in a scan" if is_pdf else "empty")
    public = private_sections.strip(text)  # first, so that no tag, link or title is taken from them
    if not public:
        raise Unsuitable("all inside <private> tags")
    text = redaction.cut(public, longest)

    # `times.parse` does not take a number under five digits for epoch seconds.
    modified = times.parse(max(status.st_mtime_ns // 10**9, 10**5), "mtime")
    kind = _type_of(suffix)
    fields: dict[str, Any] = {
        "content": text,
        "type": kind,
        "title": name.name if kind == "code" else name.stem.strip(),
        "created_at": modified,
        "updated_at": modified,
    }
    if suffix in markdown.SUFFIXES:
        note = markdown.parse(text)
        fields |= _note_fields(note)
        if fields["type"] in statuses.DECISION_TYPES or places.is_decision_record(f"{root.name}/{path}"):
            fields["status"] = statuses.of(note, path)
    return Document(fields, is_cut=len(public) > longest)


def _read_bytes(root: Path, path: str, is_pdf: bool) -> tuple[bytes, os.stat_result]:
    """Return a file's content and status, unless it is a link, binary or too large."""
    if (root / path).resolve() != root.resolve() / path:  # a folder was swapped for a link since the scan
        raise Unsuitable("a link")
    max_bytes = MAX_PDF_BYTES if is_pdf else MAX_TEXT_BYTES
    with os.fdopen(os.open(root / path, _OPEN_FLAGS), "rb") as file:
        status = os.fstat(file.fileno())
        start = file.read(_SNIFFED_BYTES)
        if not is_pdf and _is_binary(start):
            raise Unsuitable("binary")
        if status.st_size > max_bytes:
            raise Unsuitable(f"over {max_bytes >> 20} MiB")
        return start + file.read(max_bytes), status


def _type_of(suffix: str) -> str:
    if suffix == ".pdf":
        return "pdf"
    return "document" if suffix in _PROSE_SUFFIXES + markdown.SUFFIXES else "code"


def _note_fields(note: markdown.Note) -> dict[str, Any]:
    """The fields that a Markdown note sets for itself."""
    details = {"aliases": note.aliases, "links": note.links}
    fields: dict[str, Any] = {
        "title": note.title,
        "tags": note.tags,
        "created_at": note_dates.created(note).time,
        "details": {name: value for name, value in details.items() if value},
    }
    kind = (note.type or "").lower()
    if re.fullmatch(r"[\w -]{1,40}", kind) and kind not in _RESERVED_TYPES:
        fields["type"] = kind
    return {name: value for name, value in fields.items() if value}


def _is_binary(start: bytes) -> bool:
    try:
        text = text_files.reader(io.BytesIO(start)).read()
    except UnicodeError:
        return True
    control_count = len(re.findall("[\x00-\x08\x0e-\x1a\x1c-\x1f\udc80-\udcff\ufffd]", text))
    return "\0" in text or control_count > len(text) / 5


def _text(data: bytes, name: PurePosixPath) -> str:
    """Return the content of a text file, without the pictures in it."""
    try:
        text = text_files.decode(data)
    except UnicodeDecodeError:
        raise Unsuitable("not UTF-8 or UTF-16") from None
    if pictures.is_picture(name.name, text):
        raise Unsuitable("a picture")
    is_page = name.suffix.lower() in _PAGE_SUFFIXES
    return pictures.without_embedded(text) if is_page else pictures.without_encoded(text)


def _pdf_text(data: bytes, longest: int) -> str:
    try:
        return pdf.text_of(data, longest)
    except pdf.Unreadable as error:
        raise Unsuitable(str(error)) from None
