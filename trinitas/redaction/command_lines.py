"""Find the commands in any text that may hold a secret, as words that know where they stand.

A text may be a script, prose that quotes a command, or JSON. So only the lines with a telling word are read,
and what is inside their quotes, substitutions and here-documents is read again as a text of its own.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from trinitas.text import shell

DEEPEST = 5
"""How many quotes within quotes are read."""
LONGEST_LINE = 4000
"""A longer line is read in pieces."""
OVERLAP = 300
LEAST_WORDS = 20_000
CHARACTERS_PER_WORD = 50
"""`LEAST_WORDS` of a text's commands are read, and one more for so many of its characters."""
WORDS_PER_COMMAND = 4
"""What a command costs besides its words."""

_MAY_BE_COMMAND = r"""(?x)[\s"']--?[a-z] | \s/[a-z]+: | ["'][ ]?\| | << | /\S{1,100}@
    | echo | printf | yes[ ] | sql | pass(?:wd|phrase) | securestring | net[ ]use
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
_PIECE = r"(?:[^\s\\]++|\\.?)++|\s+"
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


class Budget:
    """How many more words of commands may be read in a text, or in all the texts of a JSON value.

    Lines that likely hold a secret have a limit of their own, which a long log cannot use up.
    """

    def __init__(self) -> None:
        self.words_left = {True: LEAST_WORDS, False: LEAST_WORDS}
        """By whether the line likely holds a secret."""


class Reader:
    """Reads the commands of one text. It stops when the budget is spent, so that no text takes long."""

    def __init__(
        self, text: str, hints: Sequence[str], is_likely: Callable[[str], bool], budget: Budget
    ) -> None:
        """Only lines with one of the hints are read. The hints and `is_likely` see them in lower case."""
        self._text, self._hints, self._is_likely = text, hints, is_likely
        self._words_left = budget.words_left
        for likely in self._words_left:
            self._words_left[likely] += len(text) // CHARACTERS_PER_WORD
        self.unread: list[Word] = []
        """The likely lines that came after the limit."""

    def calls(self) -> Iterator[Call]:
        return self._calls(Word(self._text, range(len(self._text))), self._hints, [], DEEPEST)

    def _calls(self, whole: Word, hints: Sequence[str], fed: list[Word], depth: int) -> Iterator[Call]:
        """Yield the commands of a text or a quote. `fed` is the input of the command that has the quote."""
        lowered = whole.text.encode("ascii", "replace").lower().decode()  # `str.lower` may change the length
        hints = [hint for hint in hints if hint in lowered]
        for start, end in _lines_with(hints, lowered):
            if not re.compile(_MAY_BE_COMMAND).search(lowered, start, end):
                continue
            is_likely, script = self._is_likely(lowered[start:end]), whole.part(start, end)
            if self._words_left[is_likely] <= 0:
                self.unread += [script] if is_likely else []
                continue
            for call, inner in _calls_in(script, fed):
                self._words_left[is_likely] -= WORDS_PER_COMMAND + len(call.words) + len(inner)
                yield call
                for nested in (one for one in inner if depth and " " in one.text):
                    self._words_left[is_likely] -= len(nested.text) // CHARACTERS_PER_WORD
                    is_fed = "\n" not in nested.text and nested not in call.input
                    yield from self._calls(nested, hints, call.input if is_fed else [], depth - 1)


def _calls_in(script: Word, fed: list[Word]) -> Iterator[tuple[Call, list[Word]]]:
    """Yield each command, with the insides of its quotes, substitutions and here-documents."""
    script = script._replace(text=re.sub(_NOT_SHELL, _as_shell, script.text))
    for number, (command, layout) in enumerate(shell.layouts(script.text)):
        documents = [script.part(start, end) for start, end, _ in layout.documents]
        words, inner = _words(script, layout.stretches)
        call = _call(words, documents or (fed if command.is_piped or number == 0 else []), command.is_piped)
        yield call, inner + documents
        fed = _printed_by(call.words) or call.input


def _printed_by(words: list[Word]) -> list[Word]:
    """Return what a command prints, if it is `echo` or the like."""
    for number, word in enumerate(words):
        if word.text.lower() in ("echo", "printf", "write-output", "yes") and not word.is_quoted:
            printed = [one for one in words[number + 1 :] if not re.fullmatch(r"-[neE-]+", one.text)]
            return printed[1:] if word.text == "printf" and len(printed) > 1 else printed
    return words if len(words) == 1 and words[0].is_quoted else []  # PowerShell prints a bare string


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


def _words(script: Word, stretches: list[shell.Stretch]) -> tuple[list[Word], list[Word]]:
    """Return a command's words, and the insides of its quotes and substitutions."""
    words: list[Word] = []
    inner: list[Word] = []
    pieces: list[Word] = []
    text, places = script.text, script.places
    for start, end, opening in stretches:
        if opening:
            inside = Word(text[start:end], places[start:end], is_quoted=True)
            inner.append(inside if opening == "'" else _unescaped(inside))
            is_quote = opening in ("'", "$'", '"')
            pieces.append(inner[-1] if is_quote else script.part(start - len(opening), end + 1))
            continue
        for piece in re.compile(_PIECE).finditer(text, start, end):
            if not piece[0].isspace():
                pieces.append(Word(piece[0], places[piece.start() : piece.end()]))
            elif pieces:
                words.append(_joined(pieces))
                pieces = []
    return [*words, _joined(pieces)] if pieces else words, inner


def _unescaped(word: Word) -> Word:
    if "\\" not in word.text:
        return word
    backslashes = {escape.start() for escape in re.finditer(_ESCAPE, word.text)}
    text = re.sub(_ESCAPE, lambda escape: escape[1].replace("n", "\n"), word.text)
    return Word(text, [place for n, place in enumerate(word.places) if n not in backslashes], word.is_quoted)


def _joined(pieces: list[Word]) -> Word:
    if len(pieces) == 1:
        return pieces[0]
    places = [place for piece in pieces for place in piece.places]
    return Word("".join(piece.text for piece in pieces), places, any(piece.is_quoted for piece in pieces))


def _call(words: list[Word], fed: list[Word], is_piped: bool) -> Call:
    """Return a command, with its redirections taken out of its words."""
    arguments: list[Word] = []
    has_input, rest = is_piped or bool(fed), iter(words)
    for word in rest:
        if word.text.startswith("<(echo "):
            fed = [word.part(len("<(echo "), -1)]
        arrow = re.match(r"<<<|<<-?|<(?!\w[^>]*>)|\d?>>?&?", word.text) if word.text[:1] in "<>12" else None
        if not arrow or (word.is_quoted and arrow[0] != "<<<") or (arrow[0] == ">" and not arguments):
            arguments.append(word)
            continue
        target = word.part(arrow.end()) if arrow.end() < len(word.text) else next(rest, None)
        has_input |= arrow[0].startswith("<")
        if arrow[0] == "<<<" and target:
            fed = [target]
    return Call(arguments, fed, has_input)
