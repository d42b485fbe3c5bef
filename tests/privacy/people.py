"""A person with a machine of their own, whose commands and hooks run in this process."""

import contextlib
import itertools
import json
import os
import re
import uuid
from unittest import mock

from click.testing import CliRunner

from trinitas import times
from trinitas.cli.group import commands
from trinitas.hooks import handler

_numbers = itertools.count()


class Person:
    def __init__(self, home, url):
        self.home, self.url = home, url
        self.data = home / "data"
        home.mkdir(parents=True)

    @contextlib.contextmanager
    def working_in(self, folder):
        variables = {"HOME": self.home, "USERPROFILE": self.home, "TRINITAS_HOME": self.data}
        variables = {name: str(path) for name, path in variables.items()}
        with mock.patch.dict(os.environ, variables), contextlib.chdir(folder):
            yield

    def run(self, *arguments, folder=None):
        """Run a command that must succeed, and return what it printed."""
        with self.working_in(folder or self.home):
            done = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout


class Chat:
    """A session of Claude Code, with its transcript where `learn` looks for it."""

    def __init__(self, person, folder):
        self.person, self.folder, self.id = person, folder, str(uuid.UUID(int=next(_numbers)))
        self.transcript = (
            person.home / ".claude/projects" / re.sub(r"\W", "-", str(folder)) / f"{self.id}.jsonl"
        )
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        self.last_entry = None

    def write(self, role, content, **more):
        entry = {
            "type": role,
            "uuid": f"entry{next(_numbers)}",
            "parentUuid": self.last_entry,
            "sessionId": self.id,
            "cwd": str(self.folder),
            "timestamp": times.iso(times.now()),
            "message": {"role": role, "content": content},
        }
        self._append(entry | more)

    def run_command(self, command, output):
        id = f"call{next(_numbers)}"
        self.write(
            "assistant", [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]
        )
        self.write("user", [{"type": "tool_result", "tool_use_id": id, "content": output}], toolUseResult={})

    def fork(self, keeps_ids):
        other = Chat(self.person, self.folder)
        for entry in map(json.loads, self.transcript.read_text("utf-8").splitlines()):
            for key in () if keeps_ids else ("uuid", "parentUuid"):
                entry[key] = entry[key] and f"{other.id}-{entry[key]}"
            other._append(entry | {"sessionId": other.id})
        return other

    def send(self, name, **fields):
        """Send an event to the hook as `install --url` wrote it, and return what it printed."""
        event = {"hook_event_name": name, "session_id": self.id, "cwd": str(self.folder)}
        event |= {"transcript_path": str(self.transcript)} | fields
        call = {"input": json.dumps(event).encode(), "id": f"call{next(_numbers)}"}
        call["options"] = {"--host": "claude-code", "--url": self.person.url}
        printed = []
        with self.person.working_in(self.folder):
            handler.answer(call | {"variables": dict(os.environ)}, printed.append)
        return "".join(printed)

    def _append(self, entry):
        with self.transcript.open("a", encoding="utf-8") as file:
            print(json.dumps(entry), file=file)
        self.last_entry = entry["uuid"]
