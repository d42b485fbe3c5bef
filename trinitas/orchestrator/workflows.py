"""Run a review, a reasoning loop or distilling to its end, with a model answering each prompt."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from trinitas.errors import ModelError, TrinitasError
from trinitas.memory import Memory
from trinitas.orchestrator.calls import Answer, Orchestrator
from trinitas.orchestrator.completions import Messages
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import UPWARDS, Distiller, Job, Layer
from trinitas.reasoning.reasoner import Reasoner, Step
from trinitas.reasoning.reviews import Review, Reviews

MAX_CORRECTIONS = 2

T = TypeVar("T")


def review(memory: Memory, orchestrator: Orchestrator, begun: Review) -> tuple[Review, dict[str, str]]:
    """Ask all pending perspectives in parallel, spread over the providers.

    Returns the updated review, and the error of each perspective that failed.
    """
    reviews = Reviews(memory)
    providers = list(orchestrator.providers)

    def ask(number: int, name: str, messages: Messages) -> str | None:
        """Store one perspective's answer. Returns the error if that fails."""
        try:
            _ask_until_accepted(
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
        try:
            outcomes = list(pool.map(ask, range(len(calls)), calls, calls.values()))
        except (KeyboardInterrupt, SystemExit):
            orchestrator.stop_agents()  # or the pool would wait for their answers
            raise
    errors = {name: error for name, error in zip(calls, outcomes, strict=True) if error}
    return reviews.find(begun.id)[0], errors


def reason(memory: Memory, orchestrator: Orchestrator, step: Step) -> Step:
    """Answer each prompt of a reasoning run until it ends, and return the last step."""
    reasoner, session_id = Reasoner(memory), step.session_id
    while step.prompt:
        label = f"{step.state.stream}{step.state.iteration}"
        step = _ask_until_accepted(
            orchestrator,
            _message(step.prompt),
            label,
            lambda answer: reasoner.submit(session_id, answer.text),
        )
    return step


def distill(
    memory: Memory, orchestrator: Orchestrator, through: Layer = "persona", ns: str | None = None
) -> dict[str, int]:
    """Distil each layer up to `through`, and return how many items of each were made.

    Each batch is stored as soon as it is answered.
    """
    distiller = Distiller(memory)

    def run_job(job: Job) -> int:
        result = _ask_until_accepted(
            orchestrator,
            _message(job.prompt),
            job.layer,
            lambda answer: distiller.submit(job.id, answer.text),
        )
        return len(result.ids)

    counts = dict.fromkeys(UPWARDS[: UPWARDS.index(through) + 1], 0)
    for layer in counts:
        while job := distiller.extract(layer, ns, or_pairs=layer == "lesson"):
            counts[layer] += run_job(job)
    return {str(layer): count for layer, count in counts.items()}


def _message(text: str, role: str = "user") -> list[dict[str, str]]:
    """One chat message, as a list that can be sent or joined to others."""
    return [{"role": role, "content": text}]


def _ask_until_accepted(
    orchestrator: Orchestrator,
    messages: Messages,
    label: str,
    submit: Callable[[Answer], T],
    provider: str | None = None,
) -> T:
    """Ask the model and submit its answer. A malformed answer goes back to it with the error."""
    conversation = messages
    for _ in range(1 + MAX_CORRECTIONS):
        answer = orchestrator.ask(conversation, label, provider)
        try:
            return submit(answer)
        except BadAnswer as error:
            problem = str(error)
            conversation = [
                *messages,
                *_message(answer.text[:20_000], "assistant"),
                *_message(f"Your {problem}"),
            ]
    cause = problem.partition(". Nothing")[0]  # without BadAnswer's instructions to the model
    raise ModelError(f"{label}: after {1 + MAX_CORRECTIONS} tries the model's {cause}.")
