"""The `routing` toolset. The router is imported on first use, since it brings httpx with it."""

from typing import Annotated

import msgspec

from protocol.arguments import about
from protocol.registry import Effect
from trinitas.memory import Memory
from trinitas.results import shapes
from trinitas.results.budget import Json, first_that_fit, json_tokens
from trinitas.routing.types import Constraints, TaskType
from trinitas.tools.toolset import Limit, Offset, Toolset

toolset = Toolset("routing")


@toolset.tool(Effect.READS, open_world=True)
def list_available_providers(
    memory: Memory,
    supports: str | None = None,
    api_style: str | None = None,
    free: bool | None = None,
    limit: Limit = 200,
    offset: Offset = 0,
) -> Json:
    """List AI providers and what they support."""
    from trinitas.routing.router import router_for

    registry, source = router_for(memory.settings).registry()
    matching = registry.providers
    if ability := _normalise(supports):
        matching = [provider for provider in matching if ability in provider.supports]
    if style := _normalise(api_style):
        matching = [provider for provider in matching if provider.api_style == style]
    if free is not None:
        matching = [provider for provider in matching if provider.free == free]
    items = map(msgspec.structs.asdict, matching[offset : offset + limit])
    shown, _ = first_that_fit(items, memory.settings.max_tokens_result - json_tokens(source))
    result: Json = {
        "metadata": registry.metadata | {"source": source},
        "count": len(matching),
        "providers": shown,
    }
    if offset + len(shown) < len(matching):
        result["next_offset"] = offset + len(shown)
    return result


@toolset.tool(Effect.READS, open_world=True)
def route_best_model(
    memory: Memory,
    task_type: TaskType,
    constraints: Annotated[Constraints | None, about("max_cost: USD per million tokens or per image")] = None,
) -> Json:
    """Recommend a provider and model for a task, with prices."""
    from trinitas.routing.router import router_for

    choices, source = router_for(memory.settings).route(task_type, constraints)
    best, *others = (shapes.without_empty(msgspec.structs.asdict(choice)) for choice in choices)
    return {"recommendation": best, "alternatives": others, "source": source}


def _normalise(name: str | None) -> str:
    """A name as the parsed registry spells it, where "web_search" is "search"."""
    return (name or "").strip().lower().replace("web_", "")
