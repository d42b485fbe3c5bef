"""Give a hook the `Follower` of `privacy/session_secrets.py`, knowing what earlier hooks knew."""

import copy
from collections.abc import Callable
from pathlib import Path

from trinitas.events.event import Event
from trinitas.hooks.state import SessionState
from trinitas.privacy import hidden_terms
from trinitas.privacy.session_secrets import Follower
from trinitas.redaction import answers, private_sections
from trinitas.settings import Settings

MOST_UNREAD_BYTES = 2**20
"""A prompt's hook reads no more of a transcript than this to learn what the prompt answers."""


class HookSecrets:
    """Masks a session's secrets in all that one run of a hook stores or searches with."""

    def __init__(self, settings: Settings, session_id: str, state: SessionState) -> None:
        self._is_on, self._state = settings.redact_secrets, state
        self._digest = hidden_terms.keyed_digest(session_id)
        self._follower = Follower(state.secrets, self._digest)

    def masked(self, events: list[Event], screen: Callable[[list[Event]], list[Event]]) -> list[Event]:
        """Return the events that pass the screen, masked. Those that do not may still give a secret away."""
        if not self._is_on:
            return screen(events)
        for event in events:
            self._follower.hear(event)
        return list(map(self._follower.masked, screen(events)))

    def masked_output(self, command: str | None, output: str) -> str:
        """Return the output of a command without that command's secrets, or earlier ones."""
        if not self._is_on:
            return output
        self._follower.hear_text(command or "")
        return self._follower.masked_text(output)

    def masked_prompt(self, prompt: str, transcript: Path | None, unread: Callable[[], list[Event]]) -> str:
        """Return a prompt without secrets. `unread` gives the events that no hook has stored yet."""
        if not self._is_on:
            return prompt
        notes = copy.deepcopy(self._state.secrets)  # the events will be heard again
        follower = Follower(notes, self._digest)
        public = private_sections.strip(prompt)
        if answers.find_in_reply(public, "password"):
            size = transcript.stat().st_size if transcript and transcript.is_file() else 0
            if size - self._state.read_to.offset > MOST_UNREAD_BYTES:
                return follower.masked_text(public, "password")
            events = unread()
            is_written = events and events[-1].role == "user" and events[-1].content == prompt.strip()
            for event in events[:-1] if is_written else events:
                follower.hear(event)
        return follower.masked_text(public, follower.notes.asked_for)
