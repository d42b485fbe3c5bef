"""Notice a prompt that sounds like a lasting rule or a correction.

Such words mark a real rule only about one time in six. So nothing is stored: the agent is asked to judge.
"""

import re

from trinitas.text import structure

NUDGE = 'If the user has just stated a lasting rule or correction, capture it with type "preference".'
_READ_CHARACTERS = 1500
_CUES = (
    r"(?i)\b(from now on|going forward|in (the )?future|as a rule|remember (that|to)|I('d| would)? prefer"
    r"|we prefer|I (told|asked) you|I did(n't| not) (say|ask)|(we|you) (should |must )?(always|never))\b"
    r"|(^|[.!,;:\n][ \t]*|\b(please|and|but)\s+)"
    r"(always|never|stop \w+ing|(don['’]?t|do not)(?! (know|worry|see|think)))\s+\w"
)


def sounds_like_a_rule(prompt: str) -> bool:
    """Return whether the start of a prompt, apart from its code, has the words of a rule."""
    start = prompt[:_READ_CHARACTERS]
    return bool(re.search(_CUES, start) and re.search(_CUES, structure.without_code(start)))
