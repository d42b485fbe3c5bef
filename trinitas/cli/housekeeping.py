"""`trinitas list`, `forget` and `stats`."""

import sys
from pathlib import Path

import click

from trinitas.cli.common import json_option, ns_option, say, say_json
from trinitas.cli.local_store import db_option
from trinitas.cli.tool_calls import show_all, use_tool
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.memory.forgetting.erasing import UNKNOWN_BACKUPS
from trinitas.memory.lessons import promotion
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.settings import Settings
from trinitas.store import backups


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
    with Memory(db) as memory:
        filters = {"types": ",".join(kinds), "tags": ",".join(tags), "pinned": pinned or None}
        page = use_tool(memory, "memory_list", filters | paging | {"ns": ns or memory.scope.home})
    show_all(page, "items", as_json)
    if "nextCursor" in page and not as_json:
        say(f"For more, add --cursor {page['nextCursor']}", err=True)


@click.command()
@click.argument("id", required=False)
@click.option("--type", help="Instead of an ID: every memory of this type.")
@click.option("--tag", "tags", multiple=True, help="... with this tag.")
@click.option("--before", "date_before", metavar="DATE", help="... from before this time.")
@click.option("--session", "session_id", help="... of this conversation.")
@click.option("--ns", help="... in this namespace. Default: this project.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before erasing more than one.")
@click.option(
    "--purge-backups", is_flag=True, help="Also erase from the backups all that was ever forgotten."
)
@click.option(
    "--backups-in",
    "backup_folders",
    multiple=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Look for backups in this folder too, from now on. May be repeated.",
)
@db_option
@json_option
def forget(
    id: str | None,
    tags: tuple[str, ...],
    yes: bool,
    purge_backups: bool,
    backup_folders: tuple[Path, ...],
    db: str | None,
    as_json: bool,
    **filters: str | None,
) -> None:
    """Erase a memory for good, with its history and what was made from it."""
    conditions = shapes.without_empty(filters | {"tags": ",".join(tags)})
    if id and conditions.keys() - {"ns"}:
        raise click.UsageError("Give an ID or filters, not both.")
    arguments: Json = {"id": id} if id else {"filter": conditions}
    only_purges = purge_backups and not (id or conditions)
    with Memory(db) as memory:
        _remember_backups(memory.settings, backup_folders)
        if only_purges:
            arguments = {}
        elif not yes:
            preview = use_tool(memory, "forget", arguments)
            # One memory that was named by its id needs no confirmation.
            if preview["matched"] > (1 if id else 0) or "runs" in preview:
                _confirm_erasing(preview, is_by_id=bool(id))
        promoted = promotion.files_by_lesson(memory.store)
        outcome = use_tool(memory, "forget", arguments | {"confirm": True, "purge_backups": purge_backups})
        for file in {file for _, file in promoted.items() - promotion.files_by_lesson(memory.store).items()}:
            say(f"An erased lesson was promoted to {file}. Delete its line there yourself.", err=True)
    if as_json:
        say_json(outcome)
    else:
        if not only_purges:
            _print_removed(outcome)
        _print_backups(outcome, purge_backups)
    if purge_backups and not memory.settings.uses_postgres:
        searched = ", ".join(map(str, backups.folders(memory.settings)))
        say(f"Looked for backups in {searched}. {UNKNOWN_BACKUPS}", err=True)
    if purge_backups and outcome.get("backups"):
        raise InvalidInput(f"These could not be purged, so delete them: {', '.join(outcome['backups'])}")


def _remember_backups(settings: Settings, folders: tuple[Path, ...]) -> None:
    for folder in folders:
        if not backups.inside(folder):
            raise InvalidInput(f"{folder} holds no backup. Name a backup, or the folder that it is in.")
        backups.remember_folder(settings, folder.absolute())


def _print_removed(outcome: Json) -> None:
    if "obstacle" in outcome:
        say(f"Removed {outcome['removed']}. {outcome['obstacle']}")
    else:
        say(f"Erased {outcome['removed']}.")
    for earlier in outcome.get("earlier", ()):
        say(f"It had superseded {earlier['id']}, which stays: {earlier['content']}", err=True)
    for other in outcome.get("also_in", ()):
        say(f"{other['id']} shares words with it, and stays: {other['content']}", err=True)


def _print_backups(outcome: Json, were_purged: bool) -> None:
    for path in outcome.get("purged", ()):
        say(f"Purged {path}")
    if were_purged and "purged" not in outcome:
        say("No backup was changed.")
    if outcome.get("backups") and not were_purged:
        say("These backups still hold the text. `trinitas forget --purge-backups` erases it there too.")
        say("\n".join(f"  {path}" for path in outcome["backups"]))


def _confirm_erasing(preview: Json, *, is_by_id: bool) -> None:
    for repeat in preview.get("repeats", ()):
        say(f"This may repeat it, and goes too: {repeat['id']}  {repeat['content']}", err=True)
    what = f"{preview['matched']} memories"
    if is_by_id:
        what += " (this one, and what was made from it, such as its session's digest)"
    if "runs" in preview:
        what += f", and the unfinished reviews or reasoning runs {', '.join(preview['runs'])}"
    if not sys.stdin.isatty():
        raise InvalidInput(f"This would erase {what}. Add --yes to go ahead.")
    click.confirm(f"Erase {what} for good?", abort=True, err=True)


@click.command()
@click.option("--ns", metavar="NAME", help="Only this namespace. Default: all.")
@db_option
@json_option
def stats(ns: str | None, db: str | None, as_json: bool) -> None:
    """Count what is stored."""
    with Memory(db) as memory:
        totals = shapes.stats(memory.stats(ns))
    if as_json:
        say_json(totals)
        return
    for name, value in totals.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key} {count:,}" for key, count in value.items()) or "none"
        elif isinstance(value, int):
            value = f"{value:,}"
        say(f"{name.replace('_', ' '):<14} {value}")
