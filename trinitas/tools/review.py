"""The `review` toolset: the server prepares and merges, and the caller's models review."""

from typing import Annotated, Any

import msgspec

from protocol.arguments import about
from protocol.registry import Effect
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.reasoning.checklists import Kind
from trinitas.reasoning.perspectives import Depth, Strategy
from trinitas.reasoning.reviews import Review, Reviews
from trinitas.results import shapes
from trinitas.results.budget import ENVELOPE_TOKENS, Json, first_that_fit, json_tokens
from trinitas.tools.toolset import Metadata, Output, Toolset

toolset = Toolset("review")


@toolset.tool(Effect.READS)
def propose_review_strategy(
    memory: Memory, task: str, task_type: Kind | None = None, depth: Depth = "standard"
) -> Json:
    """Choose the perspectives and checklists for reviewing a piece of work. execute_review does this itself
    if given only a task."""
    return {"strategy": msgspec.to_builtins(Reviews.over(memory).propose(task, task_type, depth))}


@toolset.tool(Effect.ADDS)
def execute_review(
    memory: Memory,
    content: str,
    task: Annotated[str | None, about("What the content is, and is for")] = None,
    strategy: Annotated[dict[str, Any] | None, about("From propose_review_strategy")] = None,
    session_id: str | None = None,
) -> Json:
    """Start a review. It returns a prompt for each perspective, with the project's decisions. Answer each,
    yourself or by another model, and pass the answer to store_review_result."""
    review = Reviews.over(memory).begin(content, task, _strategy(strategy) if strategy else None, session_id)
    return {"review_id": review.id} | _calls_that_fit(memory, review)


@toolset.tool(Effect.SETS)
def store_review_result(
    memory: Memory,
    review_id: str,
    perspective: str,
    output: Output,
    model: str | None = None,
    usage: Metadata = None,
) -> Json:
    """Store one perspective's findings. After the last it returns the verdict and the merged findings."""
    review = Reviews.over(memory).submit(review_id, perspective, output, model, usage)
    progress = {"status": "pending" if review.pending else "complete", "pending": review.pending}
    return progress if review.pending else progress | _outcome(review, memory.settings.max_tokens_result)


@toolset.tool(Effect.READS)
def get_reviews(memory: Memory, review_id: str | None = None, session_id: str | None = None) -> Json:
    """Read a review or a session's reviews. By review_id, an unfinished one comes with its remaining
    calls."""
    reviews, budget = Reviews.over(memory).find(review_id, session_id, 100), memory.settings.max_tokens_result
    items, is_cut = first_that_fit((_summary(review, budget // 2) for review in reviews), budget)
    if review_id and reviews[0].pending:
        items[0] |= _calls_that_fit(memory, reviews[0])
    return {"reviews": items} | ({"truncated": True} if is_cut else {})


def calls(memory: Memory, review: Review) -> list[Json]:
    """Different perspectives are routed to different providers, whose blind spots differ. Nothing is
    fetched."""
    from trinitas.routing.router import router_for
    from trinitas.routing.types import TaskType

    tasks: dict[str | None, TaskType] = {"writing": "chat", "code": "code"}
    try:
        choices = router_for(memory.settings).route(
            tasks.get(review.state.task_type, "reasoning"), may_fetch=False
        )[0][:3]
    except InvalidInput:  # a catalogue with nothing for the task must not stop a review
        choices = []
    routes = [
        shapes.without_empty({"provider": choice.provider, "model": choice.model}) for choice in choices
    ] or [{}]
    names = [perspective.name for perspective in review.state.perspectives]
    return [
        {"perspective": name, "messages": messages, "route": routes[names.index(name) % len(routes)]}
        for name, messages in Reviews.over(memory).messages(review).items()
    ]


def _calls_that_fit(memory: Memory, review: Review) -> Json:
    """A call is never cut, so at least one is given whatever its size."""
    every = calls(memory, review)
    count = max((memory.settings.max_tokens_result - ENVELOPE_TOKENS) // max(map(json_tokens, every)), 1)
    if count >= len(every):
        return {"calls": every}
    rest = ", ".join(call["perspective"] for call in every[count:])
    return {
        "calls": every[:count],
        "hint": f"After storing these, call get_reviews with review_id for: {rest}.",
    }


def _strategy(given: dict[str, Any]) -> Strategy:
    given = given["strategy"] if isinstance(given.get("strategy"), dict) else given
    if isinstance(listed := given.get("perspectives"), list):
        given = given | {"perspectives": [{"name": one} if isinstance(one, str) else one for one in listed]}
    try:
        return msgspec.convert(given, Strategy)
    except msgspec.ValidationError as error:
        raise InvalidInput(
            f'strategy must be {{"perspectives":[{{name, focus, checklist}}]}}: {error}.'
        ) from None


def _outcome(review: Review, budget: int) -> Json:
    findings, is_cut = first_that_fit(map(msgspec.to_builtins, review.findings), budget)
    hint = "The least grave findings did not fit. memory_get with memory_id has all." if is_cut else None
    return {"findings": findings} | shapes.without_empty(
        {"verdict": review.verdict, "memory_id": review.memory_id, "hint": hint}
    )


def _summary(review: Review, budget: int) -> Json:
    results = [
        shapes.without_empty(
            {"perspective": name, "model": one.model, "usage": one.usage, "count": len(one.findings)}
        )
        for name, one in review.state.results.items()
    ]
    about_it = {
        "review_id": review.id,
        "session_id": review.session_id,
        "task": review.state.task,
        "created_at": review.created_at,
        "status": "pending" if review.pending else "complete",
        "pending": review.pending,
        "results": results,
    }
    return shapes.without_empty(about_it) | _outcome(review, budget)
