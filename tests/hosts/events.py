"""A host's side of a session: its transcript, and the events that it sends to a hook command."""

import itertools
import json
import os
import shlex
import subprocess

from tests.clients import PATIENCE, TRINITAS

HOOK = shlex.join([TRINITAS, "hook"])
_lines = itertools.count()


class Session:
    def __init__(self, folder, id, command=HOOK, env=None):
        self.folder, self.id, self.command, self.env = folder, id, command, env or {}
        self.transcript = folder.parent / f"{id}.jsonl"

    def write(self, **fields):
        number = next(_lines)
        line = {
            "uuid": f"u{number}",
            "sessionId": self.id,
            "timestamp": 1773480600 + number,
            "parentUuid": None,
        }
        with self.transcript.open("a", encoding="utf-8") as file:
            print(json.dumps(line | fields), file=file)

    def say(self, role, content, **more):
        self.write(type=role, message={"role": role, "content": content}, **more)

    def use(self, tool, output, failed=False, **arguments):
        """Add a tool's call and its result."""
        id = f"call{next(_lines)}"
        self.say("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
        self.say("user", [result], cwd=str(self.folder), toolUseResult={})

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
        assert output["hookEventName"] == name
        assert name not in ("Stop", "PreCompact", "SessionEnd")
        return output["additionalContext"]

    def fork(self, id, keeps_ids):
        """A new session that starts with a copy of this one's transcript."""
        other = Session(self.folder, id, self.command, self.env)
        with other.transcript.open("w", encoding="utf-8") as file:
            for line in map(json.loads, self.transcript.read_text("utf-8").splitlines()):
                uuid = line["uuid"] if keeps_ids else f"{id}-{line['uuid']}"
                print(json.dumps(line | {"sessionId": id, "uuid": uuid}), file=file)
        return other
