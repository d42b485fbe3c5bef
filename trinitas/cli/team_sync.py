"""`trinitas sync-export` and `sync-import`."""

import dataclasses

import click

from trinitas.cli.common import clean_up_on_termination, db_option, json_option, ns_option, say, say_json
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.sync.team.sync import Team
from trinitas.sync.team.sync_import import Exchanged


@click.command("sync-export")
@click.option("--type", "kinds", multiple=True, help="Share this type too, such as note. May be repeated.")
@click.option("--dialog", is_flag=True, help="Share raw conversations too.")
@ns_option
@db_option
@json_option
def sync_export(kinds: tuple[str, ...], dialog: bool, ns: str | None, db: str | None, as_json: bool) -> None:
    """Write this project's decisions, learnings, handoffs and tasks to .trinitas/, for git to carry."""
    clean_up_on_termination()
    if dialog:
        kinds += ("turn",)
    with Memory(db, ns=ns, embeddings="off") as memory:
        team = Team(memory)
        outcome = team.export(",".join(kinds))
        _print_exchanged(outcome, f"Wrote {team.folder().path}", as_json)


@click.command("sync-import")
@ns_option
@db_option
@json_option
def sync_import(ns: str | None, db: str | None, as_json: bool) -> None:
    """Read what the team has shared in .trinitas/. A running server does this by itself."""
    with Memory(db, ns=ns, embeddings="off") as memory:
        team = Team(memory)
        _print_exchanged(team.import_(), f"Read {team.folder().path}", as_json)


def _print_exchanged(outcome: Exchanged, heading: str, as_json: bool) -> None:
    if as_json:
        say_json(dataclasses.asdict(outcome))
    else:
        counts = (
            f"{getattr(outcome, kind):,} {kind}" for kind in ("added", "updated", "removed", "unchanged")
        )
        say("\n".join([*outcome.failures, f"{heading}: {', '.join(counts)}."]))
        if outcome.held_back:
            say(f"{outcome.held_back:,} belong to other branches, and were not written here.")
    if outcome.failures:
        raise InvalidInput(
            f"{len(outcome.failures):,} files were refused. The first is {outcome.failures[0]}"
        )
