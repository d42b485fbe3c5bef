"""Leave out whatever a user put between `<private>` and `</private>`.

Texts also talk about the tag, so each one is read in one of three ways:

- It is plainly meant, and its section goes without a trace.
- It is plainly a mention, as in "the <private> tag", and stays.
- It may be either. The text that it would hide goes, and a mark stands in its place.

In a diff, a tag belongs to its file and hides nothing of the next one.
"""

import bisect
import re
from typing import Any, NamedTuple

MARK_START = "[left out: "
UNCLOSED_MARK = f"{MARK_START}what followed a private tag that is never closed]"
SECTION_MARK = f"{MARK_START}what stood between two private tags]"
WARNING = (
    f'Text after a `<private>` tag was left out, where it says "{MARK_START}...]". '
    "If you only mention the tag, put it in backticks and try again."
)
LEFT_OUT = "what followed a <private> tag that is never closed, or may be only a mention"
"""The reason that a report gives."""
_CONTEXT = 60
"""How many characters to each side of a tag tell whether it is a mention."""

_TAG = r"(?i)<(/?)private(?:\s[^<>]{0,200})?>"
_CODE_BEFORE = r"[A-Za-z0-9_`]"  # as in List<private>
_QUOTES = {"``", '""', "''", "“”", "‘’", "«»", "()"}
_NOUN_AFTER = (
    r"(?i)[ -](?:tag|section|block|marker|element|markup|syntax|feature|wrapper|handling|support)s?\b(?!:)"
)
_GRAMMAR_AFTER = r"""(?x)[.,;?)]+(?:\s|$)
    | [ ](?:and|or)[ ]</ | [ ]?(?:\.\.\.|…)
    | [ ](?:is|are|was|hides|means|works|marks|keeps|opens|closes|starts|ends|does|must|should)\b"""
_VERB_BEFORE = r"""(?ix)\b(?:mention|strip|remov|pars|handl|support|wrap|ignor|us[ei]|match|detect|honou?r
    |stray|unclosed|literal|opening|closing)\w*(?:(?:[ ]\w+){0,4}[ ](?:in|of|with|inside))?[ ]$"""
_JOINING_WORD_AFTER = r" (?:to|for|in|so|if|when|before|after|from|here|and|or|as|around)\b"
_COMMENT_BEFORE = r"(?:^|[\s+-])(?:#|//+|/\*+|<!--) (?:[^\n]* )?$"
_ONLY_JOINS_THE_TAGS = r"\s*(?:and|or|\.\.\.|…|\(?\.[*+]\??\)?)\s*"
_COLOUR_CODE = r"(?:\x1b\[[0-9;]{0,20}m)?"
_FILE_IN_DIFF = (
    rf"(?m)^{_COLOUR_CODE}(?:diff --git |--- .*\n{_COLOUR_CODE}\+\+\+ |\*\*\* (?:Add|Update) File: )"
)
_LINE_OF_DIFF = rf"{_COLOUR_CODE}(?:[ +-]|@@)"


class _Section(NamedTuple):
    start: int
    end: int
    mark: str
    """What stands in its place."""


def strip(text: str) -> str:
    """Return the text without its private sections. That is "" if it has nothing else."""
    sections = _find(text)
    if not sections:
        return text
    kept: list[str] = []
    position = 0
    for start, end, mark in sections:
        kept += text[position:start], mark
        position = end
    has_public_text = any(piece.strip() for piece in [*kept[::2], text[position:]])
    return "".join([*kept, text[position:]]).strip() if has_public_text else ""


