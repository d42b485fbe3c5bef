"""Find the JSON in what a model wrote."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from trinitas.errors import InvalidInput
from trinitas.memory import validation
from trinitas.text import structure

MAX_ANSWER_LENGTH = 500_000
MAX_CANDIDATES = 100
_OBJECT_START = re.compile(r'\{\s*"')
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_DECODER = json.JSONDecoder(strict=False)


class BadAnswer(InvalidInput):
    """A model's answer is malformed. The message asks for it again, and shows the right shape."""

    def __init__(self, problem: str, shape: str) -> None:
        super().__init__(f"output {problem}. Nothing was stored. Send it again in this shape: {shape}")

    @classmethod
    def told_in(cls, message: str) -> "BadAnswer | None":
        """Return the error that has this message, if it is the message of one."""
        problem, found, shape = message.partition(". Nothing was stored. Send it again in this shape: ")
        return cls(problem.removeprefix("output "), shape) if found else None


def object_in(output: object, keys: Collection[str], shape: str) -> dict[str, Any]:
    """Return the JSON object in a model's output that has one of `keys`, or raise `BadAnswer`.

    Models show drafts before their answer and quote the empty shape around it, so the last object with a
    value under one of the keys wins. If none has a value, the last wins. A bare list is taken as the value
    of the first key.
    """
    if not isinstance(output, str):
        output = json.dumps(validation.json_object({"it": output}, "output", MAX_ANSWER_LENGTH)["it"])
    if len(output) > MAX_ANSWER_LENGTH:
        raise BadAnswer(f"is over the limit of {MAX_ANSWER_LENGTH:,} characters", shape)
    if output.lstrip().startswith("<think>"):
        output = output.partition("</think>")[2]
    bare_list = _bare_list(output)
    first_key = next(iter(keys))
    answer = _last_object(output, keys) if bare_list is None else {first_key: bare_list}
    if answer is None:
        raise BadAnswer(f"holds no complete JSON object with {' or '.join(map(json.dumps, keys))}", shape)
    answer = validation.json_object(answer, "output", 2 * MAX_ANSWER_LENGTH)
    _refuse_placeholders(answer, shape)
    return answer


def _refuse_placeholders(answer: dict[str, Any], shape: str) -> None:
    """Raise `BadAnswer` if a value is one that only stands in the shape. Small models copy those out."""
    given = set(_STRING.findall(json.dumps(answer).lower()))
    for text in _STRING.findall(shape.lower()):
        if text in given and (" " in text or text == "..."):
            raise BadAnswer(f'has "{text}" from the shape, in place of its own words', shape)


def texts(value: object) -> list[str]:
    """Return a value as a list of non-empty strings, even if the model sent one string or objects."""
    items = value if isinstance(value, list) else [value]
    strings = []
    for item in items:
        if isinstance(item, dict):
            item = "; ".join(map(str, item.values()))
        text = "" if item is None else str(item).strip()
        if text:
            strings.append(text)
    return strings


def _bare_list(output: str) -> list[Any] | None:
    """The JSON list that makes up the whole output, apart from a code fence, or None."""
    text = output.strip().removeprefix("\ufeff")
    parts = structure.parts(text) if re.match(structure.FENCE_MARK, text) else []
    if len(parts) == 1 and parts[0].code:
        text = parts[0].code
    text = text.strip("`\r\n ").removeprefix("json").lstrip()  # a fence on one line is inline code
    if not text.startswith("["):
        return None
    try:
        items, end = _DECODER.raw_decode(text)
    except (ValueError, RecursionError):
        return None
    return items if end == len(text) else None


def _last_object(output: str, keys: Collection[str]) -> dict[str, Any] | None:
    """The object that `object_in` describes. None if there is none, or if the answer was cut off."""
    candidates = list(_candidates(output, keys))
    decisive = [one for one in candidates if one is None or any(one.get(key) for key in keys)]
    if decisive:
        return decisive[-1]
    return candidates[-1] if candidates else None


def _candidates(output: str, keys: Collection[str]) -> Iterator[dict[str, Any] | None]:
    """Yield each object that has one of `keys`.

    An incomplete one yields None, so that an earlier draft cannot pass for the answer.
    """
    position = 0
    for _ in range(MAX_CANDIDATES):
        start = _OBJECT_START.search(output, position)
        if not start:
            return
        try:
            value, position = _DECODER.raw_decode(output, start.start())
        except (ValueError, RecursionError):
            position = start.end()
            if output.startswith(tuple(keys), position):
                yield None
        else:
            if any(key in value for key in keys):
                yield value
    yield None
