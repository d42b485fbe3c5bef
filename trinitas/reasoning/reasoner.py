"""Keep a reasoning loop in the store, and its conclusion as a memory."""

from datetime import timedelta
from typing import NamedTuple

import msgspec

from trinitas.errors import InvalidInput
from trinitas.memory import validation, writing
from trinitas.memory.capability import Capability
from trinitas.reasoning import answers, grounding, loop, steps
from trinitas.reasoning.loop import ProfileName, State
from trinitas.reasoning.run_store import RunStore
from trinitas.redaction import masking
from trinitas.store import runs

MAX_PROBLEM_LENGTH = 20_000
MAX_MEMORIES = 6


class Step(NamedTuple):
    """The state of a run, and the next prompt for the model."""

    session_id: str
    state: State
    prompt: str | None = None
    """None once the run has ended."""
    memory_id: str | None = None


class Reasoner(Capability):
    """Leads the caller's model through proposing, criticising and judging an answer."""

    LIFETIME = timedelta(days=1)

    @property
    def _runs(self) -> RunStore:
        not_found = (
            "names no run: it was cancelled, forgotten, or left alone for a day. reason_start begins another."
        )
        return RunStore("reason", self.LIFETIME, not_found)

    def start(
        self,
        problem: str,
        profile: ProfileName = "balanced",
        max_iterations: int | None = None,
        plateau: bool = False,
    ) -> Step:
        """Begin a run, and return its first prompt. `plateau` ends it early once confidence stops rising."""
        self.store.scope.check_writable()
        problem = masking.masked(validation.text(problem, "problem", MAX_PROBLEM_LENGTH), self.store.settings)
        validation.one_of(profile, "profile", list(loop.PROFILES))
        if max_iterations is None:
            max_iterations = loop.PROFILES[profile].iterations
        if not 1 <= max_iterations <= loop.MOST_ITERATIONS:
            raise InvalidInput(f"max_iterations must be from 1 to {loop.MOST_ITERATIONS}.")
        related = grounding.related_memories(self.store, problem, self.store.scope.ns, MAX_MEMORIES)
        given = tuple(record.id for record in related)
        state = State(
            problem=problem, profile=profile, max_iterations=max_iterations, plateau=plateau, given=given
        )
        prompt = steps.prompt(state, related)
        with self.store.write() as tx:
            return Step(self._runs.begin(tx, self.store.scope.ns, state).id, state, prompt)

    def submit(self, session_id: str, output: object) -> Step:
        """Take the model's answer to the last prompt. Return the next, or store the conclusion."""
        with self.store.write() as tx:
            run = self._runs.find(tx, session_id, "session_id")
            if run.outcome:
                raise InvalidInput(
                    f"This run has ended. memory_get with id {run.outcome!r} shows its answer."
                )
            state = msgspec.convert(run.state, State)
            patch = answers.object_in(output, loop.KEYS[state.stream], loop.SHAPES[state.stream])
            state = loop.advance(state, masking.masked(patch, self.store.settings))
            if not state.halt_reason:
                self._runs.save(tx, run, state)
                return Step(run.id, state, steps.prompt(state, ()))
            run.outcome = writing.insert(tx, self._conclusion(run.ns, state)).id
            self._runs.save(tx, run, msgspec.structs.replace(state, evidence=(), trail=()))
            return Step(run.id, state, None, run.outcome)

    def cancel(self, session_id: str) -> None:
        """Delete a run."""
        with self.store.write() as tx:
            runs.delete(tx, self._runs.find(tx, session_id, "session_id").id)

    def _conclusion(self, ns: str, state: State) -> writing.Draft:
        """Draft the memory that a finished run is stored as: its answer and last open critiques."""
        content = state.hypothesis
        if state.critiques:
            lines = [
                f"- {grounding.clipped(text, steps.ITEM_CHARACTERS)}" for _, text in state.critiques[-3:]
            ]
            content += "\n\nOpen critiques:\n" + "\n".join(lines)
        return self.store.draft(
            ns,
            author="agent",
            type="conclusion",
            title=grounding.clipped(" ".join(state.problem.split()), 200),
            content=content[: self.store.settings.max_content_length],
            metadata={
                "confidence": state.confidence,
                "iterations": state.iteration,
                "halt_reason": state.halt_reason,
            },
        )
