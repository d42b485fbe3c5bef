"""Read Antigravity's `transcript.jsonl`. A tool's result is a line of its own, which names no call."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from trinitas.events.readers import steps
from trinitas.events.readers.base import without_blocks
from trinitas.files.json_fields import decoded, object_in, objects_in, string_in
from trinitas.files.json_values import Problem
from trinitas.records import COMMAND, COMPACTION, EDIT, READ
from trinitas.results.budget import Json

_EDITING_TOOLS = ("write_to_file", "replace_file_content", "multi_replace_file_content")
_KINDS = {"run_command": COMMAND, "view_file": READ} | dict.fromkeys(_EDITING_TOOLS, EDIT)
_PATHS = ("TargetFile", "AbsolutePath", "DirectoryPath", "SearchPath", "SearchDirectory")
_USUAL_NAMES = {"CommandLine": "command", "Cwd": "cwd"} | dict.fromkeys(_PATHS, "path")
_ADDED_TAGS = ("ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE")
_REVIEW_NOTICE = r"(?m)^(Comments on artifact URI: .*|The user has (approved|rejected) this document\.)$"
_TIMES = r"(?m)^(Created|Completed) At: .*\n?"
_OUTCOME = (
    r"\s*The command (?:completed successfully|(?:exited|failed) with (?:exit )?code:? (-?\d{1,10}))\.?"
)
_OUTPUT_LABELS = r"(?m)^\t+((Stdout|Stderr|Output):\n?)?"


def steps_of(lines: Iterable[Any]) -> Iterator[Json | Problem]:
    """Yield the steps in a transcript's lines."""
    calls: list[Json] = []
    results: list[Json] = []
    for line in lines:
        if isinstance(line, Problem) or not string_in(line, "source"):
            yield line if isinstance(line, Problem) else Problem("This is no step that Trinitas knows.")
            continue
        source, type, text = line["source"], line.get("type"), string_in(line, "content")
        if source == "MODEL" and type not in ("PLANNER_RESPONSE", "CHECKPOINT", None):
            results.append(line)
            continue
        is_users = source == "USER_EXPLICIT" and type in ("USER_INPUT", None)
        if is_users or source == "MODEL" or type == "CHECKPOINT":
            yield from _call_steps(calls, results)
            calls, results = objects_in(line.get("tool_calls")), []
        time = line.get("created_at")
        if type == "CHECKPOINT":
            yield steps.said(COMPACTION, text, time)
        elif is_users:
            yield _prompt_step(text, time)
        elif source != "MODEL":
            yield steps.said(steps.HOST, text, time)
        elif line.get("status") in ("DONE", None):
            yield steps.said(steps.ASSISTANT, text, time)
        else:
            yield steps.named({}, type, line["status"])
    yield from _call_steps(calls, results)


def _prompt_step(text: str, time: Any) -> Json | Problem:
    request = without_blocks(text, _ADDED_TAGS).partition("<USER_REQUEST>")[2]
    typed, closing, _ = request.rpartition("</USER_REQUEST>")
    if not closing:
        return Problem("This prompt is cut short, or in a form that Trinitas does not know.")
    return steps.said(steps.USER, re.sub(_REVIEW_NOTICE, "", typed), time)


def _call_steps(calls: list[Json], results: list[Json]) -> Iterator[Json]:
    """Yield the steps for one response's calls. Results follow in their order, unless some are missing."""
    if len(calls) != len(results):
        for call in calls:  # with no result at all, it may be yet to run
            name = string_in(call, "name")
            yield steps.named(steps.called(_KINDS.get(name) if results else None, _arguments(call), ""), name)
        yield from (steps.named(steps.called(None, None, one.get("content")), one["type"]) for one in results)
        return
    for call, result in zip(calls, results, strict=True):
        kind, output = _KINDS.get(string_in(call, "name")), re.sub(_TIMES, "", string_in(result, "content"))
        arguments, failed, status = _arguments(call), None, result.get("status")
        if kind == COMMAND and (outcome := re.match(_OUTCOME, output)):
            failed, output = int(outcome[1] or 0) != 0, re.sub(_OUTPUT_LABELS, "", output[outcome.end() :])
        elif kind == COMMAND and status == "RUNNING":
            arguments["is_background"] = True
        elif status != "DONE":
            kind = None
        step = steps.called(kind, arguments, output, result.get("created_at"), failed)
        yield steps.named(step, call.get("name"), status != "DONE" and status)


def _arguments(call: Json) -> Json:
    """Return a call's arguments under the names that other hosts use. Each may be JSON again."""
    arguments = {}
    for name, value in object_in(call, "args").items():
        inner = decoded(value)
        arguments[_USUAL_NAMES.get(name, name)] = inner if isinstance(inner, str) else value
    return arguments
