"""`trinitas cleanup`."""

import sys

import click
import msgspec

from trinitas.cli.common import counted, json_option, name_some, report, say, say_json
from trinitas.cli.own_store import db_option
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.memory.forgetting import erasing
from trinitas.memory.retention import Due


class _Days(click.FloatRange):
    name = "number of days"


@click.command()
@click.option(
    "--days",
    type=_Days(0, min_open=True),
    metavar="N",
    help="How many days of turns to keep. Default: TRINITAS_TURN_RETENTION_DAYS.",
)
@click.option("--ns", metavar="NAME", help="Only this namespace. Default: all.")
@click.option("--yes", "-y", is_flag=True, help="Remove it without asking.")
@db_option
@json_option
def cleanup(days: float | None, ns: str | None, yes: bool, db: str | None, as_json: bool) -> None:
    """Show the old turns and commands that can go, and the expired memories. Remove them if you agree.

    Lessons and their quotations, notes, digests, fixes, edits, commits and plans stay, and so does whatever
    you have pinned, edited or linked.
    """
    with Memory(db, use="brief", embeddings="off", turn_retention_days=days) as memory:
        if ns and ns not in ("*", memory.ns) and ns not in memory.namespaces():
            raise InvalidInput(f"There is no namespace {ns!r}. `trinitas ns list` shows them.")
        if not (yes or _is_agreed(erasing.preview_cleanup(memory.store, ns), memory, as_json)):
            return
        before = memory.stats().file_bytes or 0
        outcome = memory.cleanup(ns)
        freed = max(before - (memory.stats().file_bytes or 0), 0)
    sentence = f"Removed {outcome.removed:,}. The database is {freed / 10**6:,.1f} MB smaller."
    if not outcome.removed:
        sentence = _why_nothing(memory)
    report(as_json, {"removed": outcome.removed, "freed_bytes": freed}, sentence)
    if outcome.removed and outcome.obstacle:
        say(outcome.obstacle, err=True)


def _is_agreed(due: Due, memory: Memory, as_json: bool) -> bool:
    """Show what would go, and ask if there is somebody to ask."""
    if as_json:
        say_json(msgspec.to_builtins(due))
        return False
    if not due.types:
        say(_why_nothing(memory))
        return False
    of_sessions = f"{counted(due.sessions, 'session')} in " if due.sessions else ""
    say(f"This would go, from {of_sessions}{name_some(list(due.namespaces))}:")
    for type, count in due.types.items():
        say(f"{count:>10,}  {type}")
    say("Lessons and their quotations, digests, fixes, edits, commits and plans stay.")
    if due.unread_messages:
        unread = counted(due.unread_messages, "message")
        say(f"Not yet read for lessons: {unread} of yours. `trinitas learn --agent NAME` reads them.")
    if not sys.stdin.isatty():
        say("Nothing was removed. To remove it, add --yes.")
        return False
    return click.confirm("Remove it?", err=True)


def _why_nothing(memory: Memory) -> str:
    if memory.settings.turn_retention_days:
        return "Nothing has expired."
    return "Turns are kept for ever. To see what could go, add --days 90."
