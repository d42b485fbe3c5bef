"""Load a model's tokenizer, with either major version of the `tokenizers` library."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenizers

MOST_TOKENS = 256

Text = str | tuple[str, str]
"""One text, or the pair that a cross-encoder reads."""


def load(folder: Path) -> Callable[[Text], tokenizers.Encoding]:
    """Return a function that encodes a text without padding, cut at `MOST_TOKENS`."""
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # 1.0 and later
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(MOST_TOKENS)
        return tokenizer.compile().encode
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    return lambda text: tokenizer.encode(text) if isinstance(text, str) else tokenizer.encode(*text)
