"""Run a review, a reasoning loop or distilling to its end, with a model answering each prompt."""

from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from trinitas.errors import Conflict, InvalidInput, ModelError, NotFound, TrinitasError
from trinitas.memory import Memory
from trinitas.orchestrator.calls import Answer, CutOff, Orchestrator
from trinitas.orchestrator.completions import Messages
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import UPWARDS, Distilled, Distiller, Job, Layer
from trinitas.reasoning.reasoner import Reasoner, Step
from trinitas.reasoning.reviews import Review, Reviews
from trinitas.store import namespaces

MAX_CORRECTIONS = 2

T = TypeVar("T")


class BadAnswers(ModelError):
    """The model has answered, but never in the form that was asked for."""


class Jobs(Protocol):
    """What hands out batches and takes their answers: a `Distiller`, or what stands for a server's."""

    def extract(self, layer: Layer | None, ns: str | None, /, *, or_pairs: bool = False) -> Job | None: ...

    def submit(self, job_id: str, output: str, /) -> Distilled: ...


def review(memory: Memory, orchestrator: Orchestrator, begun: Review) -> tuple[Review, dict[str, str]]:
    """Ask all pending perspectives in parallel, spread over the providers.

    Returns the updated review, and the error of each perspective that failed.
    """
    reviews = Reviews(memory)
    errors = ask_perspectives(
        orchestrator,
        reviews.messages(begun),
        lambda name, answer: reviews.submit(begun.id, name, answer.text, answer.model, answer.usage),
    )
    return reviews.find(begun.id)[0], errors


def ask_perspectives(
    orchestrator: Orchestrator, calls: Mapping[str, Messages], submit: Callable[[str, Answer], object]
) -> dict[str, str]:
    """Make each perspective's call and submit its answer. Return the error of each that failed."""
    providers = list(orchestrator.providers)

    def ask(number: int, name: str, messages: Messages) -> str | None:
        provider = providers[number % len(providers)]
        try:
            ask_until_accepted(orchestrator, messages, name, lambda answer: submit(name, answer), provider)
        except TrinitasError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(len(calls) or 1) as pool:
        try:
            outcomes = list(pool.map(ask, range(len(calls)), calls, calls.values()))
        except (KeyboardInterrupt, SystemExit):
            orchestrator.stop_agents()  # or the pool would wait for their answers
            raise
    return {name: error for name, error in zip(calls, outcomes, strict=True) if error}


def reason(memory: Memory, orchestrator: Orchestrator, step: Step) -> Step:
    """Answer each prompt of a reasoning run until it ends, and return the last step."""
    reasoner, session_id = Reasoner(memory), step.session_id
    while step.prompt:
        label = f"{step.state.stream}{step.state.iteration}"
        step = ask_until_accepted(
            orchestrator,
            message(step.prompt),
            label,
            lambda answer: reasoner.submit(session_id, answer.text),
        )
    return step


def distill(
    memory: Memory,
    orchestrator: Orchestrator,
    through: Layer = "persona",
    ns: str | None = None,
    *,
    jobs: Jobs | None = None,
) -> dict[str, int]:
    """Distil each layer up to `through`, and return how many items of each were made.

    Each batch is stored as soon as it is answered.
    """
    distiller = jobs or Distiller(memory)
    counts = dict.fromkeys(UPWARDS[: UPWARDS.index(through) + 1], 0)
    for layer in counts:
        while job := distiller.extract(layer, ns, or_pairs=layer == "lesson"):
            counts[layer] += len(_answer(distiller, orchestrator, job).ids)
    return {str(layer): count for layer, count in counts.items()}


def learn(
    memory: Memory, orchestrator: Orchestrator, ns: str, jobs: Jobs | None = None
) -> Generator[Distilled | BadAnswers, None, None]:
    """Have a namespace's unread messages read for lessons, and yield the outcome of each batch.

    A batch with only bad answers is set aside. A second in a row raises, since the fault is then the model's.
    """
    distiller, has_just_failed = jobs or Distiller(memory), False
    with memory.store.claim(f"learning-{namespaces.digest(ns)}") as is_ours:
        if not is_ours:
            raise Conflict(f"Another process is learning the lessons of {ns}. Try again when it has ended.")
        while job := distiller.extract("lesson", ns):
            try:
                made = _answer(distiller, orchestrator, job)
            except BadAnswers as error:
                if has_just_failed:
                    raise
                has_just_failed = True
                yield error
            except (NotFound, InvalidInput):
                following = distiller.extract("lesson", ns)
                if following and following.id == job.id:  # else it was answered or changed meanwhile
                    raise
            else:
                has_just_failed = False
                yield made


def _answer(distiller: Jobs, orchestrator: Orchestrator, job: Job) -> Distilled:
    return ask_until_accepted(
        orchestrator,
        message(job.prompt),
        job.layer,
        lambda answer: distiller.submit(job.id, answer.text),
        tries=job.tries_left,
        takes_cut_off=job.layer == "lesson",  # or that batch would hold up all others for ever
    )


def message(text: str, role: str = "user") -> list[dict[str, str]]:
    """One chat message, as a list that can be sent or joined to others."""
    return [{"role": role, "content": text}]


def ask_until_accepted(
    orchestrator: Orchestrator,
    messages: Messages,
    label: str,
    submit: Callable[[Answer], T],
    provider: str | None = None,
    tries: int = 1 + MAX_CORRECTIONS,
    takes_cut_off: bool = False,
) -> T:
    """Ask the model and submit its answer. Ask again if that is malformed, or with `takes_cut_off`, cut."""
    conversation = messages
    for _ in range(tries):
        try:
            answer, problem = orchestrator.ask(conversation, label, provider), ""
        except CutOff:
            if not takes_cut_off:
                raise
            answer, problem = Answer("…", "", {}), "answer was cut off. Nothing was stored. Be brief."
        try:
            return submit(answer)
        except BadAnswer as error:
            problem = problem or str(error)
            conversation = [
                *messages,
                *message(answer.text[:20_000], "assistant"),
                *message(f"Your {problem}"),
            ]
    cause = problem.partition(". Nothing")[0]  # without BadAnswer's instructions to the model
    raise BadAnswers(f"{label}: after {1 + MAX_CORRECTIONS} tries the model's {cause}.")
