"""Estimate how many tokens a model will see, without its tokenizer, and cut results to fit a budget."""

from collections.abc import Iterable
from typing import Any

import msgspec

Json = dict[str, Any]

ENVELOPE_TOKENS = 100
"""Kept free for the fields around a list."""

_OPTIONAL_FIELDS = ("metadata", "details", "refs", "tags", "title", "notes", "links")
_SCALE = 20  # lets a fraction of a token fit in a byte


def _tokens_per_byte(byte: int) -> float:
    """The cost of one byte of UTF-8. Prose takes a token for four letters; code and other scripts more."""
    if byte >= 0xF0:  # the first of four bytes
        return 3
    if byte >= 0xE0:  # the first of three
        return 2.25
    if byte >= 0xC0:  # the first of two
        return 1
    if byte >= 0x80:  # counted with its character's first byte
        return 0
    return 0.25 if chr(byte).islower() or byte == 0x20 else 1


_COSTS = bytes(round(_SCALE * _tokens_per_byte(byte)) for byte in range(256))


def count_tokens(text: str | bytes) -> int:
    """Estimate the tokens in a text. The estimate errs high."""
    data = text.encode() if isinstance(text, str) else text
    return (sum(data.translate(_COSTS)) + _SCALE - 1) // _SCALE


def json_tokens(value: object) -> int:
    """Estimate the tokens in a value once it is encoded as JSON."""
    return count_tokens(msgspec.json.encode(value))


def shrink(item: Json, budget: int) -> Json:
    """Cut an item to a budget. Dropped fields are named in `omitted`, and cut content gains its `length`."""
    encoded = msgspec.json.encode(item)
    if len(encoded) <= budget or count_tokens(encoded) <= budget:  # no byte costs more than a token
        return item

    item = dict(item)
    largest_first = sorted(item.keys() & _OPTIONAL_FIELDS, key=lambda name: -json_tokens(item[name]))
    for name in largest_first:
        crowds_out_content = json_tokens({**item, "content": ""}) > budget // 2
        if crowds_out_content and json_tokens(item[name]) > budget // 20:
            del item[name]
            item["omitted"] = [*item.get("omitted", ()), name]

    size = json_tokens(item)
    while size > budget and item.get("content"):
        content = item["content"]
        item.setdefault("length", len(content))
        item["content"] = content[: int(len(content) * min(budget / size, 0.95))]
        size = json_tokens(item)
    return item


def first_that_fit(items: Iterable[Json], budget: int) -> tuple[list[Json], bool]:
    """Return the first items that fit a budget together, and whether any were left out.

    The first item is always returned, cut if need be.
    """
    kept: list[Json] = []
    left = budget - ENVELOPE_TOKENS
    if isinstance(items, list) and len(msgspec.json.encode(items)) <= left:  # no byte costs more than a token
        return items, False
    for item in items:
        if not kept:
            item = shrink(item, left)
        left -= json_tokens(item) + 1
        if left < 0 and kept:
            return kept, True
        kept.append(item)
    return kept, False
