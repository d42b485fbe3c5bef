"""A memory's anchor in the code: the files and symbols that it names, and the moment it was written."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import msgspec

from trinitas import authors, times
from trinitas.git.git_files import HASH, as_hash
from trinitas.records import COMMIT, SESSION, Record
from trinitas.search import markers

WRITTEN = "checkout"
"""The key in a memory's `details` of the `Moment` at which it was written."""
CONFIRMED = "confirmed"
"""The key of the `Moment` at which someone last said that it still holds."""

MOST_NAMES = 40
READ_FOR_NAMES = 20_000
CODE_SUFFIXES = (
    *("py", "pyi", "js", "jsx", "mjs", "cjs", "ts", "tsx", "vue", "svelte"),
    *("go", "rs", "java", "kt", "scala", "cs", "c", "h", "cc", "cpp", "hpp"),
    *("swift", "rb", "php", "ex", "exs", "lua", "dart", "zig", "sh"),
)
"""The files in which symbols are looked for."""

# A word is taken for a symbol if it is in backticks, is called, or is spelt as only code is.
_SYMBOL = (
    r"(?<![\w/-])(?:(?<=`)[A-Za-z_]\w+(?=[`.])|(?<=\.)[A-Za-z_]\w+(?=`)|[A-Za-z_]\w+(?=\()"
    r"|(?=[A-Za-z0-9]*(?:_|[a-z0-9][A-Z]))[A-Za-z_]\w+)(?![\w/-])"
)
_FULL_PATH = r"(?<![\w/.:~-])(?:[A-Za-z]:)?(?:/[\w.-]+){2,}\.[A-Za-z]\w{0,5}\b"
_TELLS_OF_A_CHANGE = (
    r"\b(remov|delet|drop|renam|replac|retir|moved?\b|no longer|gone\b|rid of"
    r"|will\b|plan|todo|going to|should be added|later\b)"
)


class Moment(msgspec.Struct, frozen=True, omit_defaults=True):
    """A point in a repository's history."""

    time: int
    """In seconds since 1970. It finds the place if `commit` is unknown, or was rebased away."""
    commit: Annotated[str, msgspec.Meta(pattern=rf"\A{HASH}\Z")] | None = None
    on_disk: tuple[str, ...] | None = None
    """Which of the memory's files were in the working tree, committed or not, if that is known."""
    branch: str | None = None
    """Only of a confirmation. It adopts what another branch decided."""


class Anchor(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that a check needs to know of a memory. A team's server sends it to the client."""

    written: Moment
    files: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    branch: str | None = None
    confirmed: Moment | None = None
    tells_of_a_change: bool = False
    """It speaks of removing or planning something, so the commit that follows may be what it describes."""
    kind: str = "note"
    """Or "rule", "state" (of a session or a branch) or "work" (a turn, an edit, a commit and so on)."""
    last_commit: Annotated[str, msgspec.Meta(pattern=rf"\A{HASH}\Z")] | None = None
    """The last that a session was seen to make on its branch. It stands for that once it is deleted."""


def of(record: Record, passage: tuple[int, int] | None = None) -> Anchor | None:
    """Return a memory's anchor, or None if there is nothing to check. Of raw work, only `passage` is read."""
    start, end = passage if passage and not record.is_curated else (0, READ_FOR_NAMES)
    text = f"{record.title or ''}\n{record.content[start:end]}"
    names = _without_plain_words(text)
    files = _files(record, names)
    came_with_the_checkout = record.origin in (authors.TEAM, "git")
    branch = None if came_with_the_checkout else record.branch
    symbols = _symbols(record, names)
    if not (files or symbols or branch or record.type == COMMIT):
        return None
    # What mirrors a file is rewritten with that file.
    written_at = record.updated_at if record.origin in ("vault", "repository") else record.created_at
    written = _moment_in(record.details.get(WRITTEN))
    if written is None:
        written = Moment(times.to_ms(written_at) // 1000, as_hash(str(record.details.get("commit"))))
    confirmed = _moment_in(record.details.get(CONFIRMED))
    tells_of_a_change = bool(re.search(_TELLS_OF_A_CHANGE, text.lower()))
    kind = (
        "state" if record.is_state else "rule" if record.is_rule else "note" if record.is_curated else "work"
    )
    return Anchor(written, files, symbols, branch, confirmed, tells_of_a_change, kind)


def moment_now(record: Record, commit: str | None, root: Path | None) -> dict[str, Any]:
    """Return the present as a memory's `details` hold it. `root` is None if the code is elsewhere."""
    on_disk = None
    if root:
        named = _files(record, f"{record.title or ''}\n{record.content[:READ_FOR_NAMES]}")
        on_disk = [path for path in named if os.path.isfile(root / path)]  # noqa: PTH113, it never raises
    moment = {"time": times.now_ms() // 1000, "commit": commit, "on_disk": on_disk}
    return {name: value for name, value in moment.items() if value is not None}


def _without_plain_words(text: str) -> str:
    """Return the words of a text that may be code. That spares the slow patterns most of it."""
    return " ".join(
        word
        for word in text.split()
        if not (word.rstrip(".,:;?!").isalpha() and word[1:].islower()) or "file" in word
    )


def _files(record: Record, text: str) -> tuple[str, ...]:
    refs = [] if record.type == SESSION else record.refs  # a session is not about any one of its many files
    paths = [*markers.files_in_refs(refs), *markers.files_in_text(text), *re.findall(_FULL_PATH, text)]
    return tuple(dict.fromkeys(path for path in paths if ".." not in path.split("/")))[:MOST_NAMES]


def _symbols(record: Record, text: str) -> tuple[str, ...]:
    in_refs = [name for ref in record.refs for name in re.findall(r"(?:^|#|::?)([A-Za-z_]\w+)$", ref)]
    without_paths = re.sub(rf"\S+://\S+|\b[\w-]+\.(?:{'|'.join(CODE_SUFFIXES)})\b", " ", text)
    names = dict.fromkeys([*in_refs, *re.findall(_SYMBOL, without_paths)])
    return tuple(name for name in names if not name.endswith("__"))[:MOST_NAMES]  # every class has those


def _moment_in(value: object) -> Moment | None:
    """Read a moment from `details`, where an import may have put anything."""
    try:
        return msgspec.convert(value, Moment) if value else None
    except msgspec.ValidationError:
        return None
