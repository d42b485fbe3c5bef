"""The commands that add Trinitas to hosts and remove it."""

import functools
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from trinitas import hosts
from trinitas.cli import team
from trinitas.cli.common import db_option, json_option, say, say_json
from trinitas.cli.hook import run
from trinitas.embedding import model_files
from trinitas.errors import InvalidInput, ModelError, NoRuntime, StoreError
from trinitas.git import project as projects
from trinitas.git.project import Project
from trinitas.hooks import precedence
from trinitas.hosts.base import Host
from trinitas.install import host_checks, model_advice, next_steps
from trinitas.install.installer import ANY_AGENT, Change, Installer, Part
from trinitas.install.server_entries import CORE_TOOLS
from trinitas.remote.credentials import WrongToken
from trinitas.remote.remote import ASK_FOR_UPGRADE, Refused, Remote
from trinitas.results import shapes
from trinitas.settings import Settings, split_list

ALL_PARTS: tuple[Part, ...] = ("server", "hooks", "skill")
PING_TIMEOUT_SECONDS = 5.0
MORE_TOOLS = "routing,review,reason"

_common_options = (
    click.argument(
        "host",
        required=False,
        shell_complete=lambda _, __, typed: [id for id in hosts.IDS if id.startswith(typed)],
    ),
    click.option("--project", is_flag=True, help="Change this project's files instead of your own."),
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    db_option,
    json_option,
)
_model_option = click.option(
    "--embeddings", metavar="MODEL", help='The embedding model to use from now on, such as "multilingual".'
)
_tools_option = click.option(
    "--tools",
    metavar="SETS",
    help=f'Toolsets besides the memory tools, such as {MORE_TOOLS}. "core" for none.',
)
_team_options = (
    click.option("--url", help="Let this project use a team's server. Other folders stay on this machine."),
    click.option("--folder", "folders", multiple=True, help="Join this project instead. May be repeated."),
    click.option("--token", envvar="TRINITAS_TOKEN", help="That server's token. Default: TRINITAS_TOKEN."),
    click.option("--local", is_flag=True, help="Leave every team's server, and use your own store again."),
)


def _command(name: str, purpose: str, parts: tuple[Part, ...], *, remove: bool = False) -> click.Command:
    """Build one of the five commands, which differ only in the parts that they add or remove."""
    options = list(_common_options)
    if "hooks" in parts and not remove:
        options += _team_options
    if parts == ALL_PARTS and not remove:
        options += (_model_option, _tools_option)
    function: Callable[..., Any] = functools.partial(_run, parts, remove)
    for option in reversed(options):
        function = option(function)
    help_text = f"{purpose}\n\nHOST is one of {', '.join(hosts.IDS)}. Default: all."
    return click.command(name, help=help_text)(function)


def _run(
    parts: tuple[Part, ...],
    remove: bool,
    host: str | None,
    project: bool,
    dry_run: bool,
    db: str | None,
    as_json: bool,
    url: str | None = None,
    folders: tuple[str, ...] = (),
    token: str | None = None,
    local: bool = False,
    embeddings: str | None = None,
    tools: str | None = None,
) -> None:
    """Add or remove these parts for the chosen hosts, and print what changed."""
    settings = Settings.load(db=db, embeddings=embeddings or None)
    folder = _project_root() if project else None
    remote = Remote(url, settings, token) if url else None  # a bad URL must fail before any file changes
    choice = team.Choice(url, folders, local)
    installer = Installer(
        settings,
        uninstall=remove,
        drop_flags=choice.outdated_flags,
        project=folder,
        dry_run=dry_run,
        tools=_with_core(tools),
    )
    chosen = _choose_hosts(host, folder, remove)
    if remote and not dry_run:  # a wrong token or a failed login must not replace a set-up that works
        _check_and_save_token(remote, choice.joining[0], may_log_in=not token)
    takes_all_out = remove and parts == ALL_PARTS and not host
    notes = choice.apply(settings, leaves=local or takes_all_out, only_here=project, dry_run=dry_run)

    results = [installer.apply(target, part) for part in parts for target in chosen]
    if "skill" in parts and not (remove and host):  # when one host is removed, the others still read it
        results.append(installer.apply_shared_skill())
    changes = [change for change in results if change is not None]
    if remove:
        changes = [change for change in changes if change.outcome != "unchanged"]
    failures = [change for change in changes if change.outcome == "failed"]

    config = "" if remove else _config_to_paste(installer, parts, chosen, failures)
    is_installed = "hooks" in parts and not (remove or dry_run)
    if not as_json:
        _print_changes(changes, config, installer.backups, dry_run)
        _offer_more_tools(installer, chosen if is_installed and "server" in parts else [], host, project)
        _explain_learning(installer, chosen if is_installed and settings.learn_in_session else [], settings)
    steps = _steps_left(chosen, settings) if is_installed else []
    if as_json:
        listed = [shapes.without_empty(change._asdict()) for change in changes]
        to_do = shapes.without_empty(
            {"config": config, "steps": [step._asdict() for step in steps], "team": notes}
        )
        say_json({"changes": listed, "dry_run": dry_run} | to_do)
    else:
        _print_steps(steps, notes)

    if parts == ALL_PARTS and not (remove or dry_run):
        _set_up_model(settings, embeddings)
        if not (as_json or failures or remote):
            _offer_to_learn(db)
    if failures:
        raise InvalidInput(f"{failures[0].path} was left alone: {failures[0].cause}.")


