"""Find the fenced code, the headings and the sentences in Markdown or plain text.

Fences are read as CommonMark has them, also inside lists, but not inside quotations. Indentation alone
makes no code, since notes and prompts indent all kinds of text.
"""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

FENCE_MARK = "```|~~~"
INLINE_CODE = r"`[^`\n]{1,300}`"
_SENTENCE_END = r"(?<=[.!?]\s)(?i:(?<!\b(?:e\.g|i\.e)\. )(?<!\b(?:cf|vs)\. ))|(?<=[。！？\n])"


class Part(NamedTuple):
    """A block of fenced code with its fences, or the text between two such blocks."""

    text: str
    code: str | None = None
    """What is between the fences, if this is code."""


class Section(NamedTuple):
    """A heading without its marks, and the text from there to the next heading."""

    heading: str
    text: str


def parts(text: str) -> list[Part]:
    """Cut a text at the edges of its fenced code. Joined, the parts give the text again."""
    found, position = [], 0
    for token, _, start, end in _blocks(text, "fence") if re.search(FENCE_MARK, text) else ():
        found += [Part(text[position:start]), Part(text[start:end], token.content)]
        position = end
    return [part for part in [*found, Part(text[position:])] if part.text]


def prose(text: str) -> str:
    """Return a text without its fenced code."""
    return "".join(part.text for part in parts(text) if part.code is None)


def without_code(text: str) -> str:
    """Return a text without its fenced code, and with a space for each piece of `inline code`."""
    return re.sub(INLINE_CODE, " ", prose(text))


def sections(text: str, deepest: int = 6) -> list[Section]:
    """Cut a text at each heading whose line starts with up to `deepest` `#`. The first has no heading."""
    found, heading, position = [], "", 0
    spaced = re.sub(r"#[^\S\r\n]", "# ", text)  # some keyboards put a non-breaking space there
    for token, title, start, end in _blocks(spaced, "heading_open") if "# " in spaced else ():
        if text.startswith("#", start) and len(token.markup) <= deepest and title.content:
            found.append(Section(heading, text[position:start]))
            heading, position = title.content, end
    return [*found, Section(heading, text[position:])]


def sentences(text: str) -> list[str]:
    """Cut a text after each sentence and each line. Joined, the pieces give the text again."""
    return [piece for piece in re.split(_SENTENCE_END, text) if piece]


def _blocks(text: str, kind: str) -> Iterator[tuple["Token", "Token", int, int]]:
    """Yield each token of a kind, the token after it, and where its lines start and end in the text."""
    tokens = _parser().parse(text)
    starts = [0, *(line_break.end() for line_break in re.finditer(r"\r\n?|\n", text)), len(text)]
    for token, following in zip(tokens, tokens[1:] + tokens[-1:], strict=True):
        if token.type == kind and token.map:
            start, after = starts[token.map[0]], starts[token.map[1]]
            yield token, following, start, start + len(text[start:after].rstrip("\r\n"))


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import, and most prompts have no need of it

    parser = MarkdownIt("commonmark", {"maxNesting": 100})
    parser.disable("blockquote")  # its time grows with the square of the lines that may continue one
    parser.disable(["inline", "text_join", "code", "html_block", "lheading", "reference"])
    parser.parse("- a")  # it builds its tables of rules at first use, which two threads must not do at once
    return parser
