"""A host's side of a session: its transcript, and the events that it sends to a hook command."""

import itertools
import json
import os
import shlex
import subprocess

from tests.clients import PATIENCE, TRINITAS
from tests.exchange.samples import code_line

HOOK = shlex.join([TRINITAS, "hook"])
_lines = itertools.count()


class Session:
    def __init__(self, folder, id, command=HOOK, env=None):
        self.folder, self.id, self.command, self.env = folder, id, command, env or {}
        self.transcript = folder.parent / f"{id}.jsonl"

    def say(self, role, content, **more):
        number = next(_lines)
        line = code_line(
            f"u{number}", role, content, sessionId=self.id, timestamp=1773480600 + number, **more
        )
        with self.transcript.open("a", encoding="utf-8") as file:
            print(json.dumps(line), file=file)

    def send(self, name, **fields):
        """The context that the hook injects, or ""."""
        event = {"hook_event_name": name, "session_id": self.id, "cwd": str(self.folder)}
        event |= {"transcript_path": str(self.transcript)} | fields
        done = subprocess.run(
            shlex.split(self.command),
            input=json.dumps(event).encode(),
            capture_output=True,
            env=os.environ | self.env,
            timeout=PATIENCE,
        )
        assert done.returncode == 0
        self.complaint = done.stderr.decode()
        if not done.stdout:
            return ""
        output = json.loads(done.stdout)["hookSpecificOutput"]
        assert output["hookEventName"] == name and name in ("SessionStart", "UserPromptSubmit")
        return output["additionalContext"]
