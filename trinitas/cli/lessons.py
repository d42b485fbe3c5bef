"""`trinitas lessons` and its subcommands."""

import contextlib
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from trinitas import times
from trinitas.cli.common import (
    argument_or_stdin,
    counted,
    json_option,
    ns_option,
    report,
    say,
    say_json,
)
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.errors import Conflict, InvalidInput
from trinitas.memory.lessons import choices, promotion, triggers
from trinitas.memory.scope import GLOBAL, is_everywhere
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.sync.team import status as team_status

LATEST_QUOTATIONS = 2
_NONE_YET = """\
No lessons yet. They are learnt from what you tell your agent as you work.
To learn them from your past sessions now, run `trinitas learn --agent claude` (or codex, gemini)."""
_NEXT = "`trinitas lessons show ID` has all the evidence. `trinitas lessons --help` says what you can change."
_ONLY_NOTED = """\
A rule that is only noted, as are all from earlier versions, is not told as your wish.
To make it yours, run `trinitas lessons edit ID --when WHEN`, with `always` or another moment."""
_ANOTHER_STORE = """\
This lesson is on the team's server, and your personal ones are on this machine. Store it here with \
`trinitas remember --type rule --ns global TEXT`, and remove it there."""
_NOT_THE_TEAMS = "This lesson is on this machine. `trinitas team share {id}` gives the project a copy."
_FORGOTTEN = """\
{id} was forgotten in .trinitas/, so your team has lost it and no export writes it again. To share it, store \
it in new words with `trinitas remember --type rule --supersedes {id} TEXT`, and share that one."""
_OUT_OF_REACH = "`forget` cannot reach that file: to take a lesson back, delete its line there too."

off_option = click.option("--off", is_flag=True, help="Turn it off again.")
removed_option = click.option("--removed", is_flag=True, help="List the removed lessons instead.")


def _options(command: Callable[..., None]) -> Callable[..., None]:
    return ns_option(db_option(json_option(command)))


@click.group(invoke_without_command=True)
@removed_option
@_options
@click.pass_context
def lessons(context: click.Context, /, **options: Any) -> None:
    """List what you have asked of your agents, with your own words as evidence. Or change a lesson.

    The start of an ID is enough.
    """
    if context.invoked_subcommand:  # options that stand before it count too
        context.default_map = {context.invoked_subcommand: options}
    else:
        context.invoke(list_, **options)


@lessons.command("list")
@removed_option
@_options
def list_(removed: bool, ns: str | None, db: str | None, as_json: bool) -> None:
    """List this project's lessons and your personal ones, the most repeated first."""
    with opened(db, ns, embeddings="off") as stores:
        found = stores.with_personal("command_lessons", {})
        _mark_forgotten(stores, found)
    items = [_dated(one) for one in found if one["removed"] == removed]
    if as_json:
        say_json({"items": items})
        return
    for name in sorted({item["ns"] for item in items}, key=lambda name: (is_everywhere(name), name)):
        group = [item for item in items if item["ns"] == name]
        say(f"{'In every project' if is_everywhere(name) else f'In {name}'} ({len(group)})\n")
        for item in group:
            say(_as_text(item, LATEST_QUOTATIONS) + "\n")
    if removed:
        say("`trinitas lessons restore ID` brings one back." if items else "No lesson was removed.")
    else:
        say(_NEXT if items else _NONE_YET)
        if any(item["by"] == "agent" for item in items):
            say(_ONLY_NOTED)


@lessons.command()
@click.argument("id")
@_options
def show(id: str, ns: str | None, db: str | None, as_json: bool) -> None:
    """Show a lesson with all its quotations."""
    with opened(db, ns, embeddings="off") as stores:
        item = _dated(_named(stores, id))
    report(as_json, item, _as_text(item))


