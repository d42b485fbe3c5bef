"""The `reason` toolset: a loop of generating, criticising and integrating, for the caller's model."""

from typing import Annotated

from protocol.arguments import about
from protocol.registry import Effect
from trinitas.memory import Memory
from trinitas.reasoning.loop import ProfileName
from trinitas.reasoning.reasoner import Reasoner, Step
from trinitas.results.budget import Json
from trinitas.tools.toolset import OK, Limit, Output, Toolset

toolset = Toolset("reason")


@toolset.tool(Effect.ADDS)
def reason_start(
    memory: Memory,
    problem: str,
    profile: ProfileName = "balanced",
    max_iterations: Limit | None = None,
    plateau: Annotated[bool, about("Stop when nothing moves")] = False,
) -> Json:
    """Think a hard problem through in rounds. Answer each prompt with reason_submit until done."""
    return step_result(Reasoner(memory).start(problem, profile, max_iterations, plateau))


@toolset.tool(Effect.ADDS)
def reason_submit(memory: Memory, session_id: str, output: Output) -> Json:
    """Answer a reasoning prompt, and get the next or the conclusion."""
    return step_result(Reasoner(memory).submit(session_id, output))


@toolset.tool(Effect.DESTROYS)
def reason_cancel(memory: Memory, session_id: str) -> Json:
    """Discard a reasoning run."""
    Reasoner(memory).cancel(session_id)
    return OK


def step_result(step: Step) -> Json:
    """Return the result for a step: the next prompt, or the conclusion if the run has ended."""
    state = step.state
    result: Json = {"session_id": step.session_id, "done": step.prompt is None}
    if step.prompt:
        return result | {"iteration": state.iteration, "stream": state.stream, "prompt": step.prompt}
    return result | {
        "answer": state.hypothesis,
        "confidence": state.confidence,
        "iterations": state.iteration,
        "halt_reason": state.halt_reason,
        "memory_id": step.memory_id,
    }
