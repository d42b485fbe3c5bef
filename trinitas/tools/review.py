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
from trinitas.records import Detail
from trinitas.results import shapes
from trinitas.results.budget import ENVELOPE_TOKENS, Json, first_that_fit, json_tokens, shrink
from trinitas.routing.types import TaskType
from trinitas.tools.toolset import Metadata, Output, Toolset

toolset = Toolset("review")

_TASK_BY_KIND: dict[str | None, TaskType] = {"writing": "chat", "code": "code"}


@toolset.tool(Effect.READS)
def propose_review_strategy(
    memory: Memory, task: str, task_type: Kind | None = None, depth: Depth = "standard"
) -> Json:
    """Choose a review's perspectives."""
    return {"strategy": msgspec.to_builtins(Reviews(memory).propose(task, task_type, depth))}


@toolset.tool(Effect.ADDS)
def execute_review(
    memory: Memory,
    content: str,
    task: Annotated[str | None, about("What it is, and is for")] = None,
    strategy: Annotated[dict[str, Any] | None, about("From propose_review_strategy")] = None,
    session_id: str | None = None,
    detail: Annotated[Detail | None, about("brief if you review")] = None,
) -> Json:
    """Start a review. Answer each perspective with store_review_result."""
    parsed = _parse_strategy(strategy) if strategy else None
    review = Reviews(memory).begin(content, task, parsed, session_id, detail or memory.store.default_detail)
    begun = shapes.without_empty({"review_id": review.id, "warning": review.warning})
    return begun | _to_answer(memory, review)


@toolset.tool(Effect.SETS)
def store_review_result(
    memory: Memory,
    review_id: str,
    perspective: str,
    output: Output,
    model: str | None = None,
    usage: Metadata = None,
) -> Json:
    """Store one perspective's findings. The last gives the verdict."""
    review = Reviews(memory).submit(review_id, perspective, output, model, usage)
    if review.pending:
        return {"status": "pending", "pending": review.pending}
    return {"status": "complete", "pending": []} | _outcome(review, memory.settings.max_tokens_result)


@toolset.tool(Effect.READS)
def get_reviews(memory: Memory, review_id: str | None = None, session_id: str | None = None) -> Json:
    """Read a review, with its prompts, or a session's."""
    reviews = Reviews(memory).find(review_id, session_id, 100)
    budget = memory.settings.max_tokens_result
    items, truncated = first_that_fit((_summary(review, budget // 2) for review in reviews), budget)
    if review_id and reviews[0].pending:
        items[0] |= _to_answer(memory, reviews[0])
    result: Json = {"reviews": items}
    if truncated:
        result["truncated"] = True
    return result


def pending_calls(memory: Memory, review: Review) -> list[Json]:
    """Return the messages and a suggested model for each perspective that has no answer yet."""
    routes = _routes(memory, review.state.task_type)
    names = [perspective.name for perspective in review.state.perspectives]
    return [
        {"perspective": name, "messages": messages, "route": routes[names.index(name) % len(routes)]}
        for name, messages in Reviews(memory).messages(review).items()
    ]


def _routes(memory: Memory, kind: str | None) -> list[Json]:
    """Up to three models from different providers, whose blind spots differ. Nothing is fetched."""
    from trinitas.routing.router import router_for

    task = _TASK_BY_KIND.get(kind, "reasoning")
    try:
        choices, _ = router_for(memory.settings).route(task, may_fetch=False)
    except InvalidInput:  # a catalogue with nothing for the task must not stop a review
        return [{}]
    return [
        shapes.without_empty({"provider": choice.provider, "model": choice.model}) for choice in choices[:3]
    ]


def _to_answer(memory: Memory, review: Review) -> Json:
    """Return one prompt for all perspectives, or the calls that fit the budget: at least one, and whole."""
    if review.state.detail == "brief":
        return {
            "perspectives": msgspec.to_builtins(review.unanswered),
            "prompt": Reviews(memory).shared_prompt(review),
        }
    calls = pending_calls(memory, review)
    budget = memory.settings.max_tokens_result - ENVELOPE_TOKENS
    count = max(budget // max(map(json_tokens, calls)), 1)
    if count >= len(calls):
        return {"calls": calls}
    rest = ", ".join(call["perspective"] for call in calls[count:])
    return {
        "calls": calls[:count],
        "hint": f"After storing these, call get_reviews with review_id for: {rest}.",
    }


def _parse_strategy(given: dict[str, Any]) -> Strategy:
    """Parse a strategy. Models also send the whole result that held it, or perspectives as bare names."""
    if isinstance(given.get("strategy"), dict):
        given = given["strategy"]
    entries = given.get("perspectives")
    if isinstance(entries, list):
        perspectives = [{"name": entry} if isinstance(entry, str) else entry for entry in entries]
        given = given | {"perspectives": perspectives}
    try:
        return msgspec.convert(given, Strategy)
    except msgspec.ValidationError as error:
        raise InvalidInput(
            f'strategy must be {{"perspectives":[{{name, focus, checklist}}]}}: {error}.'
        ) from None


def _outcome(review: Review, budget: int) -> Json:
    """Return a review's verdict and as many of its findings as fit, or its text if that has been edited."""
    if "content" in review.edits:
        return shrink(review.edits | {"memory_id": review.memory_id}, budget - ENVELOPE_TOKENS)
    findings, truncated = first_that_fit(map(msgspec.to_builtins, review.findings), budget)
    hint = "The least grave findings did not fit. memory_get with memory_id has all." if truncated else None
    return {"findings": findings} | shapes.without_empty(
        {"verdict": review.verdict, "warning": review.warning, "memory_id": review.memory_id, "hint": hint}
    )


def _summary(review: Review, budget: int) -> Json:
    results = [
        shapes.without_empty(
            {"perspective": name, "model": result.model, "usage": result.usage, "count": len(result.findings)}
        )
        for name, result in review.state.results.items()
    ]
    summary = {
        "review_id": review.id,
        "session_id": review.session_id,
        "task": review.state.task,
        "created_at": review.created_at,
        "status": "pending" if review.pending else "complete",
        "pending": review.pending,
        "results": results,
    }
    return shapes.without_empty(summary) | _outcome(review, budget)
