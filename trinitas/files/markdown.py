"""Read a Markdown note as Obsidian and basic-memory write it: front matter, `#tags` and `[[links]]`."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar

SUFFIXES = (".md", ".markdown", ".mdx")
LINKS_TO = "links_to"
MAX_TAGS = 50
MAX_LINKS = 500
MAX_TITLE_LENGTH = 200

_FRONT_MATTER = re.compile(
    r"\A\s{0,100}---[ \t]*\n(.{0,20000}?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE
)
_CODE = re.compile(r"^(```|~~~).*?(?:^\1|\Z)|`[^`\n]{1,300}`", re.DOTALL | re.MULTILINE)
_TITLE = re.compile(r"\A\s{0,100}# +(\S.*)")
_TAG = re.compile(r"(?<!\S)#((?!\d+\b)[\w][\w/-]{0,59})(?![\w/-])")
_COLOUR = re.compile(r"(?=.*\d)[0-9a-fA-F]{6}")
_LINK = re.compile(
    r"""(?:^[-*][ ](?:(?P<word>\w{1,60})|"(?P<words>[^"\n]{1,60})")[ ])?  # basic-memory's type of relation
    \[\[(?P<target>[^\[\]|\#\n]{1,200})""",
    re.MULTILINE | re.VERBOSE,
)

FrontMatter = dict[str, str | list[str]]
Target = TypeVar("Target")


class Note(NamedTuple):
    body: str
    fields: FrontMatter
    """The front matter, all as text."""
    title: str | None
    tags: list[str]
    aliases: list[str]
    links: list[tuple[str, str]]
    """Each target's name, with the relation."""

    def field(self, *names: str) -> str | None:
        """Return the first of these front matter fields that holds a single value."""
        for name in names:
            value = self.fields.get(name)
            if isinstance(value, str):
                return value
        return None


def parse(text: str) -> Note:
    """Parse a note. Tags and links inside code are ignored."""
    fields, body = split(text)
    prose = _CODE.sub(" ", body)
    aliases = _as_list(fields.get("aliases"), ",")[:MAX_TAGS]
    permalink = _as_list(fields.get("permalink"), ",")[:1]
    return Note(body, fields, _title(fields, body), _tags(fields, prose), aliases + permalink, _links(prose))


def split(text: str) -> tuple[FrontMatter, str]:
    """Return the front matter and the body. Front matter that is not valid YAML stays in the body."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    import yaml

    try:
        # This loader returns only strings, so `no` stays a word and a bad date is no error.
        loaded = yaml.load(match[1], yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}, text
    if not isinstance(loaded, dict):
        return {}, text
    fields: FrontMatter = {}
    for name, value in loaded.items():
        if isinstance(value, list):
            fields[name.lower()] = [
                item[:MAX_TITLE_LENGTH] for item in value[:MAX_TAGS] if isinstance(item, str)
            ]
        elif isinstance(value, str) and value.strip() not in ("", "null", "~"):
            fields[name.lower()] = value.strip()[:2000]
    return fields, text[match.end() :]


class Targets(Generic[Target]):
    """Resolves a link's name to a note: by path first, then by file name, then by title or alias."""

    def __init__(self) -> None:
        self._by_path: dict[str, Target] = {}
        self._by_file_name: dict[str, Target] = {}
        self._by_title: dict[str, Target] = {}

    def add(self, target: Target, path: str, names: Iterable[str | None]) -> None:
        """Register a note under its path and its title and aliases. The first to claim a name keeps it."""
        keys = [(self._by_path, path), (self._by_file_name, PurePosixPath(path).name)]
        keys += [(self._by_title, name) for name in names if name]
        for index, name in keys:
            if name:
                index.setdefault(_normalise(name), target)

    def find(self, name: str) -> Target | None:
        key = _normalise(name)
        for index in (self._by_path, self._by_file_name, self._by_title):
            if key in index:
                return index[key]
        return None


def _normalise(name: str) -> str:
    return name.casefold().removesuffix(".md")


def _title(fields: FrontMatter, body: str) -> str | None:
    """The title in the front matter, or else the heading that opens the body."""
    title = fields.get("title")
    if not isinstance(title, str):
        heading = _TITLE.match(body)
        title = heading[1].strip("# ") if heading else ""
    return title[:MAX_TITLE_LENGTH].strip() or None


def _tags(fields: FrontMatter, prose: str) -> list[str]:
    tags = _as_list(fields.get("tags") or fields.get("tag"), r"[,\s]+")
    tags += [tag for tag in _TAG.findall(prose) if not _COLOUR.fullmatch(tag)]
    return list(dict.fromkeys(tag.lstrip("#") for tag in tags))[:MAX_TAGS]


def _links(prose: str) -> list[tuple[str, str]]:
    if "[[" not in prose:  # much faster than the pattern
        return []
    links = []
    for match in _LINK.finditer(prose):
        relation = (match["word"] or match["words"] or "").strip()
        links.append((match["target"].strip(" \\"), relation or LINKS_TO))
    return list(dict.fromkeys(links))[:MAX_LINKS]


def _as_list(value: str | list[str] | None, separator: str) -> list[str]:
    """The items of a field that is either a YAML list or one string with separators."""
    if value is None:
        return []
    items = re.split(separator, value) if isinstance(value, str) else value
    return [item.strip()[:MAX_TITLE_LENGTH] for item in items if item.strip("# ")]
