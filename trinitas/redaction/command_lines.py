"""Find the commands in any text that may hold a secret, as words that know where they stand.

A text may be a script, prose that quotes a command, or JSON. So only the lines with a telling word are read,
and what is inside their quotes, substitutions and here-documents is read again as a text of its own.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trinitas.text import shell

LONGEST_LINE = 4000
"""A longer line is read in pieces."""
OVERLAP = 300

_MAY_BE_COMMAND = r"""(?x)[\s"']--?[a-z] | \s/[a-z]+: | ["'][ ]?\| | << | /\S{1,100}@
    | echo | printf | yes[ ] | sed[ ] | sql | pass(?:wd|phrase) | securestring | net[ ]use
    | (?:set[a-z]{0,8}|put|add|create|store|save|write|insert|update|change|patch|modify
        |config|configure|obscure|log[io]n|signin|auth|authenticate|unlock|unseal|encrypt)[\s_:"-]"""
_LINE = r"(?:[^\n]++|(?<=[\\|,\[])\n|(?<= `)\n|(?<=[\\`|]\r)\n)*+"
_DOCUMENT = r"""(?<!<)<<(?:-?[ ]?['"\\]|-?(?=[a-z])|-?[ ](?=eo[a-z]\b|end\b))(\w+)"""
_OPTION = r"\s--?[a-zA-Z]"
# What a shell would misread in prose, PowerShell, JSON and XML. Each is replaced by as many other characters.
_NOT_SHELL = r"""(?x)(?=[\\`'"\[\]\#<&])(?:
      (?P<blank> \\\r?\n | (?<=[ ])`\r?\n | (?<![^\s:=(])\[(?=\s{0,40}")
        | (?<!<)<<(?=[ ]?(?!eo[a-z]\b|end\b)[a-z]) )
    | (?P<comma> "(?:,\s{0,40}(?=") | \s{0,40}\]) )
    | (?P<letter> (?<=[A-Za-z])'(?=(?:[stdm]|ll|re|ve)[ ,.]) | (?<=\w)&(?=\w+=) )
    | (?P<end> ``` | (?<![^\s;])\# | <(?=/\w+>) ))"""
_ARROW = r"<<<|<<-?|<(?!\w[^>]*>)|\d?>>?&?"
_ESCAPE = r"""\\(["\\$`n])"""


class Word(NamedTuple):
    """Some text without its quotes, and where each of its characters stands in the whole text."""

    text: str
    places: Sequence[int]
    is_quoted: bool = False

    def part(self, start: int, end: int | None = None) -> "Word":
        return Word(self.text[start:end], self.places[start:end], self.is_quoted)


class Call(NamedTuple):
    """One command."""

    words: list[Word]
    """Without its redirections."""
    input: list[Word]
    """What the script itself feeds to it, through a pipe, a here-string or a here-document."""
    has_input: bool
    """Whether it reads from any pipe or file."""
    outputs: list[Word]
    """The files that it is redirected to."""
    inner: list[Word]
    """The insides of its quotes, substitutions and here-documents."""


def lines(text: Word, hints: Sequence[str]) -> Iterator[Word]:
    """Yield the lines that have one of the hints, in lower case, and may be commands."""
    lowered = text.text.encode("ascii", "replace").lower().decode()  # `str.lower` may change the length
    for start, end in _lines_with([hint for hint in hints if hint in lowered], lowered):
        if re.compile(_MAY_BE_COMMAND).search(lowered, start, end):
            yield text.part(start, end)


def calls(script: Word, fed: list[Word]) -> Iterator[Call]:
    """Yield the commands of a script whose input is `fed`."""
    script = script._replace(text=re.sub(_NOT_SHELL, _as_shell, script.text))
    for number, (command, layout) in enumerate(shell.layouts(script.text)):
        words = [
            _joined([_piece(script, stretch) for stretch in word])
            for word in shell.stretches_by_word(script.text, layout)
        ]
        documents = [script.part(start, end) for start, end, _ in layout.documents]
        inner = [_inside(script, stretch) for stretch in layout.stretches if stretch.opening]
        fed = documents or (fed if command.is_piped or number == 0 else [])
        call = _call(words, fed, command.is_piped, inner + documents)
        yield call
        fed = printed_by(call)


def printed_by(call: Call) -> list[Word]:
    """Return what a command prints if it is `echo` or the like, or else its input, which it may pass on."""
    words = call.words
    for number, word in enumerate(words):
        if word.text.lower() in ("echo", "printf", "write-output", "yes") and not word.is_quoted:
            printed = [one for one in words[number + 1 :] if not re.fullmatch(r"-[neE-]+", one.text)]
            return printed[1:] if word.text == "printf" and len(printed) > 1 else printed
    return words if len(words) == 1 and words[0].is_quoted else call.input  # PowerShell prints a bare string


def _lines_with(hints: Sequence[str], lowered: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each line that has a hint, with the lines that go on with its command."""
    next_places = {hint: lowered.find(hint) for hint in hints}
    read_to = 0
    while next_places:
        place = min(next_places.values())
        start = _start_of_command(lowered, place, max(read_to - OVERLAP, place - LONGEST_LINE // 2, 0))
        line = re.compile(_LINE).match(lowered, start, max(start + LONGEST_LINE, place + OVERLAP))
        assert line
        read_to = _end_of_command(lowered, line[0], max(line.end(), place + 1))
        yield start, read_to
        for hint in [hint for hint, found in next_places.items() if found < read_to]:
            next_places[hint] = lowered.find(hint, read_to)
            if next_places[hint] < 0:
                del next_places[hint]


def _start_of_command(text: str, place: int, earliest: int) -> int:
    """Return the start of a place's line, or of the earlier line that it goes on with."""
    while (place := text.rfind("\n", earliest, place)) >= 0:
        if not text.endswith(("\\", " `", "|", ",", "[", "\\\r", "`\r", "|\r"), 0, place):
            return place + 1
    return earliest


def _end_of_command(text: str, line: str, end: int) -> int:
    """Return an end that takes in the here-document or the quote that a line leaves open."""
    if document := re.search(_DOCUMENT, line):
        closing = f"\n{document[1]}"
    elif re.search(_OPTION, line) and (quotes := [quote for quote in "\"'" if line.count(quote) % 2]):
        closing = quotes[0]
    else:
        return end
    limit = end + shell.READ_CHARACTERS - len(line)
    found = text.find(closing, end, limit)
    if found < 0:
        return min(limit, len(text)) if document else end
    rest = re.compile(_LINE).match(text, found + 1, limit)
    return rest.end() if rest else end


def _as_shell(found: re.Match[str]) -> str:
    if found.lastgroup == "comma":
        return '"'.ljust(len(found[0]))
    return {"blank": " ", "letter": "_", "end": ";"}[str(found.lastgroup)] * len(found[0])


def _piece(script: Word, stretch: shell.Stretch) -> Word:
    """Return a part of a word. Outside quotes a backslash stays, as it does in a path of Windows."""
    start, end, opening = stretch
    if opening in shell.QUOTES:
        return _inside(script, stretch)
    written = slice(start - len(opening), end + bool(opening))
    return Word(script.text[written], script.places[written])


def _inside(script: Word, stretch: shell.Stretch) -> Word:
    """Return what is inside a quote or a substitution, without its escapes."""
    text, places, _ = script.part(stretch.start, stretch.end)
    if "\\" in text and stretch.opening != "'":
        backslashes = {escape.start() for escape in re.finditer(_ESCAPE, text)}
        places = [place for number, place in enumerate(places) if number not in backslashes]
        text = re.sub(_ESCAPE, lambda escape: escape[1].replace("n", "\n"), text)
    return Word(text, places, is_quoted=True)


def _joined(pieces: list[Word]) -> Word:
    if len(pieces) == 1:
        return pieces[0]
    places = [place for piece in pieces for place in piece.places]
    return Word("".join(piece.text for piece in pieces), places, any(piece.is_quoted for piece in pieces))


def _call(words: list[Word], fed: list[Word], is_piped: bool, inner: list[Word]) -> Call:
    """Return a command, with its redirections taken out of its words."""
    arguments: list[Word] = []
    outputs: list[Word] = []
    has_input, rest = is_piped or bool(fed), iter(words)
    for word in rest:
        if word.text.startswith("<(echo "):
            fed = [word.part(len("<(echo "), -1)]
        arrow = re.match(_ARROW, word.text) if word.text[:1] in "<>12" else None
        if not arrow or (word.is_quoted and arrow[0] != "<<<") or (arrow[0] == ">" and not arguments):
            arguments.append(word)
            continue
        target = word.part(arrow.end()) if arrow.end() < len(word.text) else next(rest, None)
        has_input |= arrow[0].startswith("<")
        if arrow[0] == "<<<" and target:
            fed = [target]
        elif arrow[0] in (">", ">>") and target:
            outputs.append(target)
    return Call(arguments, fed, has_input, outputs, inner)
