import json
import os
import time

from tests.hosts.events import Session
from trinitas.hooks import handler


class QuickSession(Session):
    """A session whose hooks run in this process, at a time that the test chooses."""

    host, minutes_ago = "claude-code", 0

    def send(self, name, **fields):
        event = {"hook_event_name": name, "session_id": self.id, "cwd": str(self.folder)}
        event |= {"transcript_path": str(self.transcript), "last_assistant_message": ""} | fields
        call = {
            "input": json.dumps(event).encode(),
            "options": {"--host": self.host},
            "id": os.urandom(8).hex(),
        }
        call |= {"variables": os.environ | self.env, "time": time.time() - 60 * self.minutes_ago}
        outputs = []
        handler.answer(call | {"folder": str(self.folder)}, outputs.append)
        return json.loads(outputs[0])["hookSpecificOutput"]["additionalContext"] if outputs[0] else ""
