"""The reasoning loop, as a pure state machine.

An iteration is three steps: G extends a hypothesis, C attacks it, and S integrates both and decides. S alone
ends an iteration, and every iteration counts against the budget, so a run always ends.

    G -> C -> S -> G      continue, or a halt that came too early or too unsure
                -> C      verify
                -> end    confident, plateau or max_iterations, tested in that order
"""

import math
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from trinitas.reasoning.answers import BadAnswer, texts

Stream = Literal["G", "C", "S"]
ProfileName = Literal["fast", "balanced", "deep", "max"]
HaltReason = Literal["confident", "plateau", "max_iterations"]


class Profile(NamedTuple):
    """How hard to try: the default number of iterations, and what a halt needs to be accepted."""

    iterations: int
    min_confidence: float
    min_iterations: int = 2


PROFILES = {
    "fast": Profile(2, 0.70, 1),
    "balanced": Profile(4, 0.80),
    "deep": Profile(16, 0.85),
    "max": Profile(32, 0.90),
}
KEYS = {"G": ("hypothesis", "evidence"), "C": ("critiques",), "S": ("confidence", "decision")}
SHAPES = {
    "G": '{"hypothesis":"your whole best answer","evidence":["one new fact or inference each"]}',
    "C": '{"critiques":["one gap or weak claim each"]}',
    "S": '{"hypothesis":"the whole answer, revised","confidence":0.0 to 1.0,'
    '"decision":"continue|verify|halt","resolved":[numbers of the critiques that it settles]}',
}
MOST_ITERATIONS = 64
MAX_HYPOTHESIS_LENGTH = 20_000
MAX_KEPT_ITEMS = 500
PLATEAU_ITERATIONS = 3
PLATEAU_CONFIDENCE = 0.02
PLATEAU_SIMILARITY = 0.9


class State(msgspec.Struct, frozen=True, kw_only=True):
    """Everything about a run. It is stored between steps."""

    problem: str
    profile: ProfileName
    max_iterations: int
    plateau: bool = False
    given: tuple[str, ...] = ()
    """The ids of the memories that the first prompt showed. It is forgotten with any that it may quote."""
    iteration: int = 1
    stream: Stream = "G"
    hypothesis: str = ""
    evidence: tuple[str, ...] = ()
    critiques: tuple[tuple[int, str], ...] = ()
    """The open ones, each with its number."""
    critiques_made: int = 0
    confidence: float = 0.0
    decision: str = ""
    trail: tuple[tuple[float, str], ...] = ()
    """The confidence and the hypothesis at the end of the last few iterations."""
    halt_reason: HaltReason | None = None


def advance(state: State, patch: dict[str, Any]) -> State:
    """Apply the model's answer to the current step. Raises `BadAnswer` if it does not suit that step."""
    steps = {"G": _generate, "C": _criticise, "S": _synthesise}
    return steps[state.stream](state, patch)


def _generate(state: State, patch: dict[str, Any]) -> State:
    if "confidence" in patch and "decision" in patch and "evidence" not in patch:
        raise _bad_answer(state, "is a patch of stream S")
    evidence = tuple(dict.fromkeys([*state.evidence, *texts(patch.get("evidence"))]))
    return replace(
        state, hypothesis=_hypothesis(state, patch), evidence=evidence[-MAX_KEPT_ITEMS:], stream="C"
    )


def _criticise(state: State, patch: dict[str, Any]) -> State:
    if not isinstance(patch.get("critiques"), list | str):
        raise _bad_answer(state, "has no list of critiques")
    already_open = {text for _, text in state.critiques}
    new = [text for text in dict.fromkeys(texts(patch["critiques"])) if text not in already_open]
    critiques = (*state.critiques, *enumerate(new, state.critiques_made + 1))
    return replace(
        state,
        critiques=critiques[-MAX_KEPT_ITEMS:],
        critiques_made=state.critiques_made + len(new),
        stream="S",
    )


def _synthesise(state: State, patch: dict[str, Any]) -> State:
    confidence = _confidence(state, patch)
    decision = str(patch.get("decision")).strip().lower()
    if decision not in ("continue", "verify", "halt"):
        raise _bad_answer(state, "has no decision among continue, verify and halt")
    hypothesis = _hypothesis(state, patch)
    state = replace(
        state,
        hypothesis=hypothesis,
        confidence=confidence,
        decision=decision,
        critiques=_unresolved(state.critiques, texts(patch.get("resolved"))),
        trail=(*state.trail, (confidence, hypothesis))[-PLATEAU_ITERATIONS:],
    )
    if reason := _reason_to_halt(state):
        return replace(state, halt_reason=reason)
    return replace(state, iteration=state.iteration + 1, stream="C" if decision == "verify" else "G")


def _unresolved(critiques: tuple[tuple[int, str], ...], resolved: list[str]) -> tuple[tuple[int, str], ...]:
    """The critiques that stay open. A model may name a resolved one as 3, #3 or C3, or by its text."""
    names = {name.casefold() for name in resolved}
    return tuple(
        (number, text)
        for number, text in critiques
        if names.isdisjoint((str(number), f"#{number}", f"c{number}", text.casefold()))
    )


def _reason_to_halt(state: State) -> HaltReason | None:
    profile = PROFILES[state.profile]
    if (
        state.decision == "halt"
        and state.confidence >= profile.min_confidence
        and state.iteration >= profile.min_iterations
    ):
        return "confident"
    if state.plateau and len(state.trail) == PLATEAU_ITERATIONS and _has_stalled(state.trail):
        return "plateau"
    return "max_iterations" if state.iteration >= state.max_iterations else None


def _has_stalled(trail: tuple[tuple[float, str], ...]) -> bool:
    """Whether both the confidence and the hypothesis have stopped changing."""
    confidences = [confidence for confidence, _ in trail]
    spread = round(max(confidences) - min(confidences), 6)
    word_sets = [set(hypothesis.casefold().split()) for _, hypothesis in trail]
    similarity = len(set.intersection(*word_sets)) / len(set.union(*word_sets))
    return spread <= PLATEAU_CONFIDENCE and similarity >= PLATEAU_SIMILARITY


def _hypothesis(state: State, patch: dict[str, Any]) -> str:
    """The patch's hypothesis, or the current one if the patch has none."""
    given = patch.get("hypothesis")
    hypothesis = state.hypothesis
    if isinstance(given, str) and given.strip():
        hypothesis = given.strip()
    if not hypothesis or not isinstance(given, str | None):
        raise _bad_answer(state, "has no hypothesis as text")
    if len(hypothesis) > MAX_HYPOTHESIS_LENGTH:
        raise _bad_answer(state, f"has a hypothesis over the limit of {MAX_HYPOTHESIS_LENGTH:,} characters")
    return hypothesis


def _confidence(state: State, patch: dict[str, Any]) -> float:
    try:
        confidence = msgspec.convert(patch.get("confidence"), float, strict=False)
    except msgspec.ValidationError:
        confidence = math.nan
    if not 0 <= confidence <= 1:
        raise _bad_answer(state, "has no confidence from 0 to 1")
    return confidence


def _bad_answer(state: State, problem: str) -> BadAnswer:
    return BadAnswer(f"{problem}; the run is still at stream {state.stream}", SHAPES[state.stream])
