"""Make a passage fit to be read alone: let it finish its thought, and drop the signs that only lay it out."""

import re

from trinitas.text import structure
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


def compact(text: str) -> str:
    """Return Markdown without its blank lines, rules, bold marks and padding. Indentation stays."""
    text = re.sub(_BOLD, lambda found: found[1] or found[2], re.sub(_LAYOUT, "", text))
    lines = (re.sub(r" {2,}", " ", line) if line[:1] in "|│" else line for line in text.splitlines())
    return "\n".join(filter(None, map(str.rstrip, lines))).strip()


def only_announces(text: str) -> bool:
    """Return whether a remark says no more than what its speaker will do next, as "Good. Let me look."."""
    sentences = [one.strip() for one in structure.sentences(text) if len(one.split()) > 2]
    return bool(sentences) and all(re.match(NEXT_STEP, one) or one.endswith(":") for one in sentences)
