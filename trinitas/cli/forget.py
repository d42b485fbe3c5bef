"""`trinitas forget`."""

import contextlib
import sys
from pathlib import Path

import click

from trinitas import times
from trinitas.cli.common import json_option, say, say_json
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.errors import InvalidInput, StoreError, TrinitasError
from trinitas.memory.forgetting.erasing import UNKNOWN_BACKUPS
from trinitas.memory.lessons import promotion
from trinitas.memory.scope import EVERY
from trinitas.remote import forgetting
from trinitas.remote.bridge import added_up
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.settings import Settings
from trinitas.store import backups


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
    if before := times.parse(conditions.get("date_before"), "date_before"):
        conditions["date_before"] = times.iso(before)  # a server may be in another time zone
    only_purges = purge_backups and not (id or conditions)
    arguments: Json = {} if only_purges else {"id": id} if id else {"filter": conditions}
    with opened(db) as stores:
        memory, erasure = stores.memory, _Erasure(stores, arguments)
        _remember_backups(memory.settings, backup_folders)
        if not (yes or only_purges):
            preview = erasure.preview()
            # One memory that was named by its id needs no confirmation.
            if preview["matched"] > (1 if id else 0) or "runs" in preview or erasure.away:
                _confirm_erasing(preview, erasure.away, is_by_id=bool(id))
        promoted = erasure.promoted()
        outcome = erasure.carry_out(purge_backups)
        for file in {file for _, file in promoted.items() - erasure.promoted().items()} if promoted else ():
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
    erasure.raise_if_unfinished(outcome)
    if purge_backups and outcome.get("backups"):
        raise InvalidInput(f"These could not be purged, so delete them: {', '.join(outcome['backups'])}")


class _Erasure:
    """One `forget`. A session may have worked in any project, so it is erased in every store."""

    def __init__(self, stores: Stores, arguments: Json) -> None:
        self._stores, self._arguments, self._settings = stores, arguments, stores.memory.settings
        self._filter = chosen = arguments.get("filter", {})
        self._is_a_session = "session_id" in chosen and chosen.get("ns", EVERY) == EVERY and stores.is_routed
        self.away: dict[str, str] = {}
        """Why each server that was not reached was not, by its URL."""

    def preview(self) -> Json:
        if self._is_a_session:
            return self._everywhere(self._stores.use_here("forget", self._arguments), self._arguments)
        return self._stores.use("forget", self._arguments)

    def carry_out(self, purges_backups: bool) -> Json:
        arguments = self._arguments | {"confirm": True}
        if self._is_a_session:  # here first, so that nothing more is sent
            here = self._stores.use_here("forget", arguments | {"purge_backups": purges_backups})
            forgetting.drop_from_spools(self._settings, self._filter)
            return self._everywhere(here, arguments)
        if self._filter and (server := self._stores.server_for(self._arguments)):
            forgetting.drop_from_spools(self._settings, self._filter, server)
        return self._stores.use("forget", arguments | {"purge_backups": purges_backups})

    def promoted(self) -> dict[str, str]:
        """Return the file of each promoted lesson, by its id."""
        stores, found = self._stores, promotion.files_by_lesson(self._stores.memory.store)
        with contextlib.suppress(TrinitasError):  # the erasure itself says what is wrong
            if not self.away and stores.server_for(self._arguments):
                found |= {one["id"]: one["promoted"] for one in stores.use("command_lessons")["items"]}
        return {id: file for id, file in found.items() if file}

    def raise_if_unfinished(self, outcome: Json) -> None:
        if outcome.get("hint", "").startswith("On the team's server"):  # it has refused to purge its backups
            raise InvalidInput(outcome["hint"])
        if self.away:
            raise StoreError(
                f"{' '.join(self.away.values())} So the session is erased only on this machine, and no more "
                "of it will be sent. The next hook that reaches the server erases it there first."
            )

    def _everywhere(self, total: Json, arguments: Json) -> Json:
        self.away = {}
        for server in forgetting.servers(self._settings):
            try:
                total = added_up(forgetting.ask(self._settings, server, arguments), total)
                self._stores.name(server.url)
            except StoreError as error:
                self.away[server.url] = str(error)
        return total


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
        say(f"It had superseded {earlier['id']}, which stays: {_on_one_line(earlier)}", err=True)
    for other in outcome.get("also_in", ()):
        say(f"{other['id']} shares words with it, and stays: {_on_one_line(other)}", err=True)


def _on_one_line(memory: Json) -> str:
    return " ".join(memory["content"].split())


def _print_backups(outcome: Json, were_purged: bool) -> None:
    for path in outcome.get("purged", ()):
        say(f"Purged {path}")
    if were_purged and "purged" not in outcome:
        say("No backup was changed.")
    if outcome.get("backups") and not were_purged:
        say("These backups still hold the text. `trinitas forget --purge-backups` erases it there too.")
        say("\n".join(f"  {path}" for path in outcome["backups"]))


def _confirm_erasing(preview: Json, away: dict[str, str], *, is_by_id: bool) -> None:
    for repeat in preview.get("repeats", ()):
        say(f"This may repeat it, and goes too: {repeat['id']}  {repeat['content']}", err=True)
    what = f"{preview['matched']} memories"
    if is_by_id:
        what += " (this one, and what was made from it, such as its session's digest)"
    if "runs" in preview:
        what += f", and the unfinished reviews or reasoning runs {', '.join(preview['runs'])}"
    if away:
        what += f", and whatever of the session is on {' and '.join(away)}, which was not reached"
    if not sys.stdin.isatty():
        raise InvalidInput(f"This would erase {what}. Add --yes to go ahead.")
    click.confirm(f"Erase {what} for good?", abort=True, err=True)
