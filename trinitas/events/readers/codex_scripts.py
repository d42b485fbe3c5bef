"""Find the tool calls in the JavaScript that Codex's models write, and their results in what that printed.

Nothing is run, so an argument counts only if it is written out.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from trinitas.events import tool_calls
from trinitas.files.json_fields import decoded
from trinitas.results.budget import Json

_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?"""
# Other strings and comments are matched too, so that a call which they quote is passed over.
_TOKEN = (
    r"(?s)\btools\.(?P<tool>\w+)\("
    r"""|["']?\b(?P<field>cmd|command|workdir|session_id)["']?\s*:\s*"""
    rf"(?P<value>(?>{_STRING})|\d+)(?=\s*[,}}])|(?P<text>{_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)"
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def calls_in(script: str) -> list[tuple[str, Json]]:
    """Return each tool that a script calls, with its arguments. `apply_patch` gets its `files`."""
    calls: list[tuple[str, Json]] = []
    patched: list[str] = []  # a patch is often put into a variable first
    for token in re.finditer(_TOKEN, script):
        if token["tool"]:
            calls.append((token["tool"], {"files": patched} if token["tool"] == "apply_patch" else {}))
        elif token["text"]:
            patched += tool_calls.files_in(_value_of(token["text"]))
        elif token["field"] and calls and not re.match(r"(?s)`.*(?<!\\)\$\{", token["value"]):
            calls[-1][1].setdefault(token["field"], _value_of(token["value"]))
    return calls


def results_in(output: str) -> list[Json]:
    """Return the commands' results that a script has printed whole, in their order."""
    return [result for line in output.split("\n") for result in _results_among(decoded(line))]


def _results_among(value: Any) -> Iterator[Json]:
    if isinstance(value, dict) and "output" in value and {"exit_code", "session_id"} & value.keys():
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _results_among(inner)


def _value_of(literal: str) -> str:
    if literal.isdigit():
        return literal
    return re.sub(r"(?s)(?:\\u[0-9a-fA-F]{4})+|\\(.)", _unescaped, literal[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    return _ESCAPES.get(escape[1], escape[1]) if escape[1] else str(json.loads(f'"{escape[0]}"'))
