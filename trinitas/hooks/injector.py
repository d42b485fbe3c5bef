"""What a hook tells the agent at each moment. It says a thing once, and otherwise stays silent."""

from pathlib import Path

from trinitas.events import commands
from trinitas.events.readers.activity_log import key_lines
from trinitas.hooks import context
from trinitas.hooks.backends import Backend
from trinitas.hooks.context import Injected
from trinitas.hooks.lesson_teller import LessonTeller
from trinitas.hooks.state import SessionState
from trinitas.hosts.base import Host
from trinitas.hosts.hook_protocol import HookInput
from trinitas.memory.unused import Tallies
from trinitas.records import FIX, INSTRUCTION
from trinitas.redaction import masking, private_sections
from trinitas.remote import memberships
from trinitas.results.budget import Json
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import POINTER

MAX_PROMPT_LENGTH = 4000
BRIEFING_CHARACTERS = 4000
SUBAGENT_CHARACTERS = 1500
FIRST_PROMPT_CHARACTERS = 2000
LATER_PROMPT_CHARACTERS = 1100
LEAST_WORDS_OF_A_TASK = 4
TOOL_CHARACTERS = 1100
CAPTURE_REQUEST = (
    "When the user states a lasting rule or corrects a habit, they want it kept: capture it with type "
    '"rule" and when (always, file:GLOB, command:PREFIX, topic:WORDS or finish).'
)


class Injector:
    """Chooses the words for one event. It notes in `state` what the agent has been told."""

    def __init__(
        self,
        host: Host,
        event: HookInput,
        backend: Backend,
        state: SessionState,
        root: Path,
        teller: LessonTeller,
        tallies: Tallies,
    ) -> None:
        self._host, self._event, self._backend, self._state, self._root = host, event, backend, state, root
        self._teller, self._tallies = teller, tallies

    def at_session_start(self, *, may_capture: bool) -> Injected:
        items, state = self._briefing(), self._state
        is_resumed = self._event.source == "resume"
        if is_resumed:  # it still has what it was told, and needs no digest of itself
            items = [item for item in items if item.get("session_id") != self._event.session_id]
        else:
            state.seen, state.files, state.parallel_edits = [], [], []
            self._teller.start_anew()
        if self._event.source == "compact":  # the host's summary has kept what bears on the work in hand
            items = [item for item in items if not context.is_state(item)]
        lessons, items = self._teller.at_start(items)
        text, shown = context.briefing(self._unseen(items), BRIEFING_CHARACTERS, self._backend.waiting())
        state.seen += [item["id"] for item in shown]
        advice = self._backend.advice and memberships.FOR_THE_AGENT.format(self._backend.advice)
        # With nothing else to say a hook stays silent. The server's instructions ask the same.
        request = CAPTURE_REQUEST if may_capture and not is_resumed and (text or lessons.text) else None
        notices = [context.escaped(one) for one in (advice, self._backend.note(), request) if one]
        last = Injected(context.block(notices) if notices else "")
        return context.joined([lessons, Injected(text, tuple(shown)), last])

    def at_subagent_start(self) -> Injected:
        """Return a briefing with only the rules and decisions. The history is the parent's business."""
        items = [item for item in self._briefing() if not context.is_history(item)]
        lessons, items = self._teller.at_start(items, is_subagent=True)
        return context.joined(
            [lessons, self._said(*context.briefing(self._unseen(items), SUBAGENT_CHARACTERS))]
        )

    def _briefing(self) -> list[Json]:
        return context.without_instructions(self._backend.briefing())

    def at_prompt(self, prompt: str) -> Injected:
        prompt = masking.shortened(prompt, MAX_PROMPT_LENGTH)
        if not prompt:
            return Injected()
        state = self._state
        asked = Prompt(prompt, self._event.session_id, state.has_had_a_prompt)
        found = self._backend.reminders(asked, state.seen)
        room = LATER_PROMPT_CHARACTERS if state.has_had_a_prompt else FIRST_PROMPT_CHARACTERS
        items = [item for item in found if not self._is_loaded(item)]  # `seen` has been applied
        lessons, items = self._teller.at_prompt(prompt, self._tallies.without_quiet(items))
        state.has_had_a_prompt |= len(prompt.split()) >= LEAST_WORDS_OF_A_TASK
        is_pointer = [item.get("why") for item in items] == [POINTER]
        text, shown = (context.pointer(items[0]), items) if is_pointer else context.reminders(items, room)
        return context.joined([lessons, self._said(text, shown)])

    def at_file(self, path: str) -> Injected:
        """Return the notes on a file, given its path from the project's root."""
        items = self._backend.about_file(path, self._state.seen)
        return self._about_tool(self._unseen(items), f"About {path}.")

    def at_failure(self, error: str, command: str) -> Injected:
        """Return the notes on an error, and what fixed it before. A command that only looks needs no fix."""
        lines = key_lines(error)
        items = self._backend.about_failure(lines) if lines else []
        if command and commands.only_looks(command):
            items = [item for item in items if item["type"] != FIX]
        return self._about_tool(self._unseen(items), "This has failed before.")

    def _about_tool(self, items: list[Json], intro: str) -> Injected:
        lessons, items = self._teller.among(items)
        return context.joined([lessons, self._said(*context.reminders(items, TOOL_CHARACTERS, intro))])

    def _unseen(self, items: list[Json]) -> list[Json]:
        items = self._tallies.without_quiet(items)
        return [item for item in items if item["id"] not in self._state.seen and not self._is_loaded(item)]

    def _is_loaded(self, item: Json) -> bool:
        """Return whether a memory is from an instruction file, and the host reads that one or its own."""
        if item["type"] != INSTRUCTION or not item.get("refs"):
            return False
        return self._host.loads(item["refs"][0], self._root) or self._host.has_instructions(self._root)

    def _said(self, text: str, items: list[Json]) -> Injected:
        """Note these memories as seen, and return their text, or silence if there are none."""
        self._state.seen += [item["id"] for item in items]
        return Injected(text, tuple(items)) if items else Injected()


def private_note(prompt: str) -> Injected:
    """Ask the agent not to save a prompt's private sections. The tools refuse only a literal repeat."""
    note = "The user marked part of this prompt private. Put none of it in a memory, a handoff or a commit."
    return Injected(context.block([note])) if private_sections.hidden(prompt) else Injected()
