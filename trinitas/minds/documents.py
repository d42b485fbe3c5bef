"""One file of a vault as the fields of a memory."""

import io
import logging
import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.files import markdown, text_files

LARGEST_TEXT_BYTES = 16 * 2**20
LARGEST_PDF_BYTES = 100 * 2**20
_SNIFFED_BYTES = 4096
_PROSE = (".txt", ".text", ".rst", ".org", ".adoc", ".tex", "")
_KEY_FILE = re.compile(r"\.(pem|key|p12|pfx|env)$|^id_(rsa|dsa|ecdsa|ed25519)$", re.IGNORECASE)
# These types make a memory act, as in a briefing. A file's front matter does not get to choose them.
_RESERVED_TYPES = ("persona", "scenario", "atom", "task", "task_note", "handoff", "turn", "review", "session")
_OPENING = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class Unsuitable(Exception):
    """The message is why a file is skipped."""


def read(root: Path, path: str, longest: int) -> dict[str, Any]:
    """At most `longest` characters of it. Raises `OSError` if the file cannot be read just now."""
    name = PurePosixPath(path)
    suffix = name.suffix.lower()
    if _KEY_FILE.search(name.name):
        raise Unsuitable("a file of keys")
    if (root / path).resolve() != root.resolve() / path:  # a folder was swapped for a link since the scan
        raise Unsuitable("a link")
    with os.fdopen(os.open(root / path, _OPENING), "rb") as file:
        status = os.fstat(file.fileno())
        data = file.read(_SNIFFED_BYTES)
        if suffix != ".pdf" and _is_binary(data):
            raise Unsuitable("binary")
        if status.st_size > (largest := LARGEST_PDF_BYTES if suffix == ".pdf" else LARGEST_TEXT_BYTES):
            raise Unsuitable(f"over {largest >> 20} MiB")
        data += file.read(largest)
    text = (_pdf_text(data, longest) if suffix == ".pdf" else _text(data))[:longest]
    if not text.strip():
        raise Unsuitable("no text, as in a scan" if suffix == ".pdf" else "empty")
    changed = times.parse(max(status.st_mtime_ns // 10**9, 10**5), "mtime")
    kind = "pdf" if suffix == ".pdf" else "document" if suffix in _PROSE + markdown.SUFFIXES else "code"
    fields: dict[str, Any] = {
        "content": text,
        "type": kind,
        "title": name.name if kind == "code" else name.stem.strip(),
    }
    fields |= {"created_at": changed, "updated_at": changed}
    return fields | _of_note(markdown.parse(text)) if suffix in markdown.SUFFIXES else fields


def _of_note(note: markdown.Note) -> dict[str, Any]:
    kind = (note.field("type") or "").lower()
    fields: dict[str, Any] = {
        "title": note.title,
        "type": re.fullmatch(r"[\w -]{1,40}", kind) and kind not in _RESERVED_TYPES and kind,
        "tags": note.tags,
        "details": {name: value for name in ("aliases", "links") if (value := getattr(note, name))},
    }
    try:
        fields["created_at"] = times.parse(note.field("created", "created_at", "date"), "created")
    except InvalidInput:
        fields["created_at"] = None  # a template's placeholder, say: the file's own time serves
    return {name: value for name, value in fields.items() if value}


def _is_binary(start: bytes) -> bool:
    try:
        text = text_files.reader(io.BytesIO(start)).read()
    except UnicodeError:
        return True
    odd = len(re.findall("[\x00-\x08\x0e-\x1a\x1c-\x1f\udc80-\udcff\ufffd]", text))
    return "\0" in text or odd > len(text) / 5


def _text(data: bytes) -> str:
    try:
        return text_files.decode(data)
    except UnicodeDecodeError:
        raise Unsuitable("not UTF-8 or UTF-16") from None


def _pdf_text(data: bytes, longest: int) -> str:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages = []
    try:
        for page in pypdf.PdfReader(io.BytesIO(data)).pages:
            pages.append(page.extract_text().strip())
            if (longest := longest - len(pages[-1])) < 0:
                break
    except pypdf.errors.FileNotDecryptedError:
        raise Unsuitable("an encrypted PDF") from None
    except Exception as error:  # a damaged file can make pypdf raise anything
        raise Unsuitable(f"not a readable PDF ({type(error).__name__})") from None
    return "\n\n".join(pages)
