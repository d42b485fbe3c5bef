"""How a host talks to a hook command. The defaults are Claude Code's, which other hosts have copied."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

Action = Literal["brief", "brief subagent", "remind", "prompt", "tool", "check", "store", "compact"]
"""What a hook does.

- `brief` and `brief subagent` give the briefing.
- `remind` speaks about a prompt. `prompt` only takes note of one, where the host would drop our words.
- `tool` speaks about a tool's files, or its failure. Before the tool runs, it may refuse it instead.
- `check` only does the latter, where the host would drop other words.
- `store` stores what is new. `compact` does so too, where no new start will follow a compaction.
"""
PROMPT_ACTIONS = ("remind", "prompt")
STORING_ACTIONS = ("store", "compact")
SESSION_ACTIONS = ("brief", *PROMPT_ACTIONS, *STORING_ACTIONS)


class HookInput(msgspec.Struct):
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
    summary: str | None = None
    """What the host has kept at compaction."""
    entries: list[Any] | None = None
    """The new part of the transcript, from a host that keeps it in no file."""
    call_id: str = ""
    """The same for each attempt at this event, and different for every other."""
    is_unrecorded: bool = False
    """Whether the user told the host to keep no record of the session."""


class HookProtocol:
    """A host's events, input and output. A host that differs subclasses this in its own module."""

    actions: Mapping[str, Action] = {
        "SessionStart": "brief",
        "UserPromptSubmit": "remind",
        "SubagentStart": "brief subagent",
        "PreToolUse": "tool",
        "PostToolUse": "tool",
        "PostToolUseFailure": "tool",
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
    has_groups = True
    """Whether its config wraps hooks in groups. The other layout is flat, and has a `version`."""
    is_blocked_by_errors = False
    """Whether it refuses a prompt if the hook's program is gone or cannot start."""
    starts_again_after_compaction = False
    """Whether it then sends the event for a session's start, and so asks for a new briefing."""
    sends_subagent_turns = False
    """Whether a subagent sends events for its prompts and stops too. Those are ignored."""
    briefs_with_first_prompt = False
    """Whether the briefing must wait for the session's first prompt."""
    transcript_lag = 0.15
    """How many seconds after an event it may yet write its transcript. A leader is quicker than that."""
    project_variable: str | None = None
    """The environment variable in which it names the project's folder."""
    stop_event: str | None = None
    """The event at the end of an answer, if a hook can make the agent go on from there."""

    def timeout_of(self, event_name: str) -> int:
        """Return the timeout to register for an event."""
        return self.timeout

    def is_scripted(self) -> bool:
        """Return whether the hook's environment says that the session is a one-shot run."""
        return False

    def prompts_to_show_a_person(self) -> int:
        """Return how many prompts in one run show that it is no script. An unmarked script gives one."""
        return 2

    def is_stop(self, payload: dict[str, Any]) -> bool:
        """Return whether the agent has come to the end of its answer, and can be made to go on."""
        return self.stop_event is not None and payload.get("hook_event_name") == self.stop_event

    def is_unattended(self, payload: dict[str, Any]) -> bool:
        """Return whether an event shows that nobody watches the session."""
        return self.is_scripted()

    def is_free(self, payload: dict[str, Any]) -> bool | None:
        """Return whether the agent may write, and waits for no work. None if this event does not say."""
        return None

    def action_for(self, event: HookInput) -> Action | None:
        """Return what to do for an event, or None to ignore it."""
        action = self.actions.get(event.hook_event_name)
        if self.sends_subagent_turns and event.agent_id and action not in ("brief subagent", "tool"):
            return None
        return action

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        """Return the event in a hook's input. Fields that are empty or not text are ignored."""
        texts = {
            name: value.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair
            for name, value in payload.items()
            if isinstance(value, str) and value and name not in ("entries", "is_unrecorded")
        }
        return msgspec.convert(texts, HookInput)

    def format_output(self, payload: dict[str, Any], context: str) -> str:
        """Return what a hook must print for `context` to reach the model. `payload` is its input."""
        output = {"hookEventName": payload["hook_event_name"], "additionalContext": context}
        return json.dumps({"hookSpecificOutput": output})

    def format_refusal(self, reason: str) -> str:
        """Return what a hook must print to keep a tool from running."""
        output = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse"} | output})

    def format_request(self, request: str) -> str:
        """Return what a hook must print at `stop_event` for the agent to go on."""
        return json.dumps({"decision": "block", "reason": request})
