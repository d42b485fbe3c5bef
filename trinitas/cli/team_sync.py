"""`trinitas sync-export` and `sync-import`."""

import click

from trinitas.cli.common import clean_up_on_termination, json_option, ns_option, say, say_json
from trinitas.cli.own_store import db_option
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.sync.team.sync import Team
from trinitas.sync.team.sync_export import REASONS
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
        say_json(vars(outcome) | {"held_back": outcome.left_out["other_branches"]})
    else:
        counts = (
            f"{getattr(outcome, kind):,} {kind}" for kind in ("added", "updated", "removed", "unchanged")
        )
        say("\n".join([*outcome.failures, f"{heading}: {', '.join(counts)}."]))
        left_out = [f"  {count:,} {REASONS[reason]}" for reason, count in outcome.left_out.items()]
        if left_out:
            say("\n".join(["Left out:", *left_out]))
        if outcome.conflicts:
            say(f"In conflict: {outcome.conflicts:,}. `trinitas sync conflicts` shows both sides.")
    if outcome.failures:
        raise InvalidInput(
            f"{len(outcome.failures):,} files were refused. The first is {outcome.failures[0]}"
        )
