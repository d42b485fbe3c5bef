"""`trinitas sync conflicts` and `trinitas sync resolve`."""

import textwrap

import click

from trinitas import times
from trinitas.cli.common import json_option, report, say, say_json
from trinitas.cli.own_store import db_option
from trinitas.memory import Memory, conflicts
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.sync import settling
from trinitas.sync.team import checkout

_INDENT = " " * 7
_HOW_TO_SETTLE = """\
Settle each with one of these. What you drop stays in the memory's history.
  trinitas sync resolve ID NUMBER    keep that side
  trinitas edit ID TEXT              write a text of your own"""


@click.command("conflicts")
@db_option
@json_option
def list_conflicts(db: str | None, as_json: bool) -> None:
    """Show both sides wherever two people or machines changed the same thing."""
    with Memory(db, embeddings="off") as memory:
        checkout.follow(memory)
        records = settling.open_conflicts(memory.store)
        found = [(record, settling.sides(record, memory.store)) for record in records]
    if as_json:
        say_json({"items": [_as_json(record, sides) for record, sides in found]})
        return
    for record, sides in found:
        _show(record, sides)
    say(_HOW_TO_SETTLE if records else "There are no conflicts.", err=True)


@click.command()
@click.argument("id")
@click.argument("number", type=click.IntRange(min=1))
@db_option
@json_option
def resolve(id: str, number: int, db: str | None, as_json: bool) -> None:
    """Keep one side of a conflict, by its NUMBER in `sync conflicts`."""
    with Memory(db, embeddings="off") as memory:
        checkout.follow(memory)
        settled = settling.settle(memory.store, id, number - 2 if number > 1 else None)
    report(as_json, shapes.listed(settled), "Settled. The next sync or sync-export passes it on.")


def _as_json(record: Record, sides: dict[str, list[settling.Side]]) -> Json:
    return shapes.listed(record) | {"rivals": conflicts.rivals(record), "sides": sides}


def _show(record: Record, sides: dict[str, list[settling.Side]]) -> None:
    say(f"{record.id}  {record.type}  {record.ns}  {shapes.one_line(record.title or record.content, 60)}")
    for side in (side for of_field in sides.values() for side in of_field):
        number = "1. in use," if side.rival is None else f"{side.rival + 2}."
        say(f"  {number} from {shapes.one_line(side.by, 60)}, {times.local(side.at):%Y-%m-%d %H:%M}")
        say(textwrap.indent(side.text, _INDENT))
    say("")
