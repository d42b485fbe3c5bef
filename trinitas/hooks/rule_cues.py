"""Notice a prompt that sounds like a lasting rule or a correction.

Such words mark a real rule only about one time in six. So nothing is stored: the agent is asked to judge.
"""

import re

NUDGE = 'If the user has just stated a lasting rule or correction, capture it with type "preference".'
_READ_CHARACTERS = 1500
_CUE_WORDS = (
    *("now on", "forward", "future", "a rule", "remember", "prefer", "i told", "i asked", "i did"),
    *("always", "never", "stop ", "don", "do not"),
)
_CUES = (
    r"(?i)\b(from now on|going forward|in (the )?future|as a rule|remember (that|to)|I('d| would)? prefer"
    r"|we prefer|I (told|asked) you|I did(n't| not) (say|ask)|(we|you) (should |must )?(always|never))\b"
    r"|(^|[.!,;:\n][ \t]*|\b(please|and|but)\s+)"
    r"(always|never|stop \w+ing|(don['’]?t|do not)(?! (know|worry|see|think)))\s+\w"
)


def sounds_like_a_rule(prompt: str) -> bool:
    """Return whether the start of a prompt, apart from its code, has the words of a rule."""
    start = prompt[:_READ_CHARACTERS].lower()
    if not any(word in start for word in _CUE_WORDS):  # the pattern takes milliseconds to compile
        return False
    prose = re.sub(r"(?s)```.*?(```|$)", "", start)
    return re.search(_CUES, prose) is not None
