"""`trinitas route`."""

from typing import get_args

import click

from trinitas.cli.common import db_option, json_option, say, say_json
from trinitas.cli.stores import Stores
from trinitas.memory import Memory
from trinitas.routing.types import TaskType


@click.command()
@click.argument("task_type", type=click.Choice(get_args(TaskType)))
@click.option("--prefer-free", is_flag=True, help="Put providers with a free tier first.")
@click.option("--exclude", "excluded", metavar="ID", multiple=True, help="Not this provider.")
@click.option("--provider", "allowed", metavar="ID", multiple=True, help="Only this provider.")
@click.option("--api-style", help="Only providers with this API, such as openai.")
@click.option("--max-cost", type=float, help="The most US dollars for a million tokens, or for an image.")
@click.option("--min-context", type=int, help="The fewest tokens of context.")
@db_option
@json_option
def route(
    task_type: str,
    excluded: tuple[str, ...],
    allowed: tuple[str, ...],
    db: str | None,
    as_json: bool,
    **options: object,
) -> None:
    """Recommend a provider and a model for a kind of task."""
    constraints = options | {"exclude_providers": ",".join(excluded), "providers": ",".join(allowed)}
    with Memory(db, embeddings="off") as memory:
        found = Stores(memory, is_routed=False).use_here(
            "route_best_model", {"task_type": task_type, "constraints": constraints}
        )
    if as_json:
        say_json(found)
        return
    for rank, choice in enumerate([found["recommendation"], *found["alternatives"]], 1):
        cost = ", ".join(
            f"${price:g} {name.replace('_', ' ')}" for name, price in choice.get("cost", {}).items()
        )
        columns = (choice["provider"], choice.get("model"), f"{choice['score']:.2f}", cost)
        say(f"{rank}. {'  '.join(filter(None, columns))}")
        say(f"     {'; '.join(choice['reasons'])}")
    say(found["source"], err=True)
