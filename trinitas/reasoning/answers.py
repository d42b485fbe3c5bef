"""Find the JSON in what a model wrote."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from trinitas.errors import InvalidInput
from trinitas.memory import checks

LONGEST_ANSWER = 500_000
MOST_TRIES = 100
_OPENING = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)


class BadAnswer(InvalidInput):
    def __init__(self, problem: str, shape: str) -> None:
        super().__init__(f"output {problem}. Nothing was stored. Send it again in this shape: {shape}")


def object_in(output: object, keys: Collection[str], shape: str) -> dict[str, Any]:
    """The last object that has something under one of `keys`, or else an empty one.

    Models show drafts before their answer, and quote the empty shape around it. A bare list is the first
    key's.
    """
    if not isinstance(output, str):
        output = json.dumps(checks.json_object({"it": output}, "output", LONGEST_ANSWER)["it"])
    if len(output) > LONGEST_ANSWER:
        raise BadAnswer(f"is over the limit of {LONGEST_ANSWER:,} characters", shape)
    if output.lstrip().startswith("<think>"):
        output = output.partition("</think>")[2]
    bare = output.strip().removeprefix("```json").strip("`\n \ufeff")
    if bare.startswith("[") and (whole := _decoded(bare, 0)) and whole[1] == len(bare):
        candidates: list[dict[str, Any] | None] = [{next(iter(keys)): whole[0]}]
    else:
        candidates = list(_candidates(output, keys))
    telling = [one for one in candidates if one is None or any(one.get(key) for key in keys)]
    if (found := (telling or candidates or [None])[-1]) is None:
        raise BadAnswer(f"holds no complete JSON object with {' or '.join(map(json.dumps, keys))}", shape)
    return checks.json_object(found, "output", 2 * LONGEST_ANSWER)


def _candidates(output: str, keys: Collection[str]) -> Iterator[dict[str, Any] | None]:
    """None stands for one that breaks off, which must not let an earlier draft pass for the answer."""
    place = 0
    for _ in range(MOST_TRIES):
        if not (opening := _OPENING.search(output, place)):
            return
        value, place = _decoded(output, opening.start()) or (None, opening.end())
        if output.startswith(tuple(keys), place) if value is None else not value.keys().isdisjoint(keys):
            yield value
    yield None


def texts(value: object) -> list[str]:
    """A list of sentences, though it came as one sentence or as objects."""
    items = value if isinstance(value, list) else [value]
    flat = ("; ".join(map(str, item.values())) if isinstance(item, dict) else item for item in items)
    return [text for item in flat if item is not None and (text := str(item).strip())]


def _decoded(text: str, start: int) -> tuple[Any, int] | None:
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
