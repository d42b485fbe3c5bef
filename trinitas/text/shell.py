"""Split a shell script into commands and words, minding quotes, substitutions, comments and here-documents.

Scripts come from transcripts, so they may be cut off or wrong. Whatever is left open runs to the end.
`shlex` finds the words of one command, but knows neither substitutions nor here-documents. tree-sitter-bash
knows both, but takes seconds on some broken scripts.
"""

import re
from typing import NamedTuple

READ_CHARACTERS = 20_000
LEFT_OUT = " …"
"""Ends a line whose here-documents were taken out."""
QUOTES = ("'", "$'", '"')

_TOKEN = re.compile(
    r"""(?P<document>(?<!<)<<-?[ \t]*(?P<name>'[^'\n]+'|"[^"\n]+"|\\?[A-Za-z_][\w.-]*))
    | (?P<separator>&&|\|[|&]?|[;\n]|(?<![<>])&(?!>))
    | (?P<comment>(?<![^\s;])\#)
    | \\[\s\S] | \$' | [\w$<>=]?\( | ['"`)]""",
    re.VERBOSE,
)
_QUOTING = re.compile(r"""\\[\s\S]|\$'|['"]""")
_MOST_SEPARATORS = 100
_WORD_OR_BLANK = re.compile(r"(?:[^\s\\]++|\\.?)++|\s+")


class Command(NamedTuple):
    """One command of a script, such as either side of a pipe."""

    text: str
    """As written, with its quotes and substitutions, but without the bodies of its here-documents."""
    documents: list[str]
    is_piped: bool
    """Whether it reads what the command before it prints."""
    before: str = ""
    after: str = ""
    """The operators, line breaks and brackets between it and its neighbours, such as `)&&`."""


class Stretch(NamedTuple):
    """A part of a command: plain text, or the inside of a quote or a substitution."""

    start: int
    end: int
    opening: str = ""
    """What opened it, such as `"` or `$(`."""


class Layout(NamedTuple):
    """Where the parts of a command stand in its script."""

    stretches: list[Stretch]
    documents: list[Stretch]
    """The bodies of its here-documents."""


def split(script: str) -> list[Command]:
    """Return a script's commands. Those inside a substitution stay part of the command that has it."""
    return _Scanner(script).commands


def layouts(script: str) -> list[tuple[Command, Layout]]:
    """Return a script's commands, each with the places of its parts."""
    scanner = _Scanner(script)
    return list(zip(scanner.commands, scanner.layouts, strict=True))


def without_documents(script: str) -> str:
    """Return a script with `LEFT_OUT` in place of its here-documents' bodies."""
    return "".join(_Scanner(script).kept) if "<<" in script else script[:READ_CHARACTERS]


def words(command: str) -> list[str]:
    """Return the words of a command without their quotes, up to any quote that is never closed.

    Brackets and operators count as plain text.
    """
    script = command.replace("\\\n", "")
    scanner = _Scanner(script, _QUOTING)
    found = [
        "".join(_unquoted(script, stretch) for stretch in word)
        for layout in scanner.layouts
        for word in stretches_by_word(script, layout)
    ]
    return found[:-1] if scanner.is_unclosed else found


def with_slashes(command: str) -> str:
    """Return a command with slashes in its Windows paths, whose backslashes would pass for escapes."""
    return re.sub(r"\\(?=[\w.])", "/", command)


def stretches_by_word(script: str, layout: Layout) -> list[list[Stretch]]:
    """Return the stretches of each word of a command. `a"b c" d` has two words, the first in two parts."""
    found: list[list[Stretch]] = [[]]
    for stretch in layout.stretches:
        if stretch.opening:
            found[-1].append(stretch)
            continue
        for piece in _WORD_OR_BLANK.finditer(script, stretch.start, stretch.end):
            if piece[0].isspace():
                found.append([])
            else:
                found[-1].append(Stretch(*piece.span()))
    return [word for word in found if word]


def _unquoted(script: str, stretch: Stretch) -> str:
    start, end, opening = stretch
    if opening == "'":
        return script[start:end]
    escape = rf"\\([\\$`{opening[-1]}])" if opening else r"\\(.)"
    return re.sub(escape, r"\1", script[start:end])


class _Document(NamedTuple):
    """A here-document whose body starts on the next line."""

    name: str
    bodies: list[str]
    """Those of the command that opened it."""
    depth: int
    """How many quotes and substitutions were open there."""
    places: list[Stretch]
    """Where `bodies` stand."""