install = _command("install", "Add the server, hooks and skill, and fetch the model.", ALL_PARTS)
uninstall = _command("uninstall", "Take out what install added. Your memories stay.", ALL_PARTS, remove=True)
install_skill = _command("install-skill", "Add only the skill.", ("skill",))
install_hooks = _command("install-hooks", "Add only the hooks.", ("hooks",))
uninstall_hooks = _command("uninstall-hooks", "Take out only the hooks.", ("hooks",), remove=True)


def _with_core(tools: str | None) -> str | None:
    """Return the chosen toolsets with the core, which the hooks and the skill need. Raise at a bad name."""
    if not tools:
        return None
    from trinitas.tools.server import tools_in

    names = split_list(tools.lower())
    has_core = tools_in(tools) >= tools_in(CORE_TOOLS)
    return ",".join(names if has_core else [CORE_TOOLS, *names])


def _project_root() -> Path:
    """Return the root of the current git project, or else the working directory."""
    current = projects.current()
    return current.root if current else Path.cwd()


def _choose_hosts(name: str | None, folder: Path | None, remove: bool) -> list[Host]:
    """Return the named host. With no name, return the installed hosts, or all of them when removing."""
    if name:
        host = hosts.find(name, folder)
        return [host] if host else []
    return [host for host in hosts.every(folder) if remove or host.is_installed()]


def _config_to_paste(
    installer: Installer, parts: tuple[Part, ...], chosen: list[Host], failures: list[Change]
) -> str:
    """Return the config for the files that we could not edit, or "" if there are none."""
    if "server" in parts and not any(host.servers_file for host in chosen):
        return installer.snippet(hosts.GENERIC)
    failed = {(change.host, change.part) for change in failures}
    snippets = []
    for host in chosen:
        if (host.name, "server") in failed:
            snippets.append(installer.snippet(host))
        if (host.name, "hooks") in failed and not host.has_plugin:
            snippets.append(installer.hooks_snippet(host))
    return "\n".join(snippets)


def _print_changes(changes: list[Change], config: str, backups: Path, dry_run: bool) -> None:
    """Print a line for each change, then what the user has to do next."""
    edits = [change for change in changes if change.outcome in ("added", "removed")]
    for change in sorted(changes, key=lambda change: (change.host == ANY_AGENT, change.host)):
        verb = "updated" if change.is_update else change.outcome
        outcome = f"would be {verb}" if dry_run and change in edits else verb
        cause = f": {change.cause}" if change.cause else ""
        say(f"{change.host:<15} {change.part:<7} {outcome:<10} {change.path}{cause}")
    if config:
        say(f"\nPaste this into the host's config:\n{config}")
    elif not changes:
        say("Nothing to change.")
    if edits and not dry_run:
        backups_note = f" The files as they were are in {backups}." if backups.exists() else ""
        say(f"\nRestart your agents for this to take effect.{backups_note}")


def _offer_more_tools(installer: Installer, chosen: list[Host], name: str | None, project: bool) -> None:
    if any(map(installer.lists_only_the_core, chosen)):
        command = " ".join(filter(None, ["trinitas install", name, "--project" * project]))
        say(f"\nAgents get the memory tools. For more, run `{command} --tools {MORE_TOOLS}`.")


def _explain_learning(installer: Installer, chosen: list[Host], settings: Settings) -> None:
    """Say that agents will be asked to learn. On a terminal, offer to spare the user the host's questions."""
    if any(host.hook_protocol.stop_event for host in chosen):
        say(
            "\nAt most once a session, after an answer, your agent will learn lessons from your recent "
            f'messages. To turn that off, set "learn_in_session": false in {settings.config}.'
        )
    question = "Let Claude Code run the two tools for that, layer_extract and layer_submit, without asking?"
    for host in filter(next_steps.asks_before_learning, chosen):
        if sys.stdin.isatty() and sys.stdout.isatty() and click.confirm(question, default=True):
            installer.allow_learning(host)  # if that fails, the step is left for the user


