"""Find what a command writes to a file whose name says that it holds a secret, such as `.db_password`."""

import re
from collections.abc import Iterator

from trinitas.redaction.command_lines import Call, Word, printed_by
from trinitas.redaction.values import is_unlike_a_word, kind_hinted_by, kind_named_by

_WRITERS = frozenset("tee out-file set-content add-content".split())
_SUBSTITUTION = r"(?<![^;\s\d])s([/|#,@])(?P<old>(?:(?!\1).){1,200}+)\1(?P<new>(?:\\.|(?!\1).){1,300}+)\1"
_SLOT = r"(?i:change_?me)|[_<{%@]+[A-Z_]{0,40}(?:PASSWORD|TOKEN|SECRET|KEY)[_>}%@]+"
_KEY_FILE = r"(?:^|[/\\])\.?secrets[/\\][a-z][\w-]*$|\w\.key$"
_MORE_THAN_A_VALUE = r"\n.|^[\w .-]+(?:=[^=]|: )"  # other rules judge settings by their names


def written_by(call: Call) -> Iterator[tuple[Word, str]]:
    """Yield each secret that a command writes, and its kind."""
    names = [word.text.lower() for word in call.words]
    if "sed" in names or "perl" in names:
        yield from _substituted(call.words)
    files, values = call.outputs, printed_by(call)
    if values and not files and (glued := re.fullmatch(r"([^>]+)>>?([^>]+)", values[-1].text)):  # "a">b
        files, values = [values[-1].part(glued.start(2))], [values[-1].part(*glued.span(1))]
    elif not _WRITERS.isdisjoint(names[:3]):
        given = [word for name, word in zip(names, call.words[1:], strict=False) if name == "-value"]
        files, values = [word for word in call.words if word not in given], given or call.input
    for value in values:
        kind = _kind_held_by(files[-5:], value.text)
        if kind and not re.search(_MORE_THAN_A_VALUE, value.text):
            yield value, kind


def _substituted(words: list[Word]) -> Iterator[tuple[Word, str]]:
    """Yield what `s/old/new/` puts into a secret's file, or in the place of a slot such as `changeme`."""
    for word in words:
        for found in re.finditer(_SUBSTITUTION, word.text):
            fills_slot = re.fullmatch(_SLOT, found["old"]) and is_unlike_a_word(found["new"])
            kind = _kind_held_by(words[-1:], found["new"]) or ("secret" if fills_slot else None)
            if kind and not re.search(_MORE_THAN_A_VALUE, found["new"]):
                yield word.part(*found.span("new")), kind


def _kind_held_by(files: list[Word], value: str) -> str | None:
    """Return the kind of secret that one of the files is named for. With `pass.txt`, the value must tell."""
    for file in files:
        name = re.sub(r"(?:(?<=word|cret|oken)s)?(?:\.txt|[_-]?file)?$", "", file.text)
        kind = kind_hinted_by(name) if is_unlike_a_word(value) and " " not in value else kind_named_by(name)
        if name != "/etc/passwd" and (kind or re.search(_KEY_FILE, name)):
            return kind or "secret"
    return None
