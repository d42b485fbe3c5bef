"""Terms that no text can give, by which the keyword index finds the memories about a file or an error."""

import re
import zlib
from collections.abc import Iterator

from trinitas.records import COMMIT, FIX, READ, Record

NO_LONGER_IN_FORCE = ("done", "cancelled", "superseded", "deprecated", "rejected")
SCRIPTED = "_scripted"
"""The term of all that came of one-shot runs."""
RENAMED = "renamed"
"""The key in a commit's `details` for the former path of each file that it moved, by its new path."""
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


def of_rename(path: str) -> str:
    """Return the term of the commits that moved a file to this name."""
    return f"{of_file(path)}m"


def of_error(signature: str) -> str:
    """Return the term of the fixes for an error."""
    return f"_error{signature}"


def of_record(record: Record) -> list[str]:
    """Return the markers that a memory is indexed under."""
    marker = of_read if record.type == READ and record.is_activity else of_file
    terms = list(dict.fromkeys(map(marker, files_of(record))))[:MOST_FILES]
    if renames := renames_in(record):
        terms = list(dict.fromkeys([*terms, *map(of_file, renames), *map(of_rename, renames)]))
    errors = record.details.get("errors") if record.type == FIX else None
    if isinstance(errors, list):
        terms += [of_error(error) for error in errors if re.fullmatch("[0-9a-f]{8}", str(error))]
    return [*terms, SCRIPTED] if record.is_scripted else terms


def renames_in(record: Record) -> dict[str, str]:
    """Return the former path of each file that a commit moved, by its new path."""
    renames = record.details.get(RENAMED) if record.type == COMMIT else None
    return {new: str(old) for new, old in renames.items()} if isinstance(renames, dict) else {}


def files_of(record: Record) -> Iterator[str]:
    """Yield the files that a memory is about: its refs, and for a written note those that its text names."""
    yield from files_in_refs(record.refs)
    yield from renames_in(record)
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


def names_file(record: Record, path: str, *, is_whole: bool = False) -> bool:
    """Return whether a memory is about a file. A note may leave out its leading folders.

    So may `path`, unless it `is_whole`: known to start at the project's root.
    """
    wanted = "/" + path.replace("\\", "/").removeprefix("./").lstrip("/")
    for file in files_of(record):
        named, is_absolute = "/" + file.lstrip("/"), re.match(r"[/~]|[A-Za-z]:/", file)
        is_it = named.endswith(wanted) if is_absolute or not is_whole else named == wanted
        if is_it or (record.is_curated and wanted.endswith(named)):
            return True
    return False
