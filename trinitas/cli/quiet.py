"""`trinitas quiet` and `trinitas unquiet`."""

import click
import msgspec

from trinitas.cli.common import counted, json_option, say, say_json
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.errors import NotFound
from trinitas.memory import unused
from trinitas.results import shapes
from trinitas.results.budget import Json


def quiet_memories(stores: Stores) -> list[Json]:
    """Return the project's quiet memories. One that is gone has no content."""
    memory, found = stores.memory, []
    tallies, project = unused.Tallies(memory.settings), memory.scope.project
    for tally in filter(lambda tally: tally.quiet_in, tallies.every()):
        is_here = tally.project == (memory.settings.ns or (project.name if project else None))
        if not is_here and stores.server_for({"id": tally.id}):  # no team hears of another project's
            continue
        item = stores.find(tally.id)
        if item:
            is_here = (is_here or item["ns"] in (memory.ns, "global")) and bool(tallies.quiet_in(item))
        if is_here:
            content = item and shapes.one_line(item["content"], 100)
            found.append({"id": tally.id, "quiet_in": tally.quiet_in, "content": content})
    return sorted(found, key=lambda item: item["id"])


def line_of(item: Json) -> str:
    return f"{item['id']}  in {' and '.join(item['quiet_in'])}  {item['content'] or '[not in this store]'}"


@click.command()
@db_option
@json_option
def quiet(db: str | None, as_json: bool) -> None:
    """List the memories that hooks no longer tell, because several sessions were told and none used them."""
    with opened(db, embeddings="off") as stores:
        items = quiet_memories(stores)
    if as_json:
        return say_json({"items": items})
    for item in items:
        say(line_of(item))
    return say("`trinitas unquiet ID` brings one back." if items else "No memory is quiet here.", err=True)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--all", "is_all", is_flag=True, help="All that `trinitas quiet` lists.")
@db_option
def unquiet(ids: tuple[str, ...], is_all: bool, db: str | None) -> None:
    """Have hooks tell quiet memories again, for good."""
    if bool(ids) == is_all:
        raise click.UsageError("Give either ids or --all.")
    with opened(db, embeddings="off") as stores:
        tallies = unused.Tallies(stores.memory.settings)
        found = {id: tallies.get(id) for id in ids or [item["id"] for item in quiet_memories(stores)]}
    if unknown := [id for id, tally in found.items() if tally is None]:
        raise NotFound(f"{unknown[0]!r} is not quiet. `trinitas quiet` lists the memories that are.")
    for tally in filter(None, found.values()):
        tallies.put(msgspec.structs.replace(tally, is_kept=True))
    say(f"Brought back {counted(len(found), 'item')}.")
