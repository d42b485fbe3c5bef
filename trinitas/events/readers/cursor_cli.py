"""Read the chats of Cursor's command line, each of which may be kept twice.

Its transcript has every turn, and no tool's result. Its `store.db` has the results, but only of what the
agent still remembers. So the transcript leads, if there is one.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from trinitas.errors import InvalidInput
from trinitas.events.readers import steps
from trinitas.events.readers.base import text_of
from trinitas.files import json_values, other_databases
from trinitas.files.json_fields import decoded, object_in, objects_in, string_in
from trinitas.files.json_values import Problem
from trinitas.records import COMMAND, EDIT, READ, REPORT
from trinitas.results.budget import Json

_EDITING_TOOLS = ("Write", "StrReplace", "ApplyPatch", "Delete")
_KINDS = {"Shell": COMMAND, "Read": READ, "Task": REPORT} | dict.fromkeys(_EDITING_TOOLS, EDIT)
_UNKNOWN = "A part of this chat is damaged, or in a form that Trinitas does not know."
_BLOB = "SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?"
_TIMESTAMP = r"<timestamp>\w+, ([^<(]{1,40}) \(UTC(?:([+-])(\d\d?)(:\d\d)?)?\)</timestamp>\s*"
_SUMMARY_STARTS = ("[Previous conversation summary]", "Your conversation was summarized")
_EXIT_CODE = r"Exit code: (-?\d{1,10})\b"
_SHELL_OUTPUT = r"(?s)\s*Command output:\s*```\n(.*)```"
_REFUSAL = r"Rejected:|Error: [^\n]{0,200}\s*$"
_PROTOBUF_NUMBER, _PROTOBUF_BYTES, _PROTOBUF_SIZES = 0, 2, {1: 8, 5: 4}

_Results = dict[str, list[Json | None]]
"""By `_name_of` a call, the result of each time that it was made. None for one that has not come."""


def steps_of(transcript: Path | None, store: Path | None) -> Iterator[Json | Problem]:
    """Yield the steps of a chat that has one of these files, or both."""
    stored: list[Any] | None = []
    try:
        stored = _messages_in_store(store) if store else []
    except InvalidInput as error:
        yield Problem(f"{store}: {error}")
    if stored is None:
        return
    messages = list(json_values.records_in(transcript)) if transcript else stored
    results = _results_in(stored)
    _align(results, messages)
    for message in messages:
        if isinstance(message, Problem):
            yield message
        elif object_in(message).get("type") != "turn_ended":
            yield from _steps_in(object_in(message), results)


def _steps_in(message: Json, results: _Results) -> Iterator[Json | Problem]:
    role, content = message.get("role"), _content_of(message)
    if role not in ("user", "assistant", "system", "tool") or not isinstance(content, str | list):
        yield Problem(_UNKNOWN)
    elif role == "user":
        is_summary = object_in(message, "providerOptions", "cursor").get("isSummary")
        yield steps.said(steps.HOST, text_of(content)) if is_summary else _prompt_step(text_of(content))
    elif role == "assistant":
        # A transcript has this mark in place of the model's thinking.
        yield steps.said(steps.ASSISTANT, text_of(content).removesuffix("[REDACTED]"))
        for _, tool, arguments in _calls_in(message):
            waiting = results[_name_of(tool, arguments)]
            yield steps.named(_call_step(_KINDS.get(tool), arguments, waiting.pop() if waiting else {}), tool)


def _prompt_step(text: str) -> Json | Problem:
    """Return the step for a message with the user's role. Only what is in `<user_query>` is the user's."""
    inside, closing, _ = text.rpartition("</user_query>")
    before, opening, typed = inside.partition("<user_query>")
    if re.sub(_TIMESTAMP, "", before).strip():  # what is attached there may have the tag too
        before, opening, typed = inside.rpartition("<user_query>")
    if text.startswith(_SUMMARY_STARTS) or typed.lstrip().startswith(_SUMMARY_STARTS):
        return steps.said(steps.HOST, text)
    if not (opening and closing):
        return steps.said(steps.HOST, text) if text[:1] in ("<", "") else Problem(_UNKNOWN)
    time = None
    if stamp := re.search(_TIMESTAMP, before):
        local, sign, hours, minutes = stamp.groups()
        time = f"{local} {sign or '+'}{int(hours or 0):02}{minutes or ':00'}"
    return steps.said(steps.USER, typed, time) | {"attached": before}


def _call_step(kind: str | None, arguments: Any, result: Json | None) -> Json:
    """Return the step for a call. Its result is empty if no store has that."""
    output = string_in(result, "result")
    if result is None or re.match(_REFUSAL, output) or (kind != COMMAND and result.get("isError")):
        return steps.called(None, arguments, object_in(result).get("result"))
    if kind == COMMAND and (code := re.match(_EXIT_CODE, output)):
        printed = re.match(_SHELL_OUTPUT, output[code.end() :])
        return steps.called(kind, arguments, printed[1] if printed else output, failed=int(code[1]) != 0)
    return steps.called(kind, arguments, result.get("result"))


def _content_of(message: Any) -> Any:
    return (object_in(message, "message") or object_in(message)).get("content")


def _calls_in(message: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield the id, the tool and the arguments of each call in a message from either file."""
    for part in objects_in(_content_of(message)):
        if part.get("type") == "tool_use":
            yield "", string_in(part, "name"), part.get("input")
        elif part.get("type") == "tool-call":
            yield string_in(part, "toolCallId"), string_in(part, "toolName"), part.get("args")