def _steps_left(chosen: list[Host], settings: Settings) -> list[next_steps.Step]:
    in_hosts = [step for host in chosen for step in next_steps.for_host(host)]
    return [*host_checks.steps_to_join(settings), *in_hosts]


def _print_steps(steps: list[next_steps.Step], notes: list[str]) -> None:
    """Print which projects joined or left a team, then what only the user can do, the needed steps first."""
    if notes:
        say("\n".join(["", *notes]))
    for heading, is_needed in (("Left for you to do:", True), ("Needed only in some cases:", False)):
        some = [step for step in steps if step.is_needed == is_needed]
        if some:
            say(f"\n{heading}")
        for step in some:
            say(f"  {step.host}: {step.why}\n{textwrap.indent(step.action, '    ')}")
    if steps:
        say("\nAfter your next session, `trinitas doctor` shows whether the hooks have fired.")


def _check_and_save_token(remote: Remote, project: Project, may_log_in: bool) -> None:
    """Save the token, or log in if the server refuses it. A server that is down only gets a warning."""
    try:
        if too_old := remote.ping(project, PING_TIMEOUT_SECONDS):
            say(f"{too_old} {ASK_FOR_UPGRADE}", err=True)
    except WrongToken as error:
        from trinitas.cli.login import log_in_if_offered

        if not (may_log_in and log_in_if_offered(remote)):
            advice = "Run this again with --token." if may_log_in else "Check it, or ask for a new one."
            raise InvalidInput(f"{error} {advice}") from None
    except Refused as error:
        raise InvalidInput(f"{error} Nothing was changed. Ask for a token for this project.") from None
    except StoreError as error:
        say(f"{error} Check the URL; the hooks keep what is said until it answers.", err=True)
    remote.save_token()


def _set_up_model(settings: Settings, chosen: str | None) -> None:
    """Download the embedding model. Save it if the user has just chosen it, or else suggest a better one."""
    is_fetched = _fetch_model(settings)
    if not chosen:
        reason = model_advice.reason_for_multilingual(settings)
        if reason:
            say(f"{reason} {model_advice.ADVICE}", err=True)
        return
    if not is_fetched:
        raise InvalidInput(f"The embedding model was not changed to {chosen}.")
    model_advice.save_choice(settings, chosen)
    say(f"The embedding model is now {settings.embeddings}, in {settings.config}.", err=True)
    if Settings.load().embeddings != settings.embeddings:
        say("TRINITAS_EMBEDDINGS is set, and overrides that. Unset it.", err=True)


def _offer_to_learn(db: str | None) -> None:
    """On a terminal, ask whether to read this project's past now. Otherwise only name the command."""
    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and projects.current() is not None
    question = "\nRead this project's past sessions, git log and instruction files into memory now?"
    if can_ask and click.confirm(question, default=False):
        from trinitas.cli.learn import learn

        click.get_current_context().invoke(learn, db=db)
    else:
        say("To start with what your agents have done so far, run `trinitas learn` in a project.")


def _fetch_model(settings: Settings) -> bool:
    """Download the embedding model if it is needed and missing. Return False if that fails."""
    if not settings.embeds or settings.embeds_remotely:
        return True
    try:
        model_files.locate(settings.embeddings, lambda: say(f"Fetching {settings.embeddings} ...", err=True))
    except NoRuntime as error:
        say(f"Only keywords will be searched: {error}. {model_files.WITHOUT_RUNTIME}", err=True)
        return False
    except ModelError as error:
        say(f"{error}. Keyword search works without it, and a server will try again.", err=True)
        return False
    return True


_HOSTS_WITH_HOOKS = ", ".join(host.id for host in hosts.every() if host.project_paths.hooks)


@click.command()
@click.option("--host", help=f"One of {_HOSTS_WITH_HOOKS}. Default: {precedence.DEFAULT_ID}.")
@click.option("--url", help="A team's server, as in CI. `install --url` needs none.")
@click.option("--scope", help="project, for a hook that takes the place of the user's own there.")
@click.option("--home", help="As TRINITAS_HOME.")
@click.option("--config", help="As TRINITAS_CONFIG.")
@db_option
def hook(**options: object) -> None:
    """Answer a host's event, read as JSON from standard input. Hosts call this, and it always exits 0."""
    run(sys.argv[2:])
