"""`trinitas team`: the projects that use a team's server. `install --url` joins them."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from trinitas import authors
from trinitas.cli import consent
from trinitas.cli.common import db_option, json_option, say, say_json
from trinitas.cli.stores import Stores
from trinitas.errors import InvalidInput, NotFound
from trinitas.events import spool
from trinitas.git import folders as git_folders
from trinitas.git import project as projects
from trinitas.git.project import Project
from trinitas.install import host_checks
from trinitas.install.server_entries import STORE_FLAGS
from trinitas.learning import sharing
from trinitas.learning.outbox import Outbox
from trinitas.memory import Memory
from trinitas.memory.lessons.triggers import WHEN
from trinitas.remote import forgetting, memberships
from trinitas.remote.credentials import Credentials
from trinitas.remote.memberships import Membership
from trinitas.remote.remote import Remote
from trinitas.settings import Settings

SHARE_TIMEOUT_SECONDS = 30.0
_THE_REST = "Other folders and your personal preferences stay on this machine. See `trinitas team`."


@click.group(invoke_without_command=True)
@json_option
def team(as_json: bool) -> None:
    """List the projects that use a team's server, leave one, or share a memory with it."""
    if click.get_current_context().invoked_subcommand:
        return
    joined = memberships.every(Settings.load())
    if as_json:
        say_json({"projects": [{"name": name} | msgspec.to_builtins(one) for name, one in joined.items()]})
        return
    for name, one in joined.items():
        say(f"{name}  {one.url}  {one.folder}")
    if not joined:
        say("No project has joined a team's server. `trinitas install --url URL` joins the current one.")


@team.command()
@click.argument("project", required=False)
def leave(project: str | None) -> None:
    """Let a project use the store on this machine again. PROJECT is a folder or a name. Default: this one."""
    settings = Settings.load()
    name = project
    if name not in memberships.every(settings):
        found = _project_at(project) if project else projects.current()
        name = found.name if found else None
    left = memberships.leave(settings, [name] if name else [])
    if not left:
        raise NotFound("That project has not joined a team's server. `trinitas team` lists those that have.")
    say("\n".join(_farewells(left)))


@team.command()
@click.argument("id", required=False)
@click.option("--all", "is_all", is_flag=True, help="All the notes that this project has on this machine.")
@consent.yes_option
@db_option
def share(id: str | None, is_all: bool, yes: bool, db: str | None) -> None:
    """Send a copy of one of your own memories, such as a preference, to this project's team."""
    if bool(id) == is_all:
        raise click.UsageError("Give either an ID or --all.")
    with Memory(db, embeddings="off") as memory:
        stores = Stores(memory)
        server = stores.server_for()
        if server is None:
            raise InvalidInput("This project has not joined a team's server. Run this in one that has.")
        if id is None:
            return _share_all(stores, yes)
        record = memory.get(id)
        fields = {name: getattr(record, name) for name in ("content", "type", "title", "tags", "refs")}
        fields |= {"when": record.details[WHEN]} if WHEN in record.details else {}
        remote = Remote(server.url, memory.settings, ns=server.ns)
        client = authors.client_name(authors.COMMAND, authors.least(record.author, memory.scope.author))
        copy = remote.call("capture", fields, memory.scope.project, SHARE_TIMEOUT_SECONDS, client)
    return say(f"Your team can now see it, as {copy['id']} on {server.url}.")


def _share_all(stores: Stores, yes: bool) -> None:
    outbox = Outbox(stores.memory, stores.routes(), mine=True)
    parcel = outbox.parcel_of(stores.memory.scope.project)
    waiting = sharing.add_notes(outbox, parcel, stores.memory) if parcel else 0
    report = consent.send(outbox, yes=yes)
    say(f"Sent {report.added:,}, and skipped {report.skipped:,}. `trinitas learn` sends your sessions.")
    if waiting:
        say("Then run this again, since a lesson's evidence goes only where its session is.")
    if report.failed:
        raise InvalidInput(f"{report.failed:,} failed. The first is {report.failures[0]}")


class Choice:
    """What the installer's options say of teams' servers."""

    def __init__(self, url: str | None, folders: Sequence[str], local: bool) -> None:
        if url and local:
            raise click.UsageError("Give either --url or --local.")
        if folders and not url:
            raise click.UsageError("--folder names a project for a team's server, so it needs --url.")
        self._url = url
        self.joining = [_project_to_join(folder) for folder in folders or [""]] if url else []
        # An earlier release wrote `--url`. It stays until the user has chosen, since it makes hooks ask them.
        self.outdated_flags = STORE_FLAGS if local else ("--url",) if url else ()

    def apply(self, settings: Settings, *, leaves: bool, only_here: bool, dry_run: bool) -> list[str]:
        """Join the projects, or leave with this one or all. Return the lines that tell the user so."""
        if self._url:
            told = [] if dry_run else self._join(settings, self._url)
            verb = "would use" if dry_run else "now uses"
            lines = [f"{one.main_root} {verb} {self._url}." for one in self.joining]
            return [*lines, *told, _THE_REST]
        if dry_run or not leaves:
            return []
        urls, here = host_checks.urls_in_configs(), projects.current()
        if not (urls or memberships.file(settings).exists()):
            return []
        names = [one.name for one in [here] if one] if only_here else None
        return _farewells(memberships.leave(settings, names, urls))

    def _join(self, settings: Settings, url: str) -> list[str]:
        """Join the projects, and return what became of the turns that waited for another address."""
        in_configs, lines = host_checks.urls_in_configs(), []
        names = {name for one in self.joining for name in (one.name, settings.ns or one.name)}
        former = {one.url for name, one in memberships.every(settings).items() if name in names}
        for old_url in sorted({*in_configs, *former} - {url}):
            forgetting.readdress(settings, old_url, url)
            waiting = names.intersection(spool.waiting_for(settings, old_url))
            if waiting and _is_same_team(settings, old_url, url):
                for ns in waiting:
                    spool.for_server(settings, old_url, ns).move_to(spool.for_server(settings, url, ns), ns)
                lines.append(f"Turns that were waiting for {old_url} go there with the next session.")
            elif waiting:
                lines.append(f"Turns that were waiting for {old_url} stay on this machine.")
        memberships.join(settings, url, self.joining, in_configs)
        return lines


def _is_same_team(settings: Settings, old_url: str, url: str) -> bool:
    """Return whether two addresses have one token, and so one server. If not, only the user can tell."""
    token = Credentials(url, settings).read()
    if isinstance(token, str) and token == Credentials(old_url, settings).read():
        return True
    question = f"Some of your turns are still waiting for {old_url}. Send them to {url} instead?"
    return sys.stdin.isatty() and click.confirm(question, err=True)


def _project_to_join(folder: str) -> Project:
    """Return the project in a folder, or with "" the git repository around the working folder."""
    found = _project_at(folder) if folder else projects.current()
    if found and found.root != git_folders.home() and (folder or found.git_folder):
        return found
    problem = f"{folder} is not a project" if folder else "This folder is not in a project's git repository"
    raise InvalidInput(
        f"{problem}, so nothing was changed. Run this in the team's project, or name each one with --folder."
    )


def _farewells(left: dict[str, Membership]) -> list[str]:
    return [f"{name} has left {one.url}. What it has sent stays there." for name, one in left.items()]


def _project_at(folder: str) -> Project | None:
    if not Path(folder).expanduser().is_dir():
        raise InvalidInput(f"{folder} is not a folder.")
    return projects.around(folder)
