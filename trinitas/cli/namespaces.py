"""`trinitas ns`: list namespaces, move memories between them, and name a folder's project."""

import shlex
from pathlib import Path

import click

from trinitas.cli import own_store, stores
from trinitas.cli.common import json_option, report, say, say_json
from trinitas.errors import InvalidInput, NotFound
from trinitas.git import folders, project
from trinitas.learning import history
from trinitas.memory import Memory, namespaces
from trinitas.remote import memberships


@click.group("ns")
def group() -> None:
    """List, merge and name namespaces."""


@group.command("list")
@stores.db_option
@json_option
def list_namespaces(db: str | None, as_json: bool) -> None:
    """Show each namespace and its count. A star marks the one that is used here."""
    with stores.opened(db) as opened:
        found = opened.use("command_namespaces")
    if as_json:
        say_json(found)
        return
    counts = {row["ns"]: row["count"] for row in found["namespaces"]}
    counts.setdefault(found["current"], 0)
    for name, count in counts.items():
        say(f"{'*' if name == found['current'] else ' '} {name}  {count:,}")


@group.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="[INTO]", required=False)
@click.option(
    "--session", "sessions", multiple=True, metavar="ID", help="Only this session. May be repeated."
)
@click.option("--id", "ids", multiple=True, metavar="ID", help="Only this memory. May be repeated.")
@click.option("--folder", type=click.Path(file_okay=False), help="Only the sessions of this folder.")
@own_store.db_option
@json_option
def merge(
    source: str,
    target: str | None,
    sessions: tuple[str, ...],
    ids: tuple[str, ...],
    folder: str | None,
    db: str | None,
    as_json: bool,
) -> None:
    """Move the memories of one namespace into another: by default that of --folder, or this one."""
    with Memory(db) as memory:
        there = memory.in_project(project.around(folder)) if folder else memory
        target = target or there.ns
        if sessions or ids or folder:
            own, shared = _sessions_of(there, source, folder) if folder else ([], [])
            moved = namespaces.move_some(memory.store, source, target, [*sessions, *own], ids)
            if folder:
                _say_what_stays(memory, source, target, shared)
            if not moved:
                listing = shlex.join(["trinitas", "sessions", "--ns", source])
                raise NotFound(f"The namespace {source!r} has no such session. `{listing}` lists them.")
        else:
            moved = memory.merge_namespaces(source, target)
    report(as_json, {"moved": moved}, f"Moved {moved:,} into {target}.")


def _sessions_of(there: Memory, ns: str, folder: str) -> tuple[list[str], list[str]]:
    """Return the sessions that began in a folder or worked only there, and those that also worked there."""
    paths, found = {Path(folder).absolute(), folders.real(folder) or Path(folder)}, there.scope.project
    own = [id for path in paths for id in namespaces.sessions_begun_in(there.store, ns, path)]
    shared: list[str] = []
    for session in history.find(lambda failure: say(f"Not read: {failure}", err=True)):
        if session.folder in paths:
            own += history.session_ids(session)
        elif found and found.root in paths and history.has_worked_in(session, found):
            # The folder in which it began does not count if that only holds this one.
            is_own = all(
                one.name == found.name or (not one.has_git and found.root.is_relative_to(one.root))
                for one in history.projects_of(session)
            )
            (own if is_own else shared).extend(history.session_ids(session))
    return own, shared


def _say_what_stays(memory: Memory, source: str, target: str, shared: list[str]) -> None:
    """Name what may be a folder's too, and how to move it."""
    command = shlex.join(["trinitas", "ns", "merge", source, target])
    if sessions := namespaces.sessions_in(memory.store, source, shared):
        say(f"These sessions stay, since they also worked elsewhere: {', '.join(sessions)}.", err=True)
        say(f"To move one, run `{command} --session ID`.", err=True)
    if count := namespaces.count_notes(memory.store, source):
        listing = shlex.join(["trinitas", "list", "--ns", source])
        say(
            f"Rules and notes name no folder, so {source} keeps its {count:,}. `{listing}` shows them.",
            err=True,
        )
        say(f"To move one, run `{command} --id ID`. Without --id, it moves everything.", err=True)


@group.command()
@click.argument("name", required=False)
@click.option("--clear", is_flag=True, help="Go back to the project's own namespace.")
@own_store.db_option
@json_option
def name(name: str | None, clear: bool, db: str | None, as_json: bool) -> None:
    """Use the namespace NAME for this repository, or for this folder and its subfolders.

    Folders with the same name share their memories. The name is kept on this machine.
    """
    if bool(name) == clear:
        raise click.UsageError("Give a NAME or --clear.")
    with Memory(db, embeddings="off", use="brief") as memory:
        before = memory.scope.project
        if before and memberships.of_project(memory.settings, before):
            raise InvalidInput(
                "This project uses a team's server under its present name. "
                "Run `trinitas install --local` here, name it, and join again."
            )
        after = namespaces.name_project(memory.store, name)
        ns = namespaces.of_project(memory.store, after)
        is_left_behind = before and ns != memory.ns and memory.ns in memory.namespaces()
    report(as_json, {"ns": ns, "folder": str(after.root)}, f"{after.root} now uses the namespace {ns}.")
    if is_left_behind:
        command = shlex.join(["trinitas", "ns", "merge", memory.ns, ns])
        say(f"Its memories so far are in {memory.ns}. To bring them along, run `{command}`.", err=True)
