"""Read OpenCode's messages. Each entry is `{"info": MESSAGE, "parts": [...]}`, as its own API gives them.

`opencode export` writes a list of those beside the session's `info`.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from trinitas.events import tool_calls
from trinitas.events.event import Event
from trinitas.events.readers.activity_reader import ActivityReader
from trinitas.events.readers.base import OF_SUBAGENTS, REWOUND, Entry, text_of
from trinitas.files import other_databases
from trinitas.files.json_fields import decoded, exit_code_in, object_in, objects_in, string_in
from trinitas.results.budget import Json

_EDITING_TOOLS = ("edit", "multiedit", "write", "patch", "apply_patch")
_REASON_FOR_REFUSAL = r"(?s)The user rejected permission to use .{0,40}? following feedback: (.+)"
# Any other tool may fail with a text of its own choice, such as that of a refusal.
_TOOLS_WITH_HOSTS_ERRORS = (*_EDITING_TOOLS, "bash", "read", "glob", "grep", "list")

_TABLES = ("session", "message", "part")
_SESSIONS = "SELECT id, directory FROM session WHERE parent_id IS NULL ORDER BY time_created"
_PARTS = """
    SELECT message.id, message.data, part.data FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id
"""


class OpenCodeTranscript(ActivityReader):
    """Reads a session's messages. Their keys are made from their times, since a fork gives them new ids."""

    origin = "opencode"
    name = "OpenCode"

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        super().__init__(session_id, folder)
        self._reverted_from = ""
        """The first message that the user has undone. OpenCode deletes those only at the next prompt."""
        self._before_revert: list[Event] | None = None
        self._is_subagent = False

    def recognises(self, entry: Json) -> bool:
        info = object_in(entry, "info")
        return ("sessionID" in info and "parts" in entry) or ("projectID" in info and "messages" in entry)

    def parse(self, entry: Json, location: str) -> None:
        self.folder = string_in(entry.get("info"), "directory") or self.folder
        if "messages" in entry:  # the whole session follows
            self._is_subagent = bool(string_in(entry.get("info"), "parentID"))
            self.entry_times = set()
            self._reverted_from = string_in(object_in(entry, "info", "revert"), "messageID")
        messages = objects_in(entry.get("messages")) or [entry]
        if self._is_subagent:  # its parent has the task and the report
            self.left_out[OF_SUBAGENTS] += len(messages)
            return
        for message in messages:
            info = object_in(message, "info")
            if self._reverted_from and info.get("id") == self._reverted_from:
                self._before_revert = self.log.take()
            self._parse_message(info, objects_in(message.get("parts")), location)

    def finish(self) -> Iterable[Event]:
        events = list(super().finish())
        if self._before_revert is None:
            return events
        self.withdraw(events, self.session_id or "unknown")
        self.left_out[REWOUND] += len(events)
        kept, self._before_revert = self._before_revert, None
        return kept

    def _parse_message(self, info: Json, parts: list[Json], location: str) -> None:
        self.session_id = string_in(info, "sessionID") or self.session_id
        created = object_in(info, "time").get("created")
        if info.get("role") == "user":
            self.log.pause()
            text = typed_text(_text_in(parts))
            if text:
                self.is_scripted = text != _text_in(parts)
            self.add_turn(self.place(f"{created} user {text}", location, created), "user", text)
        elif not object_in(info, "time").get("completed"):  # it is still being written
            return
        elif info.get("summary") is True:
            self.add_summary(self.place(f"{created}/summary", location, created), _text_in(parts))
        else:
            text = _text_in(parts)
            self.add_turn(self.place(f"{created} assistant {text}", location, created), "assistant", text)
            for part in parts:
                if part.get("type") == "tool":
                    at = self.place(f"{created}/{part.get('callID')}", location, created)
                    self._add_call(at, string_in(part, "tool"), object_in(part, "state"))

    def _add_call(self, at: Entry, tool: str, state: Json) -> None:
        arguments, output = object_in(state, "input"), string_in(state, "output")
        if state.get("status") != "completed":
            refusal = re.match(_REASON_FOR_REFUSAL, string_in(state, "error"))
            self.add_turn(at, "user", refusal[1] if refusal and tool in _TOOLS_WITH_HOSTS_ERRORS else "")
        elif tool == "bash":
            outcome = object_in(state, "metadata")
            failed = exit_code_in(outcome, "exit") != 0 if "exit" in outcome else None
            command, purpose = string_in(arguments, "command"), string_in(arguments, "description")
            self.add_command(at, command, purpose, output, failed=failed, call=arguments)
        elif tool == "read" or tool in _EDITING_TOOLS:
            self.add_files(at, tool_calls.files_in(arguments), changed=tool != "read")
        elif tool == "task":
            report = output.partition("<task_result>")[2].rpartition("</task_result>")[0]
            self.add_report(at, string_in(arguments, "description"), report)
        elif tool == "question":
            questions = [string_in(one, "question") for one in objects_in(arguments.get("questions"))]
            answers = object_in(state, "metadata").get("answers")
            if isinstance(answers, list):
                self.add_answers(at, zip(questions, map(text_of, answers), strict=False))


def _text_in(parts: list[Json]) -> str:
    """Return a message's text, without the parts that OpenCode or a plugin has added."""
    return text_of([part for part in parts if not (part.get("synthetic") or part.get("ignored"))])


def typed_text(prompt: str) -> str:
    """Return a prompt without the quotes that `opencode run` puts around one with spaces."""
    inner = prompt[1:-1]
    is_quoted = prompt[:1] == prompt[-1:] == '"' and " " in inner and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else prompt


# OpenCode's own database, which is opened read-only


def sessions_in_database(path: Path) -> list[tuple[str, str]]:
    """Return the id and the folder of each session that is not a subagent's."""
    with other_databases.opened(path, "OpenCode", _TABLES) as database:
        return [(str(id), str(folder)) for id, folder in database.execute(_SESSIONS)]


def messages_in_database(path: Path, session_id: str) -> Iterator[Json]:
    """Yield a session's messages, in the form that `OpenCodeTranscript` reads."""
    with other_databases.opened(path, "OpenCode", _TABLES) as database:
        for session in other_databases.rows_of(database, "session", id=session_id):
            yield {"info": {"revert": decoded(session.get("revert"))}, "messages": []}
        parts = database.execute(_PARTS, (session_id,))
        for (id, info), rows in itertools.groupby(parts, key=lambda row: row[:2]):
            yield {"info": object_in(decoded(info)) | {"id": id}, "parts": [decoded(row[2]) for row in rows]}
