"""Drive a review, a reasoning loop or distilling to its end."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from trinitas.errors import ModelError, TrinitasError
from trinitas.memory import Memory
from trinitas.orchestrator.calls import Answer, Messages, Orchestrator
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import UPWARDS, Distiller, Job, Layer
from trinitas.reasoning.reasoner import Reasoner, Step
from trinitas.reasoning.reviews import Review, Reviews

REPAIRS = 2

T = TypeVar("T")


def review(memory: Memory, orchestrator: Orchestrator, begun: Review) -> tuple[Review, dict[str, str]]:
    """Ask the pending perspectives at once, of the providers in turn. Also gives why any of them failed."""
    reviews = Reviews.over(memory)
    providers = list(orchestrator.providers)

    def ask(number: int, name: str, messages: Messages) -> str | None:
        try:
            _until_accepted(
                orchestrator,
                messages,
                name,
                lambda answer: reviews.submit(begun.id, name, answer.text, answer.model, answer.usage),
                providers[number % len(providers)],
            )
        except TrinitasError as error:
            return str(error)
        return None

    calls = reviews.messages(begun)
    with ThreadPoolExecutor(len(calls) or 1) as pool:
        errors = list(pool.map(ask, range(len(calls)), calls, calls.values()))
    return reviews.find(begun.id)[0], {
        name: error for name, error in zip(calls, errors, strict=True) if error
    }


def reason(memory: Memory, orchestrator: Orchestrator, step: Step) -> Step:
    reasoner, session_id = Reasoner.over(memory), step.session_id
    while step.prompt:
        label = f"{step.state.stream}{step.state.iteration}"
        step = _until_accepted(
            orchestrator, _said(step.prompt), label, lambda answer: reasoner.submit(session_id, answer.text)
        )
    return step


def distill(
    memory: Memory, orchestrator: Orchestrator, through: Layer = "persona", ns: str | None = None
) -> dict[str, int]:
    """How many items of each layer were made. Each batch is stored as it is answered."""
    distiller = Distiller.over(memory)

    def answered(job: Job) -> int:
        made = _until_accepted(
            orchestrator, _said(job.prompt), job.layer, lambda answer: distiller.submit(job.id, answer.text)
        )
        return len(made.ids)

    counts = dict.fromkeys(UPWARDS[: UPWARDS.index(through) + 1], 0)
    for layer in counts:
        while job := distiller.extract(layer, ns):
            counts[layer] += answered(job)
    return {str(layer): count for layer, count in counts.items()}


def _said(text: str, role: str = "user") -> list[dict[str, str]]:
    return [{"role": role, "content": text}]


def _until_accepted(
    orchestrator: Orchestrator,
    messages: Messages,
    label: str,
    submit: Callable[[Answer], T],
    provider: str | None = None,
) -> T:
    """An answer of the wrong shape goes back to the model with the error."""
    asked = messages
    for _ in range(1 + REPAIRS):
        answer = orchestrator.ask(asked, label, provider)
        try:
            return submit(answer)
        except BadAnswer as error:
            problem = str(error)
            asked = [*messages, *_said(answer.text[:20_000], "assistant"), *_said(f"Your {problem}")]
    raise ModelError(f"{label}: after {1 + REPAIRS} tries the model's {problem.partition('. Nothing')[0]}.")