class _Scanner:
    """Reads a script once, from left to right."""

    def __init__(self, script: str, tokens: re.Pattern[str] = _TOKEN) -> None:
        self.commands: list[Command] = []
        self.kept: list[str] = []
        """The pieces of the script that are no here-document's body."""
        self.layouts: list[Layout] = []
        self._layout = Layout([], [])
        self._start, self._opening = 0, ""
        """Those of the stretch that is being read."""
        self._script, self._position = script[:READ_CHARACTERS], 0
        self._open: list[str] = []
        """The quotes and substitutions that the position is in, innermost last."""
        self._awaited: list[_Document] = []
        self._first_piece, self._is_piped = 0, False
        self._bodies: list[str] = []
        self._separators = ""
        """Those since the last command."""
        while token := tokens.search(self._script, self._position):
            self._keep_until(token.start())
            self._read(token)
        self._keep_until(len(self._script))
        self.is_unclosed = bool(self._open)
        self._end_command()

    def _read(self, token: re.Match[str]) -> None:
        text, inside = token[0], self._open[-1] if self._open else None
        if token.lastgroup == "document":
            name = token["name"].strip("'\"\\")
            self._awaited.append(_Document(name, self._bodies, len(self._open), self._layout.documents))
            self.kept.append(f"<<{name}")
            self._position = token.end()
        elif token.lastgroup == "comment" and inside not in QUOTES:
            if inside is None:
                self._end_command()
            self._keep_until(self._end_of_line())
            if inside is None:
                self._start_command()
        elif inside is None and (token.lastgroup == "separator" or text in ("(", ")")):
            self._separate(text)
        elif text == "\n":
            self._pass_line_end()
        else:
            self._keep_until(token.end())
            self._open_or_close(text, inside)

    def _separate(self, separator: str) -> None:
        self._end_command()
        self._is_piped |= separator in ("|", "|&")
        self._separators += separator if len(self._separators) < _MOST_SEPARATORS else ""
        if self.commands:
            self.commands[-1] = self.commands[-1]._replace(after=self._separators)
        if separator == "\n":
            self._pass_line_end()
        else:
            self._keep_until(self._position + len(separator))
        self._start_command()

    def _open_or_close(self, text: str, inside: str | None) -> None:
        if inside in ("'", "$'"):
            # Only in $'...' does a backslash keep a quote from closing.
            closes, opens = text in ("'", "$'") or (text, inside) == ("\\'", "'"), False
        elif inside == '"':
            closes, opens = text == '"', text in ("$(", "`")
        else:
            closes = (text, inside) in ((")", "("), ("`", "`"))
            opens = text in (*QUOTES, "`") or (text.endswith("(") and text != "\\(")
        if closes:
            self._open.pop()
            if not self._open:
                self._end_stretch(self._position - 1)
            # `<<` in a quote that spans lines is for another shell, as with ssh. Within one line it is text.
            while inside in QUOTES and self._awaited and self._awaited[-1].depth > len(self._open):
                self._awaited.pop()
        elif opens:
            if not self._open:
                self._end_stretch(self._position - len(text), text)
            self._open.append("(" if text.endswith("(") else text)

    def _pass_line_end(self) -> None:
        """Go past a line break, and past the bodies of the here-documents that the line opened."""
        awaited, self._awaited = self._awaited, []
        if awaited and not self._script.endswith(LEFT_OUT, 0, self._position):
            self.kept.append(LEFT_OUT)
            for document in awaited:
                start, body = self._position + 1, self._take_body(document.name)
                document.bodies.append(body)
                document.places.append(Stretch(start, start + len(body)))
            if self._script[self._position : self._position + 1] not in ("", "\n"):
                self.kept.append("\n")
                return
        self._keep_until(self._position + 1)

    def _take_body(self, name: str) -> str:
        """Take the lines up to a here-document's end, which a closing bracket or quote may follow."""
        lines = []
        while self._position < len(self._script):
            start = self._position = self._position + 1
            self._position = self._end_of_line()
            line = self._script[start : self._position]
            rest = line.strip().removeprefix(name)
            closers = (")", *self._open[-1:])
            if line.lstrip().startswith(name) and (not rest or rest.lstrip().startswith(closers)):
                self._position = start + len(line.rstrip()) - len(rest) if rest else self._position
                break
            lines.append(line)
        return "\n".join(lines)

    def _end_stretch(self, end: int, next_opening: str = "") -> None:
        if self._opening or end > self._start:
            self._layout.stretches.append(Stretch(self._start, end, self._opening))
        self._start, self._opening = self._position, next_opening

    def _start_command(self) -> None:
        self._first_piece, self._start = len(self.kept), self._position

    def _end_command(self) -> None:
        text = "".join(self.kept[self._first_piece :]).strip()
        if text:
            self._end_stretch(self._position)
            self.layouts.append(self._layout)
            self._layout = Layout([], [])
            self.commands.append(Command(text, self._bodies, self._is_piped, self._separators))
            self._bodies, self._is_piped, self._separators = [], False, ""

    def _end_of_line(self) -> int:
        end = self._script.find("\n", self._position)
        return len(self._script) if end == -1 else end

    def _keep_until(self, end: int) -> None:
        self.kept.append(self._script[self._position : end])
        self._position = end
