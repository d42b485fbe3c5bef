"""Find the secrets on the command lines of a text.

`command_lines` finds the commands. The rules that judge each are in `options`, `purposes` and `secret_files`.
Prose is read as commands too. So a plain word counts as a secret only where nothing reads like a sentence.
"""

import re
from collections.abc import Iterator

from trinitas.redaction import command_lines, options, secret_files
from trinitas.redaction.command_lines import Call, Word
from trinitas.redaction.masks import Secret
from trinitas.redaction.options import Phrase
from trinitas.redaction.purposes import Purpose
from trinitas.redaction.values import could_be_argument

DEEPEST = 5
"""How many quotes within quotes are read."""
LEAST_WORDS = 40_000
CHARACTERS_PER_WORD = 25
"""`LEAST_WORDS` of a text's commands are read, and one more for so many of its characters."""
WORDS_PER_COMMAND = 4
"""What a command costs besides its words."""

_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_HINTS = (
    *"pass pw secret token key cred cookie auth login logon signin unlock unseal secure psk vault".split(),
    *"crypt obscure sensitive masked kinit http-basic changeme change_me".split(),
    *("sudo -", "net use", "alias set"),
    *options.HINTS,
)
_JOINING_WORDS = frozenset(
    """the an and or to of for in is are was were be been with that it its then but we I you they should on as
    by from not this which when if can will would has have so your my our their into via after
    before""".split()
)
_REQUEST_FOR_A_LOGIN = r"(?:protocol|host|url)="  # what git sends to a credential helper
_GLUED_END = r"(?:[;&|)](?![\s&|)]|$)[^\s\"'`;&|)]{1,300}){1,5}"


class Finder:
    """Finds the secrets that commands are given, in one text or in all the texts of a JSON value.

    It reads only so many words, so that no text takes long. A line that it does not read counts as a secret.
    """

    def __init__(self) -> None:
        self._words_left = LEAST_WORDS
        self._harmless: set[str] = set()
        """The lines that had no secret, with zeros for their digits. A log repeats a few of them."""

    def find(self, text: str) -> Iterator[Secret]:
        if " " not in text and "\t" not in text and '","' not in text:
            return
        self._words_left += len(text) // CHARACTERS_PER_WORD
        for line in command_lines.lines(Word(text, range(len(text))), _HINTS):
            shape = line.text.translate(_DIGITS_TO_ZERO)
            if shape not in self._harmless:
                found = list(self._in_line(line, [], text, DEEPEST))
                if not found:
                    self._harmless.add(shape)
                yield from found

    def _in_line(self, line: Word, fed: list[Word], text: str, depth: int) -> Iterator[Secret]:
        """Yield the secrets in a line of `text`, and in the commands that it quotes."""
        if self._words_left <= 0 or depth < 0:
            yield Secret(line.places[0], line.places[-1] + 1, "command")
            return
        for call in command_lines.calls(line, fed):
            self._words_left -= WORDS_PER_COMMAND + len(call.words) + len(call.inner)
            yield from _in_call(call, text)
            for quote in (one for one in call.inner if " " in one.text):
                self._words_left -= len(quote.text) // CHARACTERS_PER_WORD
                is_fed = "\n" not in quote.text and quote not in call.input
                for inner_line in command_lines.lines(quote, _HINTS):
                    yield from self._in_line(inner_line, call.input if is_fed else [], text, depth - 1)


def _in_call(call: Call, text: str) -> Iterator[Secret]:
    for word, kind in secret_files.written_by(call):
        yield from _secret(word, kind)
    for phrase in _phrases(call):
        for word, kind in options.secrets_in(phrase, text):
            yield from _secret(word, kind, text)
        purpose = Purpose(phrase)
        for word in purpose.arguments():
            yield from _secret(word, purpose.kind, text)
        if call.input and purpose.reads_a_secret():
            for word in (one for one in call.input if not re.match(_REQUEST_FOR_A_LOGIN, one.text)):
                start = word.text.find(":") + 1 if "chpasswd" in phrase.names else 0
                yield from _secret(word.part(start), purpose.kind)


def _phrases(call: Call) -> Iterator[Phrase]:
    """Split a command at the joining words of a sentence. A real command has none, and stays whole."""
    start, words = 0, call.words
    for number, word in enumerate(words):
        if word.text in _JOINING_WORDS and not word.is_quoted:
            if number and words[number - 1].text.startswith("-") and not words[start].text.startswith("-"):
                continue
            if number - start > 1:
                yield Phrase(words[start:number], is_in_prose=True, has_input=False)
            start = number + 1
    if start < len(words):
        yield Phrase(words[start:], is_in_prose=start > 0, has_input=call.has_input)


def _secret(word: Word, kind: str, text: str = "") -> Iterator[Secret]:
    """Yield a word's place, unless it only stands for a secret. With `text`, `a;b` counts as one word."""
    if printing := re.match(r"""\$\((?:echo|printf) (?:-n )?["']?([^"'|)]*[^"'|) ])""", word.text):
        word = word.part(*printing.span(1))
    value = word.text.rstrip("\n") if word.is_quoted else word.text.rstrip(".,:)\n")
    if not value:
        return
    end = word.places[len(value) - 1] + 1
    if not word.is_quoted and (glued := re.compile(_GLUED_END).match(text, end)):
        value, end = value + glued[0], glued.end()
    is_json = value.startswith('{"') and "$" not in value
    if is_json or (could_be_argument(value) and not value.startswith(("`", "@", "file://", "fileb://"))):
        yield Secret(word.places[0], end, kind)
