"""Terms that no text can give, by which the keyword index finds the memories about a file or an error."""

import re
import zlib
from collections.abc import Iterator

from trinitas.records import FIX, READ, Record

NO_LONGER_IN_FORCE = ("done", "cancelled", "superseded", "deprecated", "rejected")
SCRIPTED = "_scripted"
"""The term of all that came of one-shot runs."""
MOST_FILES = 200
_READ_FOR_FILES = 20_000
_FILE_IN_TEXT = (
    r"(?<![\w/.:-])(?:[\w.-]+/)*(?:[\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w{0,5}|[A-Z][a-z]+file)\b(?![(/])"
)


def of_file(path: str) -> str:
    """Return the term for a file. It depends on the name alone, since people leave out leading folders."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return f"_file{zlib.crc32(name.encode(errors='replace')):08x}"


def of_read(path: str) -> str:
    """Return the term of the memories which only say that a file of this name was read."""
    return f"{of_file(path)}r"


def of_error(signature: str) -> str:
    """Return the term of the fixes for an error."""
    return f"_error{signature}"


def of_record(record: Record) -> list[str]:
    """Return the markers that a memory is indexed under."""
    marker = of_read if record.type == READ and record.is_activity else of_file
    terms = list(dict.fromkeys(map(marker, files_of(record))))[:MOST_FILES]
    errors = record.details.get("errors") if record.type == FIX else None
    if isinstance(errors, list):
        terms += [of_error(error) for error in errors if re.fullmatch("[0-9a-f]{8}", str(error))]
    return [*terms, SCRIPTED] if record.is_scripted else terms


def files_of(record: Record) -> Iterator[str]:
    """Yield the files that a memory is about: its refs, and for a written note those that its text names."""
    yield from files_in_refs(record.refs)
    if record.is_curated:
        yield from files_in_text(f"{record.title or ''} {record.content[:_READ_FOR_FILES]}")


def files_in_refs(refs: list[str]) -> list[str]:
    """Return the paths among some refs, without line numbers, anchors and symbols."""
    paths = (ref.replace("\\", "/") for ref in refs if "://" not in ref)
    return [re.sub(r"(:\d+([-:]\d+)?|#.*|(?<=\w\w)::?\w+)$", "", path).removeprefix("./") for path in paths]


def files_in_text(text: str) -> list[str]:
    """Return all that looks like a file's path in a text."""
    if "file" not in text and not re.search(r"\.[A-Za-z]", text):  # most prose, and far quicker to rule out
        return []
    return [path.removeprefix("./") for path in re.findall(_FILE_IN_TEXT, text)]


def names_file(record: Record, path: str) -> bool:
    """Return whether a memory is about a file. Either of the two paths may lack its leading folders."""
    wanted = "/" + path.replace("\\", "/").removeprefix("./").lstrip("/")
    named = (f"/{one.lstrip('/')}" for one in files_of(record))
    if record.is_curated:
        return any(wanted.endswith(one) or one.endswith(wanted) for one in named)
    return any(one.endswith(wanted) for one in named)  # activity has whole paths from the project's root