@lessons.command()
@click.argument("id")
@click.argument("text", nargs=-1)
@click.option("--when", help=f"When it applies: {triggers.FORMS}.")
@click.option("--project", is_flag=True, help="It holds in the whole of this project.")
@click.option("--part", metavar="FOLDER", help="It holds in this folder, from the project's root.")
@click.option("--everywhere", is_flag=True, help="It holds in every project.")
@_options
def edit(
    id: str,
    text: tuple[str, ...],
    when: str | None,
    project: bool,
    part: str | None,
    everywhere: bool,
    **options: Any,
) -> None:
    """Reword a lesson as TEXT, or change when or where it applies.

    New words make it yours. So does --when, if your own agent has only noted it.
    """
    wording, places = argument_or_stdin(" ".join(text)).strip(), project + bool(part) + everywhere
    if places > 1 or not (wording or when or places):
        raise click.UsageError("Give TEXT, --when, or one of --project, --part and --everywhere.")
    with _changing(id, "Saved.", **options) as (stores, lesson):
        scope = stores.memory.scope
        if (project or part) and (scope.home is None or is_everywhere(scope.ns)):
            raise InvalidInput("Run this inside the project, or name that with --ns.")
        ns = GLOBAL if everywhere else scope.ns if places else None
        if ns and bool(stores.server_for(lesson)) != bool(stores.server_for({"ns": ns})):
            raise InvalidInput(_ANOTHER_STORE if everywhere else _NOT_THE_TEAMS.format(**lesson))
        folder = part and choices.folder_in_project(stores.memory.store, part)
        changes = {"content": wording, "when": when, "ns": ns, "part": folder}
        stores.use("command_edit_lesson", lesson | changes)


@lessons.command()
@click.argument("id")
@_options
def remove(id: str, **options: Any) -> None:
    """Stop telling a lesson, and do not learn it again. `trinitas forget` erases one."""
    done = "Removed. `trinitas lessons restore {id}` brings it back, and `trinitas forget {id}` erases it."
    with _changing(id, done, **options) as (stores, lesson):
        stores.use("command_mark_lesson", lesson | {"mark": "removed", "is_on": True})


@lessons.command()
@click.argument("id")
@_options
def restore(id: str, **options: Any) -> None:
    """Bring back a lesson that `trinitas lessons --removed` lists."""
    with _changing(id, "Restored.", **options) as (stores, lesson):
        stores.use("command_mark_lesson", lesson | {"mark": "removed", "is_on": False})


@lessons.command()
@click.argument("id")
@off_option
@_options
def share(id: str, off: bool, **options: Any) -> None:
    """Let your team have a lesson through git. Your quotations stay here."""
    shared = "Shared. `trinitas sync-export` now writes it to .trinitas/, without your quotations."
    done = "No longer marked as shared. What is already in .trinitas/ stays there." if off else shared
    with _changing(id, done, **options) as (stores, lesson):
        if not off and (server := stores.server_for(lesson)):
            raise InvalidInput(f"Your team has this lesson already, since it is on {server.url}.")
        if not off and _named(stores, lesson["id"]).get("forgotten_by_team"):
            raise InvalidInput(_FORGOTTEN.format(**lesson))
        stores.use("command_mark_lesson", lesson | {"mark": "shared", "is_on": not off})


@lessons.command()
@click.argument("id")
@off_option
@_options
def enforce(id: str, off: bool, **options: Any) -> None:
    """Make a lesson a check, which holds the agent up once at its command, its file or the finish."""
    done = "No longer enforced." if off else "Enforced. `trinitas lessons enforce {id} --off` undoes that."
    with _changing(id, done, **options) as (stores, lesson):
        stores.use("command_mark_lesson", lesson | {"mark": "enforced", "is_on": not off})


@lessons.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--file", type=click.Path(dir_okay=False, path_type=Path), help="Default: AGENTS.md or CLAUDE.md."
)
@click.option("--yes", "-y", is_flag=True, help="Write it without asking.")
@_options
def promote(
    ids: tuple[str, ...], file: Path | None, yes: bool, ns: str | None, db: str | None, as_json: bool
) -> None:
    """Show a diff that adds lessons to AGENTS.md or CLAUDE.md, and write it if you approve.

    With no ID, it takes this project's lessons that you have said in two or more sessions.
    """
    with opened(db, ns, embeddings="off") as stores:
        chosen = [_named(stores, id) for id in ids] or _repeated(stores)
        proposal = promotion.propose(stores.memory.store, chosen, file)
        if proposal.lessons:
            say(proposal.diff, err=as_json)
            if not (yes or (sys.stdin.isatty() and click.confirm(f"{_OUT_OF_REACH}\nWrite it?", err=True))):
                raise InvalidInput("Nothing was written. To approve this diff, add --yes.")
            _apply(stores, proposal)
            outcome = f"Wrote {proposal.file}. {_OUT_OF_REACH}"
        elif chosen:
            outcome = f"There is nothing to add to {proposal.file}."
        else:
            outcome = (
                "No lesson of this project was said in two sessions. Name those to promote by their ids."
            )
    added = [one["id"] for one in proposal.lessons]
    report(as_json, {"file": str(proposal.file), "promoted": added, "diff": proposal.diff}, outcome)


