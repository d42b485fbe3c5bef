"""How far the agent is with the user's latest message. That decides what a hook may ask of it at a stop."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from trinitas import times
from trinitas.events.event import Event
from trinitas.events.readers import prompts
from trinitas.hosts.hook_protocol import PROMPT_ACTIONS, Action, HookInput, HookProtocol
from trinitas.records import COMMAND, EDIT, REPORT

_QUESTION = r"""\?[*_"')\]]*(\s|$)|[\uff1f\u061f]"""
_LAST_CHARACTERS = 800
"""A question may be followed by its options."""


class Progress(msgspec.Struct):
    """What the agent has done since the latest prompt. It is part of a session's state."""

    has_started: bool = False
    """Whether the host has sent the event for the session's start."""
    prompts: int = 0
    """How many prompts the user has typed since the host started."""
    began: float | None = None
    """When the prompt came that the agent works on, by `time.time()`. One in mid-turn does not count."""
    has_stopped: bool = True
    has_edited: bool = False
    has_worked: bool = False
    """Whether it has since run a command or a subagent, either of which may have changed files."""
    has_answered: bool = False
    """Whether it has replied to the last prompt, and not with a question."""
    is_unattended: bool = False
    is_free: bool = True
    is_learning: bool = False
    """Whether it was asked to learn, and has had no prompt since."""

    def note_input(
        self, protocol: HookProtocol, action: Action, event: HookInput, payload: dict[str, Any], time: float
    ) -> None:
        """Take note of a hook's input."""
        self.has_started |= action == "brief"
        if action == "brief" and event.source != "compact":
            self.prompts, self.has_stopped, self.is_unattended = 0, True, False
        self.is_unattended |= protocol.is_unattended(payload)
        if (is_free := protocol.is_free(payload)) is not None:
            self.is_free = is_free
        if action in PROMPT_ACTIONS and prompts.in_hook_input(event.prompt or ""):
            self.prompts += 1
            self.has_answered = self.is_learning = False
            if self.has_stopped:
                self.began, self.has_stopped, self.has_edited, self.has_worked = time, False, False, False
        self.has_stopped |= protocol.is_stop(payload)

    def note_events(self, events: Iterable[Event]) -> None:
        """Take note of what was said and done. A resumed or forked transcript starts with older events."""
        for event in events:
            if event.role:
                is_question = re.search(_QUESTION, event.content[-_LAST_CHARACTERS:])
                self.has_answered = event.role == "assistant" and not is_question
            elif self.began and (time := times.parse(event.created_at, "time")):
                is_new = time.timestamp() >= int(self.began)
                self.has_edited |= is_new and event.type == EDIT
                self.has_worked |= is_new and event.type in (COMMAND, REPORT)
