"""Read a Markdown note as Obsidian and basic-memory write it: front matter, `#tags` and links."""

import json
import re
from typing import Any, NamedTuple

from trinitas.files import note_links
from trinitas.text import structure

SUFFIXES = (".md", ".markdown", ".mdx")
MAX_TAGS = 50
MAX_TITLE_LENGTH = 200
LONGEST_FIELDS = 200_000
"""In characters of JSON. With YAML's aliases, a few lines could stand for gigabytes."""

_FRONT_MATTER = re.compile(
    r"\A\s{0,100}---[ \t]*\n(.{0,20000}?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE
)
# People write `[[links]]` and `{{placeholders}}` without quotes, where YAML would see lists and maps.
_UNQUOTED = re.compile(
    r"^( {0,20}(?:\w[\w -]{0,60}:|-) {1,20})((?:\[\[[^\[\]\n]*\]\]|\{\{[^{}\n]*\}\}).*)$", re.MULTILINE
)
_TITLE = re.compile(r"\A\s{0,100}#[^\S\r\n]+(\S.*)")
_TAG = re.compile(r"(?<!\S)#((?!\d+\b)[\w][\w/-]{0,59})(?![\w/-])")
_COLOUR = re.compile(r"(?=.*\d)[0-9a-fA-F]{6}")

FrontMatter = dict[str, Any]


class Note(NamedTuple):
    """A parsed note."""

    body: str
    fields: FrontMatter
    """The front matter: text, and lists and maps of text."""
    title: str | None
    tags: list[str]
    aliases: list[str]
    links: list[note_links.Link]

    def field(self, *names: str) -> str | None:
        """Return the first of these front matter fields that holds a single value."""
        for name in names:
            value = self.fields.get(name)
            if isinstance(value, str):
                return value
        return None

    @property
    def type(self) -> str | None:
        """The type that it gives itself. Claude Code writes that under `metadata`."""
        nested = self.fields.get("metadata")
        value = self.field("type") or (nested.get("type") if isinstance(nested, dict) else None)
        return value if isinstance(value, str) and value.strip() else None


def parse(text: str) -> Note:
    """Parse a note. Tags and links inside code are ignored."""
    fields, body = split(text)
    prose = structure.without_code(body)
    aliases = _as_list(fields.get("aliases") or fields.get("alias"), ",")[:MAX_TAGS]
    permalink = _as_list(fields.get("permalink"), ",")[:1]
    links = note_links.links_in(f"{_as_json(fields) if fields else ''}\n{prose}")
    return Note(body, fields, _title(fields, body), _tags(fields, prose), aliases + permalink, links)


def split(text: str) -> tuple[FrontMatter, str]:
    """Return the front matter and the body. Front matter that is not valid YAML stays in the body."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    import yaml

    source = _UNQUOTED.sub(lambda line: line[1] + json.dumps(line[2].strip(), ensure_ascii=False), match[1])
    try:
        # This loader's only scalars are strings, so `no` stays a word and a bad date is no error.
        loaded = yaml.load(source, yaml.BaseLoader) or {}
        _as_json(loaded)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}, text
    if not isinstance(loaded, dict):
        return {}, text
    fields = {name.lower(): one.strip() if isinstance(one, str) else one for name, one in loaded.items()}
    return {name: one for name, one in fields.items() if one not in ("", "null", "~")}, text[match.end() :]


def _as_json(fields: object) -> str:
    """Return front matter as JSON with a line for each value. Raise `OverflowError` if that is too long."""
    pieces, length = [], 0
    for piece in json.JSONEncoder(ensure_ascii=False, indent=0).iterencode(fields):
        pieces.append(piece)
        length += len(piece)
        if length > LONGEST_FIELDS:
            raise OverflowError
    return "".join(pieces)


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


def _as_list(value: object, separator: str) -> list[str]:
    """The items of a field that is either a YAML list or one string with separators."""
    items = re.split(separator, value) if isinstance(value, str) else value
    if not isinstance(items, list):
        return []
    return [item.strip()[:MAX_TITLE_LENGTH] for item in items if isinstance(item, str) and item.strip("# ")]
