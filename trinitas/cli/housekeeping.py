"""`trinitas list` and `stats`."""

import click

from trinitas.cli import room
from trinitas.cli.common import json_option, ns_option, say, say_json
from trinitas.cli.stores import db_option, opened
from trinitas.cli.tool_calls import show_all


@click.command("list")
@click.option("--type", "kinds", multiple=True, help="Only memories of this type. May be repeated.")
@click.option("--tag", "tags", multiple=True, help="Only memories with this tag.")
@click.option("--pinned", is_flag=True, help="Only pinned memories.")
@click.option("--archived", is_flag=True, help="The archived memories instead.")
@click.option("--limit", "-n", type=click.IntRange(1), default=20, help="The most to show.")
@click.option("--cursor", help="Where the page before ended.")
@ns_option
@db_option
@json_option
def list_memories(
    kinds: tuple[str, ...],
    tags: tuple[str, ...],
    pinned: bool,
    ns: str | None,
    db: str | None,
    as_json: bool,
    **paging: object,
) -> None:
    """Show the newest memories. --ns "*" shows every namespace, as it does outside a project."""
    with opened(db) as stores:
        filters = {"types": ",".join(kinds), "tags": ",".join(tags), "pinned": pinned or None}
        page = stores.use("memory_list", filters | paging | {"ns": ns or stores.memory.scope.home})
    show_all(page, "items", as_json)
    if "nextCursor" in page and not as_json:
        say(f"For more, add --cursor {page['nextCursor']}", err=True)


@click.command()
@click.option("--ns", metavar="NAME", help="Only this namespace. Default: all.")
@db_option
@json_option
def stats(ns: str | None, db: str | None, as_json: bool) -> None:
    """Count what is stored, and show what takes the room."""
    with opened(db, embeddings="off", use="brief") as stores:
        totals = stores.use("command_stats", {"ns": ns})
        sizes = {} if ns or stores.server_for() else room.measure(stores.memory.store)
    if as_json:
        say_json(totals | ({"room": sizes} if sizes else {}))
        return
    for name, value in totals.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key} {count:,}" for key, count in value.items()) or "none"
        elif isinstance(value, int):
            value = f"{value:,}"
        say(f"{name.replace('_', ' '):<14} {value}")
    for line in room.described(sizes, stores.memory.settings) if sizes else ():
        say(line)
