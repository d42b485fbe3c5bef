"""What a hook tells the agent at each moment. It says a thing once, and otherwise stays silent."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from trinitas.events.readers.activity_log import key_lines
from trinitas.hooks import context, rule_cues
from trinitas.hooks.backends import Backend
from trinitas.hooks.state import SessionState
from trinitas.hosts.base import Host
from trinitas.hosts.hook_protocol import HookInput
from trinitas.records import COMMIT, EDIT, INSTRUCTION
from trinitas.redaction import masking, private_sections
from trinitas.remote import memberships
from trinitas.results.budget import Json
from trinitas.sessions.prompt import Prompt

MAX_PROMPT_LENGTH = 4000
BRIEFING_CHARACTERS = 4000
SUBAGENT_CHARACTERS = 1500
FIRST_PROMPT_CHARACTERS = 2000
LATER_PROMPT_CHARACTERS = 1100
LEAST_WORDS_OF_A_TASK = 4
MOST_RELATED = 30
TOOL_CHARACTERS = 1100


class Injected(NamedTuple):
    """The text to inject, and the memories in it."""

    text: str = ""
    items: tuple[Json, ...] = ()
    asks_to_capture: bool = False


class Injector:
    """Chooses the words for one event. It notes in `state` what the agent has been told."""

    def __init__(
        self, host: Host, event: HookInput, backend: Backend, state: SessionState, root: Path
    ) -> None:
        self._host, self._event, self._backend, self._state, self._root = host, event, backend, state, root

    def at_session_start(self) -> Injected:
        items = self._backend.briefing()
        if self._event.source == "resume":  # it still has what it was told, and needs no digest of itself
            items = [item for item in items if item.get("session_id") != self._event.session_id]
        else:
            self._state.seen, self._state.files = [], []
            self._state.was_compacted = self._event.source == "compact"
        text, shown = context.briefing(self._unseen(items), BRIEFING_CHARACTERS, self._backend.waiting())
        self._state.seen += [item["id"] for item in shown]
        advice = self._backend.advice and memberships.FOR_THE_AGENT.format(self._backend.advice)
        for notice in filter(None, [advice, self._backend.note()]):
            text = "\n".join(filter(None, [text, context.block([context.escaped(notice)])]))
        return Injected(text, tuple(shown))

    def at_subagent_start(self) -> Injected:
        """Return a briefing with only the rules and decisions. The history is the parent's business."""
        items = [item for item in self._backend.briefing() if not context.is_history(item)]
        return self._said(*context.briefing(self._unseen(items), SUBAGENT_CHARACTERS))

    def at_prompt(self, prompt: str) -> Injected:
        prompt = masking.shortened(prompt, MAX_PROMPT_LENGTH)
        if not prompt:
            return Injected()
        own_session = None if self._state.was_compacted else self._event.session_id
        is_follow_up = self._state.has_had_a_prompt
        self._state.has_had_a_prompt |= len(prompt.split()) >= LEAST_WORDS_OF_A_TASK
        found = self._backend.reminders(Prompt(prompt, own_session, is_follow_up), self._state.seen)
        self._state.related = list(dict.fromkeys(found.related + self._state.related))[:MOST_RELATED]
        room = LATER_PROMPT_CHARACTERS if is_follow_up else FIRST_PROMPT_CHARACTERS
        items = [item for item in found.items if not self._is_loaded(item)]  # `seen` has been applied
        injected = self._said(*context.reminders(items, room))
        if not rule_cues.sounds_like_a_rule(prompt):
            return injected
        text = "\n".join(filter(None, [injected.text, context.block([rule_cues.NUDGE])]))
        return Injected(text, injected.items, asks_to_capture=True)

    def at_file(self, path: str) -> Injected:
        """Return the notes on a file, given its path from the project's root."""
        items = self._backend.about_file(path, self._event.session_id)
        items = [item for item in self._unseen(items) if self._is_worth_telling(item)]
        return self._said(*context.reminders(items, TOOL_CHARACTERS, f"About {path}."))

    def at_failure(self, error: str) -> Injected:
        lines = key_lines(error)
        items = self._backend.about_failure(lines) if lines else []
        return self._said(*context.reminders(self._unseen(items), TOOL_CHARACTERS, "This has failed before."))

    def _is_worth_telling(self, item: Json) -> bool:
        """Return False for a change that was made for an unrelated task, once this one's task is known."""
        related = set(self._state.related)
        return item["type"] not in (EDIT, COMMIT) or not related or not related.isdisjoint(item["context"])

    def _unseen(self, items: list[Json]) -> list[Json]:
        return [item for item in items if item["id"] not in self._state.seen and not self._is_loaded(item)]

    def _is_loaded(self, item: Json) -> bool:
        """Return whether a memory is a section of an instruction file that the host reads by itself."""
        if item["type"] != INSTRUCTION or not item.get("refs"):
            return False
        path, loaded = item["refs"][0], self._host.loaded_instructions
        if any(path.startswith(name) or path.endswith(f"/{name}") for name in loaded):
            return True
        for name in loaded:  # one file may include another, or be a link to it
            with contextlib.suppress(OSError):
                file = self._root / name
                if f"@{path}".encode() in file.read_bytes() or file.samefile(self._root / path):
                    return True
        return False

    def _said(self, text: str, items: list[Json]) -> Injected:
        """Note these memories as seen, and return their text, or silence if there are none."""
        self._state.seen += [item["id"] for item in items]
        return Injected(text, tuple(items)) if items else Injected()


def private_note(prompt: str) -> Injected:
    """Ask the agent not to save a prompt's private sections. The tools refuse only a literal repeat."""
    note = "The user marked part of this prompt private. Put none of it in a memory, a handoff or a commit."
    return Injected(context.block([note])) if private_sections.hidden(prompt) else Injected()
