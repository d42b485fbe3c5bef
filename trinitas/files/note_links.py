"""Find the links in a Markdown note, and the notes that they lead to."""

import bisect
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar
from urllib.parse import unquote

LINKS_TO = "links_to"
MAX_LINKS = 500
_MOST_NAMESAKES = 100

_WIKI_LINK = re.compile(
    r"""(?:^[ \t]{0,20}[-*+][ ](?:(?P<word>\w[\w-]{0,59})|"(?P<words>[^"\n]{1,60})")[ ]  # basic-memory's
        | ^(?:[-*+][ ])?(?P<field>\w[\w-]{0,59})::[ ]?                                   # Dataview's
    )?
    \[\[(?P<target>[^\[\]|\#\n]{1,200})""",
    re.MULTILINE | re.VERBOSE,
)
_MARKDOWN_LINK = re.compile(
    r"""(?:\]\( | ^[ ]{0,3}\[(?!\^)[^\[\]\n]{1,200}\]:[ ]+(?=<|\S{1,300}\.md\b))  # inline, or a definition
    (?:<(?P<bracketed>[^<>\n]{1,600})> | (?P<bare>(?:[^\s()]|\([^\s()]{0,100}\)){1,600}))""",
    re.MULTILINE | re.VERBOSE,
)
_URL = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_NOTE_SUFFIX = re.compile(r"\.(md|markdown|mdx)$")
_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|avif|bmp|svg|mp[34]|mov|webm|m4a|wav)$", re.IGNORECASE)

Link = tuple[str, str]
"""The name of a link's target, and the relation."""
Target = TypeVar("Target")


def links_in(text: str) -> list[Link]:
    """Return the links to other files, each once. The name in a Markdown link starts with `./` or `/`."""
    links = dict.fromkeys(_all_links(text))
    return [link for link in links if link[0] and not _MEDIA.search(link[0])][:MAX_LINKS]


def media_in(text: str) -> set[str]:
    """Return the names of the pictures, films and sounds that a note shows or links to."""
    return {name for name, _ in _all_links(text) if _MEDIA.search(name)}


def file_name_in(link: str) -> str:
    """Return the last part of a link's name or of a path, in the form in which the two are compared."""
    return posixpath.basename(_normalised(link))


class Targets(Generic[Target]):
    """Resolves a link's name to a note: by its path, then by the end of its path, then by title or alias."""

    def __init__(self) -> None:
        self._by_path: dict[str, Target] = {}
        self._paths_by_ending: dict[str, list[str]] = {}
        """Sorted paths, by their last part and by their last two."""
        self._by_title: dict[str, Target] = {}

    def add(self, target: Target, path: str, names: Iterable[str | None]) -> None:
        """Register a note under its path and its title and aliases. The first to claim a name keeps it."""
        key = _normalised(path)
        if key not in self._by_path:
            self._by_path[key] = target
            for ending in {_last_parts(key, 1), _last_parts(key, 2)}:
                bisect.insort(self._paths_by_ending.setdefault(ending, []), key)
        for name in filter(None, names):
            self._by_title.setdefault(_normalised(name), target)

    def find(self, name: str, linked_from: str) -> Target | None:
        """Return the note that a link leads to. `linked_from` is the path of the note that has the link."""
        name, folder = _normalised(name), posixpath.dirname(_normalised(linked_from))
        ending = name.removeprefix("./").lstrip("/")
        beside = posixpath.normpath(posixpath.join(folder, ending))
        # Obsidian writes a bare name for a note at the top, even if others have that name.
        for path in (beside, ending) if name.startswith("./") else (ending, beside):
            if path in self._by_path:
                return self._by_path[path]
        nearest = self._nearest(ending, folder)
        return self._by_path[nearest] if nearest else self._by_title.get(ending)

    def _nearest(self, ending: str, folder: str) -> str | None:
        """Return the shortest path with this ending under a folder, or else under the folders above it."""
        namesakes = self._paths_by_ending.get(_last_parts(ending, 2), [])
        if not namesakes:
            return None
        parts = folder.split("/")
        for depth in range(len(parts), -1, -1):
            prefix = "".join(f"{part}/" for part in parts[:depth])
            first = bisect.bisect_left(namesakes, prefix)
            compared = namesakes[first : first + _MOST_NAMESAKES]
            paths = [path for path in compared if path.startswith(prefix) and path.endswith(f"/{ending}")]
            if paths:
                return min(paths, key=lambda path: path.count("/"))
        return None


def _all_links(text: str) -> Iterator[Link]:
    # These tests are much faster than the patterns.
    if "[[" in text:
        yield from _wiki_links(text)
    if "](" in text or "]:" in text:
        yield from _markdown_links(text)


def _wiki_links(text: str) -> Iterator[Link]:
    for match in _WIKI_LINK.finditer(text):
        relation = (match["word"] or match["words"] or match["field"] or "").strip()
        yield match["target"].strip(" \\"), relation or LINKS_TO


def _markdown_links(text: str) -> Iterator[Link]:
    for match in _MARKDOWN_LINK.finditer(text):
        address = match["bracketed"] or match["bare"]
        path = unquote(address.partition("#")[0].partition("?")[0])
        if path and not _URL.match(address):
            yield (path if path.startswith("/") else f"./{path}"), LINKS_TO


def _last_parts(path: str, count: int) -> str:
    return "/".join(path.split("/")[-count:])


def _normalised(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)  # macOS may store an accent apart from its letter
    return _NOTE_SUFFIX.sub("", composed.casefold().replace("\\", "/"))