def _repeated(stores: Stores) -> list[Json]:
    """Return the user's own lessons of this project that they have said in several sessions."""
    found = stores.use("command_lessons")["items"]
    own = [one for one in found if not (one["by"] or one["removed"] or is_everywhere(one["ns"]))]
    return [one for one in own if one["sessions"] >= promotion.LEAST_SESSIONS]


def _apply(stores: Stores, proposal: promotion.Proposal) -> None:
    """Write the file and mark the lessons, unless either has changed since the diff."""
    for lesson in proposal.lessons:
        if (stores.find(lesson["id"]) or {}).get("version") != lesson["version"]:
            raise Conflict("A lesson has changed since the diff, so nothing was written. Run it again.")
    promotion.write(stores.memory.store, proposal)
    for lesson in proposal.lessons:
        stores.use("command_promoted", {"id": lesson["id"], "copied_to": proposal.name})


def _named(stores: Stores, start: str) -> Json:
    found = stores.with_personal("command_lessons", {"id": start})
    _mark_forgotten(stores, found)
    return choices.only(found, start)


def _mark_forgotten(stores: Stores, items: list[Json]) -> None:
    """Mark the lessons that the team has lost. Those on a server are not shared through git."""
    if here := [one for one in items if not (is_everywhere(one["ns"]) or stores.server_for(one))]:
        team_status.mark_forgotten(stores.memory.store, here)


@contextlib.contextmanager
def _changing(
    id: str, done: str, ns: str | None, db: str | None, as_json: bool
) -> Iterator[tuple[Stores, Json]]:
    """Yield the arguments that name a lesson. Then print it as it has become, and the sentence `done`."""
    with opened(db, ns, embeddings="off") as stores:
        before = _named(stores, id)
        yield stores, {"id": before["id"]}
        item = _dated(_named(stores, before["id"]))
    report(as_json, item, f"{_as_text(item, 0)}\n{done.format(id=item['id'])}")
    if before["promoted"]:
        say(f"Its line in {before['promoted']} stays as it is, until you change it there.", err=True)


def _dated(item: Json) -> Json:
    """Return a lesson as it is printed: its quotations have their days in this machine's time zone."""
    quotations = []
    for one in item["quotations"]:
        date = f"{times.local(datetime.fromisoformat(one['time'])):%Y-%m-%d}"
        quotations.append({"content": one["content"], "session_id": one["session_id"], "date": date})
    return item | {"quotations": quotations}


def _as_text(item: Json, most_quotations: int | None = None) -> str:
    """Lay a lesson out: its id and wording, a line of facts, and its quotations."""
    sessions, by = item["sessions"], item["by"]
    whose = {"agent": "only noted by an agent"}
    facts = [
        item["when"],
        "in every project" if is_everywhere(item["ns"]) else item["part"] and f"in {item['part']}/",
        sessions and f"said in {counted(sessions, 'session')}",
        by and whose.get(by, f"from: {by}"),
        *(mark for mark in ("enforced", "shared", "removed") if item[mark]),
        item.get("forgotten_by_team") and "forgotten in .trinitas/, so your team no longer has it",
        item.get("in_conflict") and "in conflict: see `trinitas sync conflicts`",
        item["promoted"] and f"promoted to {item['promoted']}",
    ]
    lines = [item["content"], " · ".join(filter(None, facts))]
    for one in item["quotations"][:most_quotations]:
        lines.append(
            f"{one['date']}  “{shapes.one_line(one['content'], 150) if most_quotations else one['content']}”"
        )
    width = max(shutil.get_terminal_size().columns - 15, 30) if sys.stdout.isatty() else sys.maxsize
    wrapped = [part for line in lines for part in textwrap.wrap(" ".join(line.split("\n")), width)]
    return f"{item['id']:12}  " + f"\n{'':14}".join(wrapped)
