"""Cut an agent's Markdown down to a line of plain text."""

import re
from collections.abc import Iterable, Iterator

from trinitas.results import shapes
from trinitas.text import excerpts, structure

_NOT_PROSE = r"\s*(\||[-=─_*]{3,}|#+ |`?★)"
_PLEASANTRY = (
    r"(?i)^(\W*(done|perfect|great|excellent|good( \w+)?|ok(ay)?|sure|got it|all (set|done)|yes|I see"
    r"|the implementation is complete"
    r"|you're (\w+ )?right)\s*[.!,—-]+\s*)+"
)
_SAYS_NOTHING = (
    r"(?i)(want me to|would you like|shall I|should I)\b|((I('ve| have)? )?(found|fixed|found and fixed) "
    r"(it|the (issue|problem|bug))|(what )?change[sd]( made)?|(all|everything|build|tests?|lint|typecheck)\b"
    r"[\w ,/]{0,50}\b(pass(es|ed|ing)?|succeeds|clean|green|complete|done|good|fixed)( now)?)\W*$"
)
_ANNOUNCEMENT = (
    r"(?i)(now,? )?(let me|let's|I'll now)\b|(here's|here is) (a|the|what)\b.{0,50}:$|summary.{0,20}$"
)
_OPEN_END = (
    r"(?i)\b(remains?(?=\W*$| to | open)|remaining|still (needs?|fails?|failing|to do|open|missing)|not yet"
    r"|todo|next steps?|follow-up|left to do|is left|you'll need to)\b"
)
_NOTHING_OPEN = r"(?i)\b(no|nothing|none|zero|all)\b|:$"


def sentences(text: str) -> list[str]:
    """Return the sentences and list items of a text, without its code, tables, headings and emphasis."""
    return list(_sentences_in(structure.prose(text).splitlines()))


def _sentences_in(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if not re.match(_NOT_PROSE, line):
            plain = re.sub(r"^\s*([-*•]|\d+\.)\s+|\*\*|[✅✓❌]", "", line).strip()
            yield from filter(None, map(str.strip, structure.sentences(plain)))


def gist(text: str, longest: int) -> str:
    """Return the start of a reply, without pleasantries, announcements and "all tests pass"."""
    kept: list[str] = []
    for sentence in _sentences_in(structure.prose(text).splitlines()):
        plain = re.sub(r"\[([^][]+)\]\(http[^()]+\)", r"\1", re.sub(_PLEASANTRY, "", sentence))
        if plain and not (re.match(_ANNOUNCEMENT, plain) or re.match(_SAYS_NOTHING, plain)):
            kept.append(plain if plain[-1] in ".!?:;,。！？" else f"{plain};")
        if sum(map(len, kept)) > longest:
            break
    return shapes.one_line(" ".join(kept), longest).rstrip(":;")


def is_interim(text: str) -> bool:
    """Return whether a reply ends by announcing a next step, as one in the middle of the work does."""
    last = "".join(sentences(text)[-1:])
    return last.endswith(":") or re.match(excerpts.NEXT_STEP, last) is not None


def open_end(text: str) -> str | None:
    """Return the sentence of a reply which says what is left to do, or else its closing question."""
    found = sentences(text)
    for sentence in reversed(found):
        if re.search(_OPEN_END, sentence) and not re.search(_NOTHING_OPEN, sentence):
            return sentence
    last = found[-1] if found else ""
    is_long_question = last.endswith("?") and len(last.split()) > 7
    is_afterthought = last.startswith("Or ") or "anything else" in last
    return last if is_long_question and not is_afterthought else None


def file_names(paths: list[str], most: int) -> str:
    """Return the paths of one or two files. Of more, return the first few names, and count the rest."""
    names = list(dict.fromkeys(path.rpartition("/")[2] for path in paths))
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(paths if len(paths) <= 2 else names[:most]) + more
