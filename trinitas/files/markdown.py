"""Read a Markdown note as Obsidian and basic-memory write it: front matter, `#tags` and `[[links]]`."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar

SUFFIXES = (".md", ".markdown", ".mdx")
LINKS_TO = "links_to"
MOST_TAGS = 50
MOST_LINKS = 500
LONGEST_TITLE = 200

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

Target = TypeVar("Target")


class Note(NamedTuple):
    body: str
    fields: dict[str, str | list[str]]
    """The front matter, all as text."""
    title: str | None
    tags: list[str]
    aliases: list[str]
    links: list[tuple[str, str]]
    """Each target's name, with the relation."""

    def field(self, *names: str) -> str | None:
        """The first of these that holds one value."""
        return next((value for name in names if isinstance(value := self.fields.get(name), str)), None)


def parse(text: str) -> Note:
    fields, body = split(text)
    prose = _CODE.sub(" ", body)
    heading = _TITLE.match(body)
    title = fields.get("title")
    title = title if isinstance(title, str) else heading[1].strip("# ") if heading else ""
    tags = _listed(fields.get("tags") or fields.get("tag"), r"[,\s]+")
    tags += [tag for tag in _TAG.findall(prose) if not _COLOUR.fullmatch(tag)]
    links = (
        (link["target"].strip(" \\"), (link["word"] or link["words"] or "").strip() or LINKS_TO)
        for link in (_LINK.finditer(prose) if "[[" in prose else ())
    )
    return Note(
        body,
        fields,
        title[:LONGEST_TITLE].strip() or None,
        list(dict.fromkeys(tag.lstrip("#") for tag in tags))[:MOST_TAGS],
        _listed(fields.get("aliases"), ",")[:MOST_TAGS] + _listed(fields.get("permalink"), ",")[:1],
        list(dict.fromkeys(links))[:MOST_LINKS],
    )


def split(text: str) -> tuple[dict[str, str | list[str]], str]:
    """The front matter and the rest. What is not valid YAML stays part of the text."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text
    import yaml

    try:
        # This loader makes nothing but text, so `no` stays a word and a bad date is no error.
        given = yaml.load(found[1], yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}, text
    if not isinstance(given, dict):
        return {}, text
    fields: dict[str, str | list[str]] = {}
    for name, value in given.items():
        if isinstance(value, list):
            fields[name.lower()] = [
                item[:LONGEST_TITLE] for item in value[:MOST_TAGS] if isinstance(item, str)
            ]
        elif isinstance(value, str) and value.strip() not in ("", "null", "~"):
            fields[name.lower()] = value.strip()[:2000]
    return fields, text[found.end() :]


class Targets(Generic[Target]):
    """What a link can lead to. A path beats a file's name, and that beats a title or an alias."""

    def __init__(self) -> None:
        self._by_rank: list[dict[str, Target]] = [{}, {}, {}]

    def add(self, target: Target, path: str, names: Iterable[str | None]) -> None:
        ways = ([path], [PurePosixPath(path).name], names)
        for known, some in zip(self._by_rank, ways, strict=True):
            for name in filter(None, some):
                known.setdefault(_plain(name), target)

    def find(self, name: str) -> Target | None:
        return next((known[_plain(name)] for known in self._by_rank if _plain(name) in known), None)


def _plain(name: str) -> str:
    return name.casefold().removesuffix(".md")


def _listed(value: str | list[str] | None, separator: str) -> list[str]:
    items = re.split(separator, value) if isinstance(value, str) else value or []
    return [item.strip()[:LONGEST_TITLE] for item in items if item.strip("# ")]