def _name_of(tool: str, arguments: Any) -> str:
    """Return what a call is known by in both files, since a transcript has no ids."""
    return json.dumps([tool, arguments], sort_keys=True)


def _results_in(stored: list[Any]) -> _Results:
    """Return the results in a store's messages, the latest first."""
    results: _Results = defaultdict(list)
    by_id: dict[str, Json] = {}
    for message in reversed(stored):
        for part in objects_in(_content_of(message)):
            if part.get("type") == "tool-result":
                by_id[string_in(part, "toolCallId")] = part
        for id, tool, arguments in reversed(list(_calls_in(message))):
            results[_name_of(tool, arguments)].append(by_id.pop(id, None))
    return results


def _align(results: _Results, messages: Iterable[Any]) -> None:
    """Add empty results for the earliest calls, which compaction has dropped from the store."""
    counts = Counter(_name_of(tool, arguments) for one in messages for _, tool, arguments in _calls_in(one))
    for name, count in counts.items():
        results[name] += [{}] * (count - len(results[name]))


def _messages_in_store(path: Path) -> list[Any] | None:
    """Return the messages in a `store.db` in their order, or None if the chat is a subagent's."""
    with other_databases.opened(path, "Cursor", ["meta", "blobs"]) as database:
        try:
            in_hex = other_databases.first_value(database, "SELECT CAST(value AS TEXT) FROM meta")
            meta = object_in(decoded(bytes.fromhex(in_hex or "")))
            root = other_databases.first_value(database, _BLOB, string_in(meta, "latestRootBlobId"))
            ids = [id.hex() for id in _first_fields(root or b"")]
        except (ValueError, LookupError):
            raise InvalidInput(_UNKNOWN) from None
        if meta.get("subagentInfo"):
            return None
        if root is None and meta.get("latestRootBlobId") != "":
            raise InvalidInput(_UNKNOWN)
        return [decoded(other_databases.first_value(database, _BLOB, id)) for id in ids]


def _first_fields(data: bytes) -> Iterator[bytes]:
    """Yield each value of field 1 in a protobuf message. A bad one raises `LookupError`."""
    position = 0
    while position < len(data):
        tag, position = _varint(data, position)
        field, form = divmod(tag, 8)
        if form in (_PROTOBUF_NUMBER, _PROTOBUF_BYTES):
            number, position = _varint(data, position)
            size = number if form == _PROTOBUF_BYTES else 0
        else:
            size = _PROTOBUF_SIZES[form]
        if (field, form) == (1, _PROTOBUF_BYTES):
            yield data[position : position + size]
        position += size


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Return the number at a position, and the position after it."""
    number = 0
    for place, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << (7 * place)
        if not byte & 0x80:
            return number, start + place + 1
    raise IndexError
