"""Stores in which an earlier release has forgotten things, and the transcripts that they were made from.

To make one, run `python -m tests.memory.forgotten_earlier NAME COMMAND...`, where the command is that
release's `trinitas`.
"""

import itertools
import json
from pathlib import Path

HERE = Path(__file__).parent
REMOTE = "https://example.invalid/shop.git"
SUBJECTS = {"whole": ["walrusq", "narwhalq"], "parts": ["otterq", "belugaq", "dugongq", "manateeq"]}
"""Each session has an exchange on each of its subjects."""
FORGOTTEN_TURNS = ("Please look after the belugaq today.", "The dugongq is fine now.")
"""Besides the session `whole`."""


def entries(session, folder):
    """A session's transcript. Each exchange has a prompt, a command, a prompt in mid-answer and a reply."""
    numbers = itertools.count()

    def entry(**fields):
        number = next(numbers)
        time = f"2026-03-{len(session) + len(SUBJECTS[session]):02}T10:{number:02}:00Z"
        return {
            "uuid": f"{session}{number}",
            "sessionId": session,
            "timestamp": time,
            "cwd": str(folder),
        } | fields

    def said(role, content):
        return entry(type=role, message={"role": role, "content": content})

    for subject in SUBJECTS[session]:
        call = {"type": "tool_use", "id": subject, "name": "Bash", "input": {"command": f"make {subject}"}}
        yield said("user", f"Please look after the {subject} today.")
        yield said("assistant", [call])
        yield said("user", [{"type": "tool_result", "tool_use_id": subject, "content": "ok"}])
        if session == "whole":
            yield entry(
                type="attachment", attachment={"type": "queued_command", "prompt": f"Feed {subject} too"}
            )
        yield said("assistant", f"The {subject} is fine now.")


def write(path, some_entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(entry)}\n" for entry in some_entries), encoding="utf-8")
    return path
