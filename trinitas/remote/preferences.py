"""Add a person's `global`, which stays on this machine, to what a team's server has found."""

from collections.abc import Callable

from trinitas.memory import Memory
from trinitas.memory.scope import GLOBAL
from trinitas.results.budget import Json, first_that_fit, json_tokens
from trinitas.results.shapes import LESSONS

MOST_FIRST = 5
"""So many of a person's own memories may come before the team's."""
CLEAR_MATCH = 0.5
"""The `coverage` or `similarity` at which one is about a query. Scores of two stores cannot be compared."""
SHARE_OF_BUDGET = 4
LEAST_TOKENS = 50


def mixed(own: list[Json], teams: list[Json], most_first: int = MOST_FIRST) -> list[Json]:
    """Return the first few of one's own items, then the team's, then the rest. A shared one is told once."""
    said = {item["content"] for item in own}
    return [*own[:most_first], *(item for item in teams if item["content"] not in said), *own[most_first:]]


def find_in_both(
    memory: Memory, tool: str, arguments: Json, here: Callable[[Json], Json], there: Callable[[Json], Json]
) -> Json:
    """Return the result of `search` or `recall` on the server, with what it gives for `global` here."""
    if arguments.get("offset"):
        return there(arguments)
    is_recall, settings = tool == "recall", memory.settings
    limit = arguments.get("limit", 10 if is_recall else 20)
    budget = arguments.get(
        "max_tokens", settings.max_tokens_recall if is_recall else settings.max_tokens_search
    )
    own = here(arguments | {"ns": GLOBAL})
    found, lessons = own["results"], own.get(LESSONS, {})
    if not (found or lessons):
        return there(arguments)
    clear = _clear_matches(memory, arguments, found, limit)[: min(MOST_FIRST, limit // 2)]
    first, _ = first_that_fit(clear, max(budget // SHARE_OF_BUDGET, LEAST_TOKENS))
    left = {"limit": limit - len(first)}
    if is_recall and (first or lessons):
        left["max_tokens"] = max(budget - json_tokens([*first, lessons] if lessons else first), LEAST_TOKENS)
    result = there(arguments | left)
    if lessons:
        teams = {id: line for id, line in result.pop(LESSONS, {}).items() if line not in lessons.values()}
        result = {LESSONS: lessons | teams} | result
    result["results"] = results = mixed(first, result["results"])
    for item in found:
        is_new = all(item["id"] != one["id"] and item["content"] != one["content"] for one in results)
        if is_new and len(results) < limit and json_tokens(result) + json_tokens(item) < budget:
            results.append(item)
    return result


def _clear_matches(memory: Memory, arguments: Json, found: list[Json], limit: int) -> list[Json]:
    """Return those of the found items that are about the query. With no query, all are."""
    query = arguments.get("query", "").strip()
    if not query:
        return found
    hits = memory.search(query, mode=arguments.get("mode", "hybrid"), ns=GLOBAL, limit=limit, rerank=False)
    clear = {hit.id for hit in hits if max(hit.coverage, hit.similarity or 0) >= CLEAR_MATCH}
    return [item for item in found if item["id"] in clear]
