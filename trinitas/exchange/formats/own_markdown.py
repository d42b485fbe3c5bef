"""Our own Markdown export: a page for each memory or conversation, which reads back as it was.

Characters that could control a terminal, or pass for the start of a page or a turn, are written as numeric
references such as `&#27;`. Markdown viewers show those as the characters themselves.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import IO
from urllib.parse import quote, unquote

import msgspec
import yaml

from trinitas import times
from trinitas.authors import Author
from trinitas.errors import InvalidInput
from trinitas.exchange.formats.base import parse_metadata
from trinitas.exchange.items import ImportedRecord, foreign
from trinitas.files import markdown
from trinitas.files.json_values import LONGEST_RECORD
from trinitas.records import Record
from trinitas.results import shapes

VERSION = 2
"""Version 1 escaped nothing."""

_KEYS = (
    *("id", "ns", "status", "pinned", "archived", "importance", "expires_at", "superseded_by"),
    *("title", "type", "tags", "created_at", "updated_at", "refs", "author", "token_name"),
)
_PAGE_START = re.compile(r"---\ntrinitas: \d+\n")
_FRONT_MATTER = re.compile(r"---\n(.*?)^---$\n?", re.DOTALL | re.MULTILINE)
_TURN_HEADING = re.compile(
    r"^## (.{1,2048}), (\S{1,40}) <!-- (\w{1,9}) ([^\s/]{1,128})(?:/(\w{1,10})(?:/(\S{1,3072}))?)? -->$",
    re.MULTILINE,
)
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_NEEDS_ESCAPE = re.compile(
    rf"""[{_CONTROLS}]
    | &(?=\#\d)                       # would be read as a reference
    | <(?=!--[ ]\w+[ ]\S+[ ]-->$)     # ends a turn's heading
    | ^-(?=--\ntrinitas:)             # starts a page
    | \A\n | \s\Z                     # would be trimmed
    """,
    re.MULTILINE | re.VERBOSE,
)
_REFERENCE = re.compile(r"&#(\d{1,5});")


class _Fields(msgspec.Struct):
    """The front matter that other people's notes do not have."""

    id: str
    ns: str
    status: str | None = None
    pinned: bool = False
    archived: bool = False
    importance: float | None = None
    superseded_by: str | None = None
    refs: list[str] = []
    author: Author = "agent"
    token_name: str | None = None


def page(record: Record) -> str:
    """Return a memory as a page."""
    fields = shapes.full(
        record, frozenset(name for name in ("pinned", "archived") if not getattr(record, name))
    )
    if record.updated_at == record.created_at:
        del fields["updated_at"]
    front = {key: fields[key] for key in _KEYS if key in fields}
    if record.metadata:
        front["metadata"] = msgspec.json.encode(record.metadata).decode()
    return f"{_front_matter(front)}{_escape(record.content)}\n"


def conversation_start(turn: Record) -> str:
    """Return the front matter of the page for a turn's conversation."""
    return _front_matter({"ns": turn.ns, "session_id": turn.session_id})


def section(turn: Record) -> str:
    """Return a turn as a section of its conversation's page."""
    speaker = _escape(str(turn.speaker or turn.role))
    signed_id = "/".join(filter(None, (turn.id, turn.author, quote(turn.token_name or "", safe=":@"))))
    heading = f"## {speaker}, {times.iso(turn.created_at)} <!-- {turn.role} {signed_id} -->"
    return f"{heading}\n\n{_escape(turn.content)}\n\n"


def is_ours(text: str) -> bool:
    """Return whether a file starts as our pages do."""
    return _PAGE_START.match(text) is not None


def pages(file: IO[str]) -> Iterator[markdown.Note]:
    """Yield the pages of a file of any size. A conversation comes as many pages, of one turn each."""
    page: markdown.Note | None = None
    for part in _parts(file):
        page = page._replace(body=part) if page and not is_ours(part) else _parse_page(part)
        yield page


def _parts(file: IO[str]) -> Iterator[str]:
    """Cut a file before each page, and before each turn of a conversation."""
    lines: list[str] = []
    length, is_conversation = 0, False
    while line := file.readline(LONGEST_RECORD + 1):
        if len(lines) > 1 and is_ours(lines[-1] + line):
            yield "".join(lines[:-1])
            lines, length, is_conversation = lines[-1:], 0, False
        elif _TURN_HEADING.match(line) and (is_conversation or _names_a_session(lines)):
            yield "".join(lines)
            lines, length, is_conversation = [], 0, True
        lines.append(line)
        length += len(line)
        if length > LONGEST_RECORD:
            raise InvalidInput(f"A page is over the limit of {LONGEST_RECORD >> 20} million characters.")
    yield "".join(lines)


def _names_a_session(page: list[str]) -> bool:
    """Return whether a page's front matter is that of a conversation."""
    front = itertools.takewhile(lambda line: line != "---\n", itertools.islice(page, 1, None))
    return any(line.startswith("session_id:") for line in front)


def body_of(note: markdown.Note) -> str:
    """Return the content of a memory's page."""
    return _unescape(note.body.lstrip("\n").rstrip(), note)


def turns_of(note: markdown.Note) -> Iterator[ImportedRecord]:
    """Yield the turns in a conversation's page."""
    # After the text above the first heading, each turn has seven parts: the heading's groups, then its text.
    parts = _TURN_HEADING.split(note.body)
    for start in range(1, len(parts), 7):
        speaker, time, role, id, author, token_name, text = parts[start : start + 7]
        turn = foreign(
            "markdown",
            id,
            times.parse(time, "A turn's time"),
            ns=note.field("ns"),
            type="turn",
            session_id=note.field("session_id"),
            role=role,
            author=msgspec.convert(author or "agent", Author),
            token_name=unquote(token_name) if token_name else None,
            speaker=None if speaker == role else _unescape(speaker, note),
            content=_unescape(text.strip("\n"), note),
        )
        turn.record.id = id
        turn.has_own_id = True
        yield turn


def restore_fields(imported: ImportedRecord, note: markdown.Note) -> None:
    """Give a record the id and the other fields that its page kept."""
    fields = msgspec.structs.asdict(msgspec.convert(note.fields, _Fields, strict=False))
    tags = note.fields.get("tags", [])
    imported.has_own_id = True
    imported.record = msgspec.structs.replace(
        imported.record,
        tags=re.findall(r"[^\s,#]+", tags) if isinstance(tags, str) else msgspec.convert(tags, list[str]),
        metadata=parse_metadata(note.field("metadata")),
        expires_at=times.parse(note.field("expires_at"), "expires_at"),
        **fields,
    )


def _parse_page(text: str) -> markdown.Note:
    """Parse a page and keep its fields whole, where `markdown.parse` would shorten and tidy them."""
    front = _FRONT_MATTER.match(text)
    try:
        loaded = yaml.load(front[1], yaml.BaseLoader) if front else None
        fields = msgspec.convert(loaded, dict[str, str | list[str]])
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError, msgspec.ValidationError):
        return markdown.parse(text)  # it was edited by hand
    note = markdown.parse(_FRONT_MATTER.sub("---\n---\n", text, count=1))
    return note._replace(fields={name: value for name, value in fields.items() if value})


def _front_matter(fields: Mapping[str, object]) -> str:
    # YAML escapes control characters itself, except for those that reorder text.
    is_safe = not re.search(f"[{_CONTROLS}\u2028\u2029]", msgspec.json.encode(fields).decode())
    text = yaml.safe_dump({"trinitas": VERSION, **fields}, sort_keys=False, allow_unicode=is_safe, width=1000)
    return f"---\n{text}---\n\n"


def _escape(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"&#{ord(match[0])};", text)


def _unescape(text: str, note: markdown.Note) -> str:
    if note.field("trinitas") == "1":
        return text
    return _REFERENCE.sub(lambda match: chr(int(match[1])), text)
