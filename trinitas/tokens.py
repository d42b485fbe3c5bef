"""Estimate how many tokens a model will see, without its tokenizer."""

_SCALE = 20


def _cost(byte: int) -> float:
    """Prose takes a token for four letters, and code, hashes and other scripts take many more."""
    if byte >= 0xC0:  # opens a character of two, three or four bytes
        return 1 if byte < 0xE0 else 2.25 if byte < 0xF0 else 3
    if byte >= 0x80:
        return 0
    return 0.25 if chr(byte).islower() or byte == 0x20 else 1


_COSTS = bytes(round(_SCALE * _cost(byte)) for byte in range(256))


def estimate(text: str | bytes) -> int:
    data = text.encode() if isinstance(text, str) else text
    return -(-sum(data.translate(_COSTS)) // _SCALE)
