"""Keep a reasoning loop in the store, and its conclusion as a memory."""

from datetime import timedelta
from typing import NamedTuple

import msgspec

from trinitas.errors import InvalidInput
from trinitas.memory import checks, writing
from trinitas.reasoning import answers, grounding, loop, steps
from trinitas.reasoning.loop import ProfileName, State
from trinitas.reasoning.workspace import Workspace
from trinitas.store import runs

LONGEST_PROBLEM = 20_000
MOST_MEMORIES = 6


class Step(NamedTuple):
    session_id: str
    state: State
    prompt: str | None = None
    """None once the run has ended."""
    memory_id: str | None = None


class Reasoner(Workspace):
    KIND = "reason"
    LIFETIME = timedelta(days=1)
    MISSING = "names no run: it was cancelled, or left alone for a day. reason_start begins another."

    def start(
        self,
        problem: str,
        profile: ProfileName = "balanced",
        max_iterations: int | None = None,
        plateau: bool = False,
    ) -> Step:
        self.scope.check_writable()
        problem = writing.masked(checks.text(problem, "problem", LONGEST_PROBLEM), self.settings)
        usual = loop.PROFILES[checks.one_of(profile, "profile", list(loop.PROFILES))].iterations
        if not 1 <= (budget := usual if max_iterations is None else max_iterations) <= loop.MOST_ITERATIONS:
            raise InvalidInput(f"max_iterations must be from 1 to {loop.MOST_ITERATIONS}.")
        state = State(problem=problem, profile=profile, max_iterations=budget, plateau=plateau)
        prompt = steps.prompt(state, self._bearing_on(problem, self.ns, MOST_MEMORIES))
        with self._write() as tx:
            writing.check_open(tx, self.ns)
            return Step(self._begin(tx, self.ns, state).id, state, prompt)

    def submit(self, session_id: str, output: object) -> Step:
        with self._write() as tx:
            run = self._run(tx, session_id, "session_id")
            if run.outcome:
                raise InvalidInput(
                    f"This run has ended. memory_get with id {run.outcome!r} shows its answer."
                )
            state = msgspec.convert(run.state, State)
            patch = answers.object_in(output, loop.KEYS[state.stream], loop.SHAPES[state.stream])
            state = loop.advance(state, writing.masked(patch, self.settings))
            if not state.halt_reason:
                self._save(tx, run, state)
                return Step(run.id, state, steps.prompt(state, ()))
            run.outcome = writing.insert(tx, self._conclusion(run.ns, state)).id
            self._save(tx, run, msgspec.structs.replace(state, evidence=(), trail=()))
            return Step(run.id, state, None, run.outcome)

    def cancel(self, session_id: str) -> None:
        with self._write() as tx:
            runs.delete(tx, self._run(tx, session_id, "session_id").id)

    def _conclusion(self, ns: str, state: State) -> writing.Draft:
        doubts = "".join(
            f"\n- {grounding.clipped(text, steps.ITEM_CHARACTERS)}" for _, text in state.critiques[-3:]
        )
        content = state.hypothesis + (f"\n\nOpen critiques:{doubts}" if doubts else "")
        return self._draft(
            ns,
            type="conclusion",
            title=grounding.clipped(" ".join(state.problem.split()), 200),
            content=content[: self.settings.max_content_length],
            metadata={
                "confidence": state.confidence,
                "iterations": state.iteration,
                "halt_reason": state.halt_reason,
            },
        )
