"""Make a passage fit to be read alone: let it finish its thought, and drop the signs that only lay it out."""

import re

from trinitas.text import structure, words
from trinitas.text.passages import Span

MOST_ADDED = 300
"""In characters."""
NEXT_STEP = r"(?i)(now,? )?(let me(?! know)|let's|I need to|I'll)\b"

_REASON = (
    r"(?i)\W*(because|since|why|otherwise|(the )?(reason|rationale|root cause)"
    r"|th(is|at)( is|'s) (because|why))\b"
)
_LEADS_ON = r"(?m)(:[*_]*|^#+ .*|^\*\*.*\*\*|^\s*\d+\.|^\s*```\w+|^\|[-:| ]+\|)\Z"
_ENDS_SENTENCE = r"([.!?]\s+|[。！？]|\n\s*)\Z"
_ITEM = r"\s*([-*•|]|\d+\.) |  "
_LAYOUT = r"(?m)^[ \t]*[-─━═|][-─━═|: ]{3,}$"
_BOLD = r"(`[^`\n]*`)|(?<![\w*/])\*\*(?=[\w`])([^*\n]+)(?<=\S)\*\*(?![\w*/])"


def finished(text: str, span: Span) -> Span:
    """Return a passage with the end of its last sentence, what that announces, and a reason that follows."""
    start, end = span
    last = min(end + MOST_ADDED, len(text))
    for sentence in structure.sentences(text[end:last]):
        so_far = text[start:end]
        is_open = re.search(_LEADS_ON, so_far.rstrip()[-200:]) or not re.search(_ENDS_SENTENCE, so_far[-20:])
        is_cut = end + len(sentence) == last < len(text)
        if is_cut and is_open:
            return start, end + len(sentence.rpartition(" ")[0])
        if is_cut or not (is_open or sentence.isspace() or re.match(_REASON, sentence)):
            break
        end += len(sentence)
    return start, end


def focused(text: str, span: Span, terms: set[str]) -> Span:
    """Return the lines of a passage from the first that has one of some terms to the one after the last.

    What introduces them stays, since a list's items mean something else without "We rejected:".
    """
    lines = re.findall(r"\n*.+\n*|\n+", text[slice(*span)])
    matching = [place for place, line in enumerate(lines) if terms.intersection(words.terms(line))]
    if not matching:
        return span
    first = matching[0]
    if re.match(_ITEM, lines[first]):
        first = max((place for place in range(first) if not re.match(_ITEM, lines[place])), default=first)
    while first and re.search(_LEADS_ON, lines[first - 1].rstrip()):
        first -= 1
    after = matching[-1] + 2
    if not re.match(_ITEM, lines[matching[-1]]):  # a list that it introduces stays whole
        while after < len(lines) and all(re.match(_ITEM, line) for line in lines[after - 1 : after + 1]):
            after += 1
    start, end = (span[0] + sum(map(len, lines[:place])) for place in (first, after))
    return (start, end) if end == span[1] else finished(text, (start, end))


def compact(text: str) -> str:
    """Return Markdown without its blank lines, rules, bold marks and padding. Indentation stays."""
    text = re.sub(_BOLD, lambda found: found[1] or found[2], re.sub(_LAYOUT, "", text))
    lines = (re.sub(r" {2,}", " ", line) if line[:1] in "|│" else line for line in text.splitlines())
    return "\n".join(filter(None, map(str.rstrip, lines))).strip()


def only_announces(text: str) -> bool:
    """Return whether a remark says no more than what its speaker will do next, as "Good. Let me look."."""
    sentences = [one.strip() for one in structure.sentences(text) if len(one.split()) > 2]
    return bool(sentences) and all(re.match(NEXT_STEP, one) or one.endswith(":") for one in sentences)
