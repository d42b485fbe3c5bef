"""Read the chats of hosts that keep them in several forms, once each form has been turned into steps.

The functions here make the steps. Their keys are those in which `unstored.py` looks for paths and output.
"""

from collections import Counter
from typing import Any

from trinitas.events import tool_calls
from trinitas.events.readers import hook_requests, prompts
from trinitas.events.readers.activity_reader import ActivityReader
from trinitas.events.readers.base import FROM_THE_HOST, Entry
from trinitas.files.json_fields import string_in
from trinitas.records import COMMAND, COMPACTION, EDIT, READ, REPORT
from trinitas.redaction import private_sections
from trinitas.results.budget import Json
from trinitas.store import sources

USER, ASSISTANT, HOST = "user", "assistant", "host"
NOT_RECORDED = "steps that are unfinished or of another kind: "  # the step's name follows


def said(kind: str, text: str, time: Any = None) -> Json:
    """Return the step for words of the `USER`, the `ASSISTANT` or the `HOST`, or for a `COMPACTION`."""
    return {"kind": kind, "text": text, "timestamp": time}


def called(
    kind: str | None, arguments: Any, output: Any, time: Any = None, failed: bool | None = None
) -> Json:
    """Return the step for a `COMMAND`, a `READ`, an `EDIT` or a `REPORT`.

    Any other call, and one that did not run, has no kind. Only the screen sees that.
    """
    return {"kind": kind, "input": arguments, "output": output, "timestamp": time, "failed": failed}


def named(step: Json, name: object, status: object = None) -> Json:
    """Give a step the host's own name for it, by which it is reported if it has no kind."""
    return step | {"name": f"{name!s:.60} ({status!s:.20})" if status else f"{name!s:.60}"}


class StepReader(ActivityReader):
    """Reads steps. Events are known by their words and their prompt, which are the same in every form."""

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        super().__init__(session_id, folder)
        self._prompt_key = ""
        self._times_seen: Counter[str] = Counter()

    def parse(self, entry: Json, location: str) -> None:
        kind, text, arguments = entry.get("kind"), string_in(entry, "text").strip(), entry.get("input")
        self.is_scripted |= entry.get("is_scripted") is True
        at = self.place("", location, entry.get("timestamp"))
        output = string_in(entry, "output")
        if kind in (USER, HOST) and hook_requests.is_one(text):
            self.log.pause()
            self.log.is_learning = hook_requests.asks_to_learn(text)
        elif kind == USER and (typed := prompts.in_hook_input(text)):
            self._prompt_key = ""
            at = self._keyed(at, USER, typed)
            self._prompt_key = at.key
            self.add_turn(at, USER, typed)
        elif kind in (USER, HOST):
            self.left_out[FROM_THE_HOST] += bool(text)
        elif kind == ASSISTANT:
            self.add_turn(self._keyed(at, kind, text), kind, text)
        elif kind == COMPACTION:
            self.add_summary(self._keyed(at, kind, text), text)
        elif kind == COMMAND:
            command, purpose = string_in(arguments, "command"), string_in(arguments, "description")
            at = self._keyed(at, kind, command)
            self.add_command(at, command, purpose, output, failed=entry.get("failed"), call=arguments)
        elif kind in (READ, EDIT):
            files = tool_calls.files_in(arguments)
            self.add_files(self._keyed(at, kind, " ".join(files)), files, changed=kind == EDIT)
        elif kind == REPORT:
            task = string_in(arguments, "description")
            self.add_report(self._keyed(at, kind, task), task, output)
        elif name := string_in(entry, "name"):
            self.left_out[NOT_RECORDED + name] += 1

    def _keyed(self, at: Entry, kind: str, text: str) -> Entry:
        words = private_sections.for_naming(text)  # a short secret could be guessed from a digest
        name = sources.foreign(kind, f"{self.session_id} {self._prompt_key} {words}").hex()
        self._times_seen[name] += 1
        return at.keyed(f"{name}/{self._times_seen[name]}")
