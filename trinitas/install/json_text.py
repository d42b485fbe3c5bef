"""Change what a JSON document means, and keep every other character as the user wrote it.

Only the objects and lists that differ are taken apart. What is added follows the layout around it, and
taking it out again undoes that. No comment is ever lost: one inside a removed value takes its place.
"""

import difflib
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from trinitas.files import commented_json

_DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"\S")
_LINE_BREAK = re.compile(r"\r\n|\n|\r")
_GONE = object()


@dataclass
class _Item:
    """A member of an object, or an element of a list."""

    lead: str
    """The space and comments before it."""
    text: str
    gap: str = ""
    """The space and comments between it and its comma."""
    key: str | None = None
    value: Any = None
    value_start: int = 0
    """Its value's position in the document."""
    value_end: int = 0


def rewritten(text: str, data: dict[str, Any]) -> str:
    """Return a document changed so that it means `data`, but for empty sections that hold comments."""
    if not commented_json.plain(text).strip():
        newline = _newline_in(text)
        text += f"{newline * bool(text.strip())}{{}}{newline}"
    return _Document(text).with_root(data)


class _Document:
    """A text, and the layout that it shows."""

    def __init__(self, text: str) -> None:
        self._text, self._newline = text, _newline_in(text)
        self._bare, self._plain = commented_json.without_comments(text), commented_json.plain(text)
        indent = re.search(r'(?<=[\r\n])[ \t]+(?=["/])', text)
        self._step = indent[0] if indent else "  "
        self._root = self._after_space(0)

    def with_root(self, data: dict[str, Any]) -> str:
        old, end = _DECODER.raw_decode(self._plain, self._root)
        changed = self._changed(self._root, end, old, data, is_inline=False)
        return self._text[: self._root] + changed + self._text[end:]

    def _changed(self, start: int, end: int, old: Any, new: Any, is_inline: bool) -> str:
        """Return the text for `new`, in place of the value `old` between these positions."""
        if old == new:
            return self._text[start:end]
        indent = self._indent_at(start)
        if type(old) is not type(new) or not isinstance(new, dict | list):
            return self._comments_in(self._text[start:end], indent) + self._written(new, indent, is_inline)

        items, has_last_comma, tail = self._items(start, end)
        if items or tail.strip():
            is_inline = not _LINE_BREAK.search(self._text, start, end)
        elif not (is_inline or _LINE_BREAK.search(tail)):
            tail = self._newline + indent
        on_own_lines = [item for item in items if _LINE_BREAK.search(item.lead)]
        inner = self._indent_at(on_own_lines[-1].value_start) if on_own_lines else indent + self._step
        separator = " " if is_inline else self._newline + inner

        # An item's lead has the comment at the end of the line before, which has to stay on that line.
        leads = [*(item.lead for item in items), tail]
        kept: list[_Item] = []
        for item, key, value in self._pairs(items, new, is_root=start == self._root):
            if item is None:
                before, leads[0] = _split_at_last_line(leads[0])
                if is_inline and not kept:
                    lead, leads[0] = before + leads[0], separator if leads[1:] else leads[0]
                else:
                    lead = before + separator
                name = "" if key is None else f"{json.dumps(key)}: "
                kept.append(_Item(lead, name + self._written(value, inner, is_inline)))
            elif value is _GONE:
                left = leads.pop(0) + self._comments_in(item.text + item.gap, inner)
                leads[0] = _joined(left, leads[0], is_last=not leads[1:])
            else:
                name = item.text[: item.value_start - item.value_end]
                text = self._changed(item.value_start, item.value_end, item.value, value, is_inline)
                kept.append(_Item(leads.pop(0), name + text, item.gap))
        body = ",".join(item.lead + item.text + item.gap for item in kept)
        ending = "," * bool(kept and has_last_comma) + (leads[0] if kept or leads[0].strip() else "")
        return self._text[start] + body + ending + self._text[end - 1]

    def _items(self, start: int, end: int) -> tuple[list[_Item], bool, str]:
        """Return a container's items, whether the last has a comma, and what follows up to the bracket."""
        items, position, has_comma = [], start + 1, False
        while (first := self._after_space(position)) < end - 1:
            key, value_start = None, first
            if self._text[start] == "{":
                key, key_end = _DECODER.raw_decode(self._plain, first)
                value_start = self._after_space(self._after_space(key_end) + 1)
            value, value_end = _DECODER.raw_decode(self._plain, value_start)
            comma = self._after_space(value_end)
            has_comma = self._bare[comma] == ","
            lead, text = self._text[position:first], self._text[first:value_end]
            gap = self._text[value_end:comma] if has_comma else ""
            items.append(_Item(lead, text, gap, key, value, value_start, value_end))
            position = comma + 1 if has_comma else value_end
        return items, has_comma, self._text[position : end - 1]

    def _pairs(self, items: list[_Item], new: Any, is_root: bool) -> Iterator[tuple[_Item | None, Any, Any]]:
        """Yield each item with its key and its new value, in order. An item that is to be added is None."""
        if isinstance(new, list):
            texts = [[json.dumps(one) for one in some] for some in ([item.value for item in items], new)]
            matcher = difflib.SequenceMatcher(None, texts[0], texts[1], autojunk=False)
            for _, old_from, old_to, new_from, new_to in matcher.get_opcodes():
                values = new[new_from:new_to]
                values += [_GONE] * (old_to - old_from - len(values))
                for item, value in itertools.zip_longest(items[old_from:old_to], values):
                    yield item, None, value
            return
        last = {item.key: item for item in items}  # of two members with one key, the last counts
        for item in items:
            if item.key in new:
                yield item, item.key, new[item.key] if last[item.key] is item else item.value
            else:
                stays = is_root and isinstance(item.value, dict) and commented_json.comments(item.text)
                yield item, item.key, {} if stays else _GONE
        yield from ((None, key, value) for key, value in new.items() if key not in last)

    def _written(self, value: Any, indent: str, is_inline: bool) -> str:
        text = json.dumps(value, indent=None if is_inline else self._step, ensure_ascii=False)
        return text.encode(errors="backslashreplace").decode().replace("\n", self._newline + indent)

    def _comments_in(self, text: str, indent: str) -> str:
        """Return the comments of a text that is removed, each with a line break after it."""
        return "".join(comment + self._newline + indent for comment in commented_json.comments(text))

    def _indent_at(self, position: int) -> str:
        line = self._text[max(self._text.rfind(end, 0, position) for end in "\r\n") + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _after_space(self, position: int) -> int:
        found = _NOT_SPACE.search(self._bare, position)
        return found.start() if found else len(self._bare)


def _newline_in(text: str) -> str:
    found = _LINE_BREAK.search(text)
    return found[0] if found else "\n"


def _split_at_last_line(lead: str) -> tuple[str, str]:
    """Split off the last line break and indent, or else the last spaces."""
    before = lead.rstrip(" \t").removesuffix("\n").removesuffix("\r")
    return before, lead[len(before) :]


def _joined(before: str, after: str, is_last: bool) -> str:
    """Join what stood on the two sides of a removed item, and leave no empty line in its place."""
    shortened, rest = _split_at_last_line(before)[0], after.lstrip(" \t")
    if _LINE_BREAK.match(rest):
        return shortened + rest
    ends_in_line_comment = not commented_json.without_comments(shortened + "}").endswith("}")
    return shortened + after if is_last and not rest and not ends_in_line_comment else before + rest
