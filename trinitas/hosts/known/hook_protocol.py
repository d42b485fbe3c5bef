"""How a host talks to a hook command. The defaults are Claude Code's, which other hosts have copied."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

Action = Literal["brief", "brief subagent", "remind", "file", "failure", "store"]
"""What a hook does: give the briefing, speak about a prompt, a file or a failure, or store what is new."""


class Event(msgspec.Struct):
    """The parts of a hook's input that we use."""

    hook_event_name: str
    session_id: str = "unknown"
    source: str | None = None
    """Why the session started, such as "startup" or "resume"."""
    cwd: str | None = None
    transcript_path: str | None = None
    prompt: str | None = None
    prompt_id: str | None = None
    last_assistant_message: str | None = None
    agent_id: str | None = None
    """Set in a subagent."""
    error: str | None = None


class HookProtocol:
    """A host's events, input and output. A host that differs subclasses this in its own module."""

    actions: Mapping[str, Action] = {
        "SessionStart": "brief",
        "UserPromptSubmit": "remind",
        "SubagentStart": "brief subagent",
        "PreToolUse": "file",
        "PostToolUse": "file",
        "PostToolUseFailure": "failure",
        "Stop": "store",
        "PreCompact": "store",
        "PostCompact": "store",
        "SessionEnd": "store",
    }
    """What to do for each of the host's events. Other events are ignored."""
    installed_events: Mapping[str, str | None] = dict.fromkeys(
        ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
    )
    """The events that `install` registers, each with the pattern of the tools that it is for."""
    timeout = 10
    """Ten seconds, in the unit that the host's config uses."""

    def parse_event(self, payload: dict[str, Any]) -> Event:
        """Return the event in a hook's input. Fields that are empty or not text are ignored."""
        texts = {
            name: value.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair
            for name, value in payload.items()
            if isinstance(value, str) and value
        }
        return msgspec.convert(texts, Event)

    def format_output(self, event: Event, context: str) -> str:
        """Return what a hook must print for `context` to reach the model."""
        output = {"hookEventName": event.hook_event_name, "additionalContext": context}
        return json.dumps({"hookSpecificOutput": output})
