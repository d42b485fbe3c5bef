"""Notice that an endpoint has cut a prompt, from the number of tokens that it says it read.

Ollama shortens a prompt that exceeds its context to half of that context, and answers as if all were well.
Our usual estimate of tokens is no guide to this, since it can be four times the true count. So the count is
compared with the number of pieces that a tokenizer splits a text into, each of which takes a token or more.
"""

import re

LEAST_SHARE_READ = 0.85
SHORTEST_CHECKED = 1000
"""A prompt of fewer tokens fits any context."""

_PIECE = re.compile(
    r"""
    [\u0e00-\u0e7f]{1,4} | [\u3040-\u30ff]{1,3} | [\u3400-\u9fff\uac00-\ud7af]{1,2}  # Thai, kana, Han, Hangul
    | [A-Z]?[a-z]{1,10} | [A-Z]{1,5} | [^\W\d_A-Za-z]{1,6}  # a word, or part of a long one
    | \d{1,3}
    | [^\w\s]{2,} | (?<=\s)[^\w\s] | [^\w\s](?![^\W\d])  # signs, except one that joins the word after it
    | \s{2,}
    """,
    re.VERBOSE,
)


def fewest_tokens(text: str) -> int:
    """Estimate the tokens in a text. The estimate errs low."""
    return sum(1 for _ in _PIECE.finditer(text))


def was_cut(prompt: str, tokens_read: int) -> bool:
    """Return whether `tokens_read` is too few for the whole prompt. 0 means that it is not known."""
    is_guess = abs(4 * tokens_read - len(prompt)) < len(prompt) / 50  # some gateways just divide by four
    if not tokens_read or is_guess:
        return False
    fewest = fewest_tokens(prompt)
    return fewest >= SHORTEST_CHECKED and tokens_read < LEAST_SHARE_READ * fewest
