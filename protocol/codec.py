"""JSON in and out. orjson does the work; the standard library takes over where it would lose something."""

import codecs
import json
import re
from typing import Any, NoReturn

import msgspec
import orjson

from protocol import limits
from protocol.errors import INVALID_REQUEST, PARSE_ERROR, RequestId, Unreadable

ID_WINDOW = 1024
"""How many bytes at each end of an unreadable message are searched for its id."""

_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[^"\\]*")'
_FLAT_MEMBER = rb'"\w+"\s*:\s*(?:"[^"\\]*"|[\w.-]+)'
# Only flat members may stand between the id and the outer brace, so an "id" argument is never taken for it.
_LEADING_ID = re.compile(rb"\s*\{\s*(?:%b\s*,\s*)*%b\s*[,}]" % (_FLAT_MEMBER, _ID))
_TRAILING_ID = re.compile(rb"%b(?:\s*,\s*%b)*\s*\}\s*$" % (_ID, _FLAT_MEMBER))
_HUGE_INTEGER = re.compile(rb"[:,\[]\s?-?\d{19}")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(payload: bytes) -> Any:
    """Parse one message, or raise `Unreadable`."""
    payload = payload.removeprefix(codecs.BOM_UTF8)
    if _has_too_many_values(payload) and _has_too_many_values(_STRING.sub(b"", payload)):
        problem = (
            f"The message has more values than the limit of {limits.VALUES:,}. Send it in smaller parts."
        )
        raise Unreadable(INVALID_REQUEST, problem, recover_id(payload, payload))
    try:
        message = _parse(payload)
        too_deep = payload.count(b"[") + payload.count(b"{") > limits.NESTING and _is_too_deep(message)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        problem = f"The message is not valid JSON in UTF-8: {error}"
        raise Unreadable(PARSE_ERROR, problem, recover_id(payload)) from None
    if too_deep:
        problem = f"The message nests deeper than the limit of {limits.NESTING} levels."
        raise Unreadable(INVALID_REQUEST, problem, recover_id(payload, payload))
    return message


def encode(message: Any) -> bytes:
    try:
        data = orjson.dumps(message)
    except TypeError:  # an integer of more than 64 bits
        data = msgspec.json.encode(message)
    if not data.isascii():
        for separator in "\x85\u2028\u2029":  # some clients' line readers end a line at these
            data = data.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return data


def recover_id(head: bytes, tail: bytes = b"") -> RequestId | None:
    """Find the id of a message that cannot be parsed. Pass `tail` only if the message is not cut short."""
    found = _LEADING_ID.match(head[:ID_WINDOW]) or _TRAILING_ID.search(tail[-ID_WINDOW:])
    if found is None:
        return None
    text = found[1].decode(errors="replace")
    return text[1:-1] if text.startswith('"') else int(text)


def _has_too_many_values(payload: bytes) -> bool:
    return len(payload) > limits.VALUES and sum(map(payload.count, b",[{")) > limits.VALUES


def _parse(payload: bytes) -> Any:
    if not _HUGE_INTEGER.search(payload):  # orjson would round it to a float
        try:
            return orjson.loads(payload)
        except orjson.JSONDecodeError:
            pass
    # JavaScript writes half of a surrogate pair when it cuts a string inside an emoji.
    message = json.loads(payload.decode(), parse_constant=_refuse_constant)
    repaired, halves = _SURROGATE.subn("\ufffd", json.dumps(message, ensure_ascii=False))
    return json.loads(repaired) if halves else message


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _is_too_deep(message: Any) -> bool:
    level = [message]
    for _ in range(limits.NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)
