"""Wire Trinitas into hosts, and take it out again."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from trinitas.cli.common import db_option, json_option, say, say_json
from trinitas.errors import InvalidInput, ModelError, StoreError
from trinitas.hosts import known
from trinitas.hosts.install.installer import Change, Wiring
from trinitas.hosts.team_server.remote import Remote, WrongToken
from trinitas.memory import project as projects
from trinitas.results import shapes
from trinitas.settings import Settings

PARTS = ("server", "hooks", "skill")
PING_SECONDS = 5.0

_url_options = (
    click.option("--url", help="Use a team's server instead of a store on this machine."),
    click.option("--token", envvar="TRINITAS_TOKEN", help="That server's token. Default: TRINITAS_TOKEN."),
    click.option("--local", is_flag=True, help="Go back from a team's server to your own store."),
)
_options = (
    click.argument("host", required=False),
    click.option("--project", is_flag=True, help="Change this project's files instead of your own."),
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    db_option,
    json_option,
)


def _command(name: str, purpose: str, parts: tuple[str, ...], wanted: bool) -> click.Command:
    """The five commands differ only in the parts that they put in or take out."""
    command = click.command(name, help=f"{purpose}\n\nHOST is one of {', '.join(known.IDS)}. Default: all.")
    function: Callable[..., Any] = functools.partial(_wire, parts, wanted)
    for option in reversed(_options + _url_options if wanted and "hooks" in parts else _options):
        function = option(function)
    return command(function)


def _wire(
    parts: tuple[str, ...],
    wanted: bool,
    host: str | None,
    project: bool,
    dry_run: bool,
    db: str | None,
    as_json: bool,
    url: str | None = None,
    token: str | None = None,
    local: bool = False,
) -> None:
    settings, here = Settings.load(db=db), projects.current()
    folder = (here.root if here else Path.cwd()) if project else None
    remote = Remote(url, settings, token) if url else None
    wiring = Wiring(settings, url=url, local=local, in_project=project, dry_run=dry_run)
    if host:
        hosts = [one for one in known.hosts(folder) if one.id == known.host_id(host)]
    else:
        hosts = [one for one in known.hosts(folder) if one.is_present or not wanted]

    changes = [change for part in parts for one in hosts for change in _change(wiring, part, one, wanted)]
    if "skill" in parts and (wanted or not host):
        changes += wiring.skill("Any agent", known.shared_skills(folder), wanted)
    changes = [change for change in changes if wanted or change.outcome != "unchanged"]
    failed = [change for change in changes if change.outcome == "failed"]
    config = _to_paste(wiring, hosts, failed) if wanted and "server" in parts else ""
    if as_json:
        listed = [shapes.without_empty(change._asdict()) for change in changes]
        say_json({"changes": listed, "dry_run": dry_run} | shapes.without_empty({"config": config}))
    else:
        _tell(changes, config, wiring, dry_run)

    if remote and not dry_run:
        _join(remote)
    elif wanted and parts == PARTS and not dry_run:
        _fetch_model(settings)
    if failed:
        raise InvalidInput(f"{failed[0].path} was left alone: {failed[0].cause}.")


install = _command("install", "Add the server, hooks and skill, and fetch the model.", PARTS, True)
uninstall = _command("uninstall", "Take out what install added. Your memories stay.", PARTS, False)
install_skill = _command("install-skill", "Add only the skill.", ("skill",), True)
install_hooks = _command("install-hooks", "Add only the hooks.", ("hooks",), True)
uninstall_hooks = _command("uninstall-hooks", "Take out only the hooks.", ("hooks",), False)


def _to_paste(wiring: Wiring, hosts: list[known.Host], failed: list[Change]) -> str:
    if not any(host.servers for host in hosts):
        return wiring.snippet(None)
    left_alone = {change.host for change in failed if change.part == "server"}
    return "\n".join(wiring.snippet(host) for host in hosts if host.name in left_alone)


def _change(wiring: Wiring, part: str, host: known.Host, wanted: bool) -> list[Change]:
    if part == "skill":
        return wiring.skill(host.name, host.skills, wanted)
    return (wiring.server if part == "server" else wiring.hooks)(host, wanted)


def _tell(changes: list[Change], config: str, wiring: Wiring, dry_run: bool) -> None:
    for change in sorted(changes, key=lambda change: (change.host == "Any agent", change.host)):
        outcome = "would be " * (dry_run and change.outcome in ("added", "removed")) + change.outcome
        say(
            f"{change.host:<15} {change.part:<7} {outcome:<10} {change.path}"
            + (f": {change.cause}" if change.cause else "")
        )
    if config:
        say(f"\nPaste this into the host's MCP config:\n{config}")
    elif not changes:
        say("Nothing to change.")
    if not dry_run and any(change.outcome in ("added", "removed") for change in changes):
        kept = f" The files as they were are in {wiring.backups}." if wiring.backups.exists() else ""
        say(f"\nRestart your agents for this to take effect.{kept}")


def _join(remote: Remote) -> None:
    try:
        remote.call("ping_mcp", {}, projects.current(), PING_SECONDS)
    except WrongToken as error:
        raise InvalidInput(f"{error} Run this again with --token.") from None
    except StoreError as error:
        say(f"{error} Check the URL; the hooks keep what is said until it answers.", err=True)
    remote.keep_token()


def _fetch_model(settings: Settings) -> None:
    """The hub's client draws the progress bar."""
    if settings.embeddings.lower() == "off" or "://" in settings.embeddings:
        return
    from trinitas.search import model_files

    try:
        model_files.locate(settings.embeddings, lambda: say(f"Fetching {settings.embeddings} ...", err=True))
    except ModelError as error:
        say(f"{error}. Keyword search works without it, and a server will try again.", err=True)


@click.command()
@click.option("--host", help="claude-code, as by default, or devin.")
@click.option("--url", help="A team's server.")
@click.option("--scope", help="project, for a hook that takes the place of the user's own there.")
@click.option("--home", help="As TRINITAS_HOME.")
@click.option("--config", help="As TRINITAS_CONFIG.")
@db_option
def hook(**options: object) -> None:
    """Answer a host's event, read as JSON from standard input. Hosts call this, and it always exits 0."""
    from trinitas.cli.hook import run

    run(sys.argv[2:])
