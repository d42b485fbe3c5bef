"""`trinitas lessons` and its subcommands."""

import contextlib
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from trinitas import times
from trinitas.cli import local_store
from trinitas.cli.common import (
    argument_or_stdin,
    counted,
    db_option,
    json_option,
    ns_option,
    report,
    say,
    say_json,
)
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.memory.lessons import choices, evidence, listing, promotion, triggers
from trinitas.memory.lessons.listing import Lesson
from trinitas.memory.scope import GLOBAL, is_everywhere
from trinitas.memory.scoped_store import ScopedStore
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json
from trinitas.store.filters import Filter
from trinitas.sync.team import checkout

LATEST_QUOTATIONS = 2
_NONE_YET = """\
No lessons yet. They are learnt from what you tell your agent as you work.
To learn them from your past sessions now, run `trinitas learn --agent claude` (or codex, gemini)."""
_NEXT = "`trinitas lessons show ID` has all the evidence. `trinitas lessons --help` says what you can change."
_ONLY_NOTED = """\
A rule that is only noted, as are all from earlier versions, is not told as your wish.
To make it yours, run `trinitas lessons edit ID --when WHEN`, with `always` or another moment."""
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
    with _open(db, ns) as store:
        with store.read() as tx:
            found = listing.find(tx, Filter(namespaces=store.scope.to_search(None), archived=removed))
        items = [_described(store, one) for one in found]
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
    with _open(db, ns) as store:
        item = _described(store, choices.named(store, id))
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
    """Reword a lesson as TEXT, or change when or where it applies. That makes it yours."""
    wording, places = argument_or_stdin(" ".join(text)).strip(), project + bool(part) + everywhere
    if places > 1 or not (wording or when or places):
        raise click.UsageError("Give TEXT, --when, or one of --project, --part and --everywhere.")
    with _changing(id, "Saved.", **options) as (store, lesson):
        if (project or part) and (store.scope.home is None or is_everywhere(store.scope.ns)):
            raise InvalidInput("Run this inside the project, or name that with --ns.")
        ns = GLOBAL if everywhere else store.scope.ns if places else None
        choices.edit(store, lesson, wording or None, when, ns, part)


@lessons.command()
@click.argument("id")
@_options
def remove(id: str, **options: Any) -> None:
    """Stop telling a lesson, and do not learn it again. `trinitas forget` erases one."""
    done = "Removed. `trinitas lessons restore {id}` brings it back, and `trinitas forget {id}` erases it."
    with _changing(id, done, **options) as (store, lesson):
        choices.set_removed(store, lesson, True)


@lessons.command()
@click.argument("id")
@_options
def restore(id: str, **options: Any) -> None:
    """Bring back a lesson that `trinitas lessons --removed` lists."""
    with _changing(id, "Restored.", **options) as (store, lesson):
        choices.set_removed(store, lesson, False)


@lessons.command()
@click.argument("id")
@off_option
@_options
def share(id: str, off: bool, **options: Any) -> None:
    """Let your team have a lesson through git. Your quotations stay here."""
    shared = "Shared. `trinitas sync-export` now writes it to .trinitas/, without your quotations."
    done = "No longer marked as shared. What is already in .trinitas/ stays there." if off else shared
    with _changing(id, done, **options) as (store, lesson):
        choices.set_shared(store, lesson, not off)


@lessons.command()
@click.argument("id")
@off_option
@_options
def enforce(id: str, off: bool, **options: Any) -> None:
    """Make a lesson a check, which holds the agent up once at its command, its file or the finish."""
    done = "No longer enforced." if off else "Enforced. `trinitas lessons enforce {id} --off` undoes that."
    with _changing(id, done, **options) as (store, lesson):
        choices.set_enforced(store, lesson, not off)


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
    with _open(db, ns) as store:
        chosen = [choices.named(store, id) for id in ids] or promotion.repeated(store)
        for lesson in chosen:
            choices.check_in_force(lesson)
        proposal = promotion.propose(store, chosen, file)
        if proposal.lessons:
            say(proposal.diff, err=as_json)
            if not (yes or (sys.stdin.isatty() and click.confirm(f"{_OUT_OF_REACH}\nWrite it?", err=True))):
                raise InvalidInput("Nothing was written. To approve this diff, add --yes.")
            promotion.apply(store, proposal)
            outcome = f"Wrote {proposal.file}. {_OUT_OF_REACH}"
        elif chosen:
            outcome = f"There is nothing to add to {proposal.file}."
        else:
            outcome = (
                "No lesson of this project was said in two sessions. Name those to promote by their ids."
            )
    added = [one.record.id for one in proposal.lessons]
    report(as_json, {"file": str(proposal.file), "promoted": added, "diff": proposal.diff}, outcome)


@contextlib.contextmanager
def _open(db: str | None, ns: str | None) -> Iterator[ScopedStore]:
    local_store.refuse_team_lessons(db, ns)
    with Memory(db, ns=ns, embeddings="off") as memory:
        checkout.follow(memory)
        yield memory.store


@contextlib.contextmanager
def _changing(
    id: str, done: str, ns: str | None, db: str | None, as_json: bool
) -> Iterator[tuple[ScopedStore, Lesson]]:
    """Yield a lesson to be changed. Then print it as it has become, and the sentence `done`."""
    with _open(db, ns) as store:
        before = choices.named(store, id)
        yield store, before
        item = _described(store, choices.named(store, before.record.id))
    report(as_json, item, f"{_as_text(item, 0)}\n{done.format(id=item['id'])}")
    if before.promoted_to:
        say(f"Its line in {before.promoted_to} stays as it is, until you change it there.", err=True)


def _described(store: ScopedStore, lesson: Lesson) -> Json:
    """Return a lesson as JSON, with its quotations, the latest first."""
    record = lesson.record
    with store.read() as tx:
        quotations = evidence.of_lesson(tx, record)[::-1]
    return {
        "id": record.id,
        "ns": record.ns,
        "content": record.content,
        "when": str(lesson.trigger),
        "part": lesson.part,
        "sessions": lesson.sessions,
        "by": None if lesson.is_asked_for_by(store.scope) else bylines.of(record),
        "enforced": bool(record.details.get(listing.ENFORCED)),
        "shared": bool(record.details.get(listing.SHARED)),
        "promoted": lesson.promoted_to,
        "removed": record.archived,
        "quotations": [
            {
                "content": one.content,
                "date": f"{times.local(one.created_at):%Y-%m-%d}",
                "session_id": one.session_id,
            }
            for one in quotations
        ],
    }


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
