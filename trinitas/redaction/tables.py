"""Mask the cells of Markdown tables that a column's heading, or a row's label, names as secret."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from trinitas.redaction.masks import MASK_START, mask
from trinitas.redaction.values import (
    FOREIGN_PASSWORDS,
    SECRET_NAME,
    could_be_argument,
    could_be_secret,
    kind_named_by,
    may_name_secret,
)

LONGEST_LABEL = 60
LONGEST_VALUE = 300

_DIVIDER = r"[\s>|:+]*+-[\s>|:+-]*+$"
_HAS_NAME = f"(?ix)(?=[acdekprst]){SECRET_NAME}"
_CELL_BORDER = r"(?<!\\)\|"
_LABEL_DECORATION = r"[*`:]| ?\([^()]*\)"
_FEATURE = r"(?i)(reset|forgot|change|update|show|hide|require|has|needs?|validate|hash)s?\b"
_VALUE_HEADING = r"(?i)\b(values?|default|example)\b"
_USER_HEADING = r"(?i)\b(user ?name|user|login|account|e-?mail)\b"
# What tables of fields, features and test results say about a password.
_DESCRIPTION = r"""(?ix)
    yes|n/a|tbd|todo|same|set|unknown|hidden|masked|redacted|hashed|encrypted|generated|random|default
    | vault|1password|bitwarden|keychain|sso|enabled|disabled|supported|valid|invalid|blank|weak|strong
    | [\w.]+\([\d, ]*\).* | \d{4}-\d\d-\d\d | \d+[-+]\d*  # a type, a date, a range of lengths
    | https?://.* | \w*_(password|pass|secret|token|key)  # where the secret is kept
    """
_LETTERS_AND_DIGITS = r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{8}"


class _Cell(NamedTuple):
    text: str
    """Without blanks, or the marks for code and bold."""
    start: int
    """Where `text` is in its line."""
    is_code: bool


class _Columns(NamedTuple):
    """What a table's headings say, by the number of the column."""

    kinds: dict[int, str]
    """The kind of secret in each column that holds one."""
    literal: set[int]
    """The columns in which even a plain word is a value, and not a description."""


_NO_HEADINGS = _Columns({}, set())


def mask_cells(text: str) -> str:
    """Replace each secret in a table with a mask."""
    if "|" not in text or not may_name_secret(text):
        return text
    lines: list[str] = []
    for may_be_table, group in itertools.groupby(text.split("\n"), key=_may_be_in_table):
        run = list(group)
        lines += _mask_table(run) if may_be_table else run
    return "\n".join(lines)


def _may_be_in_table(line: str) -> bool:
    return "|" in line or "-+-" in line  # the second divides the tables that database clients print


def _mask_table(lines: list[str]) -> Iterator[str]:
    """Mask a run of lines. Until one stands above a divider, only those that start with "|" are rows."""
    columns = None
    for line, next_line in itertools.pairwise([*lines, ""]):
        is_heading = columns is None and re.match(_DIVIDER, next_line)
        is_row = (columns or is_heading or line.lstrip().startswith("|")) and not re.match(_DIVIDER, line)
        if not is_row or not (is_heading or (columns and columns.kinds) or re.search(_HAS_NAME, line)):
            yield line
            continue
        row = _split_cells(line)
        masked = _mask_row(line, _find_secrets(row, columns or _NO_HEADINGS))
        if is_heading:  # a first row that holds a secret is data, and names no columns
            columns = _NO_HEADINGS if MASK_START in masked else _read_headings(row)
        yield masked


def _split_cells(line: str) -> list[_Cell]:
    cells = []
    start = 0
    for raw in re.split(_CELL_BORDER, line):
        text = raw.strip()
        for mark in ("**", "`") if text.startswith(("*", "`")) else ():
            if text.startswith(mark) and text.endswith(mark):
                text = text[len(mark) : -len(mark)]
        cells.append(_Cell(text, start + raw.find(text), "`" in raw))
        start += len(raw) + 1
    return cells if cells[0].text.strip("> ") else cells[1:]  # the first border is optional


def _read_headings(row: list[_Cell]) -> _Columns:
    has_users = any(re.search(_USER_HEADING, cell.text) for cell in row)
    columns = _Columns({}, set())
    for number, cell in enumerate(row):
        if kind := _kind_named_by(cell.text[: LONGEST_LABEL + 1]):
            columns.kinds[number] = kind
        is_password = kind == "password" and (has_users or cell.text.lower() == "password")
        if is_password or re.search(_VALUE_HEADING, cell.text):
            columns.literal.add(number)
    return columns


@functools.lru_cache(maxsize=256)  # the labels of a table repeat
def _kind_named_by(label: str) -> str | None:
    """The kind of secret that a label names. "Admin password (test):" names one; "Reset password" none."""
    if len(label) > LONGEST_LABEL or re.match(_FEATURE, label):
        return None
    name = re.sub(_LABEL_DECORATION, "", label)
    return "password" if name.lower() in FOREIGN_PASSWORDS else kind_named_by(name)


def _find_secrets(row: list[_Cell], columns: _Columns) -> Iterator[tuple[_Cell, str]]:
    """Each secret cell and its kind. A label names the cell after it, and those under "Value" or the like."""
    label_kind = previous_kind = None
    for number, cell in enumerate(row):
        is_literal = number in columns.literal
        kind = columns.kinds.get(number) or previous_kind or (label_kind if is_literal else None)
        if kind and _is_secret(cell, kind, is_literal):
            yield cell, kind
            previous_kind = None
        else:
            previous_kind = _kind_named_by(cell.text[: LONGEST_LABEL + 1])
            label_kind = previous_kind or label_kind


def _is_secret(cell: _Cell, kind: str, is_literal: bool) -> bool:
    value = cell.text
    if not 3 <= len(value) <= LONGEST_VALUE:
        return False
    if " " in value and not (cell.is_code and is_literal):
        return False
    if value.isalpha() and not is_literal:  # a type, such as SecretStr
        return False
    if re.fullmatch(_DESCRIPTION, value):
        return False
    if kind == "password":
        return could_be_argument(value) and could_be_secret(value, kind, is_literal=is_literal)
    # Tokens are also what lexers and design systems list, so a key must look like one.
    return bool(re.search(_LETTERS_AND_DIGITS, value)) and could_be_secret(value, kind, is_literal=False)


def _mask_row(line: str, secrets: Iterator[tuple[_Cell, str]]) -> str:
    pieces: list[str] = []
    position = 0
    for cell, kind in secrets:
        pieces += line[position : cell.start], mask(kind)
        position = cell.start + len(cell.text)
    return "".join(pieces) + line[position:]