def strip_json(value: Any) -> Any:
    """Apply `strip` to every string in a JSON value, including the keys."""
    if isinstance(value, str):
        return strip(value)
    if isinstance(value, dict):
        return {strip_json(key): strip_json(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [strip_json(inner) for inner in value]
    return value


def hidden(text: str) -> list[str]:
    """Return what `strip` takes out: the text of each private section, without its tags."""
    parts = (re.sub(_TAG, " ", text[start:end]).strip() for start, end, _ in _find(text))
    return [part for part in parts if part]


def loses_text(value: Any) -> bool:
    """Return whether a text or JSON value loses, or has lost, text to a tag that may not have been meant."""
    if isinstance(value, dict):
        return loses_text(list(value.values()))
    if isinstance(value, list):
        return any(map(loses_text, value))
    if not isinstance(value, str):
        return False
    return UNCLOSED_MARK in value or SECTION_MARK in value or any(one.mark for one in _find(value))


def for_naming(text: str) -> str:
    """Return the text without its sections, by a rule that never changes, so that a source can be made of it.

    This is no way to keep anything out.
    """
    if "<" not in text:
        return text
    sections: list[tuple[int, int]] = []
    unclosed: list[int] = []
    for tag in re.finditer(_TAG, text):
        if not tag[1]:
            unclosed.append(tag.start())
        elif unclosed:
            sections.append((unclosed.pop(), tag.end()))
    sections += [
        (start, len(text)) for start in unclosed if not re.match(_CODE_BEFORE, text[start - 1 : start])
    ]
    kept, position = [], 0
    for start, end in sorted(sections):
        kept.append(text[position:start])
        position = max(position, end)
    return "".join([*kept, text[position:]]).strip() if sections else text


def _find(text: str) -> list[_Section]:
    """Return the outermost sections, in order."""
    if "<" not in text or not re.search(_TAG, text):
        return []
    outermost: list[_Section] = []
    for section in sorted(_Reader(text).sections):
        if not outermost or section.start >= outermost[-1].end:
            outermost.append(section)
        elif section.end > outermost[-1].end:
            outermost[-1] = outermost[-1]._replace(end=section.end)
    return outermost


class _Reader:
    """Pairs the tags of a text. Sections may nest."""

    def __init__(self, text: str) -> None:
        self.sections: list[_Section] = []
        self._text = text
        self._file_starts = [header.start() for header in re.finditer(_FILE_IN_DIFF, text)]
        if not self._file_starts and (hunk := re.search(r"(?m)^@@ -\d", text)):
            self._file_starts = [hunk.start()]
        self._line_starts = [0, *(end.end() for end in re.finditer("\n", text))] if self._file_starts else []
        # The open tags, by where their file of a diff ends. Those in no diff are under None.
        opened: dict[int | None, list[re.Match[str]]] = {}
        for tag in re.finditer(_TAG, text):
            file_end = self._end_of_file(tag)
            if not tag[1]:
                opened.setdefault(file_end, []).append(tag)
            elif openings := opened.get(file_end) or opened.get(None):
                self._close(openings, tag, is_in_diff=file_end is not None)
        for file_end, openings in opened.items():
            meant = (tag for tag in openings if not self._is_mention(tag, is_in_diff=file_end is not None))
            if first := next(meant, None):
                self.sections.append(_Section(first.start(), file_end or len(text), UNCLOSED_MARK))

    def _close(self, openings: list[re.Match[str]], closing: re.Match[str], *, is_in_diff: bool) -> None:
        opening = openings[-1]
        is_named = self._is_named(opening)
        if self._is_quoted(closing) and not self._is_mention(opening, is_in_diff=is_in_diff):
            return  # a mention inside a section does not end it
        openings.pop()
        if re.compile(_ONLY_JOINS_THE_TAGS).fullmatch(self._text, opening.end(), closing.start()):
            return
        if is_named and (self._is_named(closing) or self._is_in_a_sentence(closing)):
            return
        is_doubtful = is_in_diff or is_named or self._is_in_a_sentence(opening)
        self.sections.append(_Section(opening.start(), closing.end(), SECTION_MARK if is_doubtful else ""))

    def _end_of_file(self, tag: re.Match[str]) -> int | None:
        """Return where the file ends, if a tag is on a line of a diff."""
        next_file = bisect.bisect(self._file_starts, tag.start())
        if next_file == 0:
            return None
        line_start = self._line_starts[bisect.bisect(self._line_starts, tag.start()) - 1]
        if not re.compile(_LINE_OF_DIFF).match(self._text, line_start):
            return None
        return self._file_starts[next_file] - 1 if next_file < len(self._file_starts) else len(self._text)

    def _around(self, tag: re.Match[str]) -> tuple[str, str]:
        """Return what stands before a tag on its line, and what follows it."""
        before = self._text[max(tag.start() - _CONTEXT, 0) : tag.start()]
        return before.rpartition("\n")[2], self._text[tag.end() : tag.end() + _CONTEXT]

    def _is_quoted(self, tag: re.Match[str]) -> bool:
        before, after = self._text[tag.start() - 1 : tag.start()], self._text[tag.end() : tag.end() + 2]
        return before + after.removeprefix("\\")[:1] in _QUOTES

    def _is_named(self, tag: re.Match[str]) -> bool:
        """Return whether a tag is in quotes, or is called a tag."""
        return self._is_quoted(tag) or bool(re.compile(_NOUN_AFTER).match(self._text, tag.end()))

    def _is_in_a_sentence(self, tag: re.Match[str]) -> bool:
        """Return whether a tag stands as a word of a sentence or a comment, which would break without it."""
        before, after = self._around(tag)
        if not before.endswith(" ") or not before.strip("+-> ") or after[:1].isalnum():
            return False
        if re.match(_GRAMMAR_AFTER, after):
            return True
        if re.search(_COMMENT_BEFORE, before) and not re.match(r"[^\n]*\d", after):
            return True
        return bool(re.match(_JOINING_WORD_AFTER, after) and re.search(_VERB_BEFORE, before))

    def _is_mention(self, tag: re.Match[str], *, is_in_diff: bool) -> bool:
        """Return whether a tag that has no partner plainly hides nothing."""
        before, after = self._around(tag)
        if after[:1].isalnum():
            return False
        is_code = bool(re.match(_CODE_BEFORE, before[-1:]))
        is_in_string = any(before.count(quote) % 2 and quote in after.partition("\n")[0] for quote in '`"')
        is_in_string = is_in_string and (is_in_diff or "`" in before)
        return is_code or is_in_string or self._is_named(tag) or self._is_in_a_sentence(tag)
