"""`trinitas report`."""

import click
import msgspec

from trinitas import times
from trinitas.cli import quiet
from trinitas.cli.common import counted, json_option, ns_option, say, say_json
from trinitas.cli.stores import db_option, opened
from trinitas.hooks import state
from trinitas.orchestrator import pipeline
from trinitas.results import shapes
from trinitas.sessions import payoff
from trinitas.sessions.payoff import Payoff, Told

MOST_LISTED = 5


@click.command()
@ns_option
@db_option
@json_option
def report(ns: str | None, db: str | None, as_json: bool) -> None:
    """Say whether lessons pay here: how many were learnt, told and said again, and at what cost."""
    with opened(db, ns, embeddings="off") as stores:
        memory, lessons = stores.memory, stores.with_personal("command_lessons", {})
        found = payoff.of(lessons, stores.use("command_learning"), payoff.logged(memory.store, memory.ns))
        unused = quiet.quiet_memories(stores)
        has_stopped = pipeline.has_stopped(memory)
    if as_json:
        say_json(msgspec.structs.asdict(found) | {"background_stopped": has_stopped, "quiet": unused})
        return
    say(f"{found.ns} has {counted(found.lessons, 'lesson')}, {found.learnt:,} learnt from your words.")
    calls = counted(found.learning_calls, "call")
    say(f"Learning has taken {calls} and about {counted(found.learning_tokens, 'token')}, over all time.\n")
    _print_tellings(found)
    if unused:
        say(
            f"\nNo longer told, since no session used them: {len(unused):,}. `trinitas quiet` lists them all,"
        )
        say("and `trinitas unquiet ID` brings one back.")
        say("\n".join(f"  {quiet.line_of(item)}" for item in unused[:MOST_LISTED]))
    if found.unread_messages:
        unread = counted(found.unread_messages, "message")
        say(f"\nA repeat counts once it is read. `trinitas learn --agent claude` reads the last {unread}.")
    if has_stopped:
        say("Learning in the background kept failing, and has stopped. `trinitas learn --agent` shows why.")


def _print_tellings(found: Payoff) -> None:
    kept = f"Their logs are kept for {state.KEEP_SECONDS // 86_400} days."
    if found.since is None:
        say(f"This machine's hooks have logged nothing here. {kept}")
        return
    sessions = counted(found.sessions, "session")
    say(f"Since {times.local(found.since):%Y-%m-%d}, this machine's hooks spoke in {sessions}. {kept}")
    say(f"  Lessons told:             {found.tellings:,}, each counted once in a session")
    say(f"  Said again all the same:  {found.said_again:,}")
    mean = round(found.telling_tokens / found.sessions)
    say(f"  Tokens to tell them:      about {found.telling_tokens:,}, or {mean:,} a session")
    _print_some("Told most", found.told)
    repeated = sorted((one for one in found.told if one.said_again), key=lambda one: -one.said_again)
    _print_some("Said again most. `trinitas lessons enforce ID` makes one a check", repeated)


def _print_some(heading: str, lessons: list[Told]) -> None:
    if lessons:
        say(f"\n{heading}:")
    for one in lessons[:MOST_LISTED]:
        counts = f"told {one.sessions:,}, said again {one.said_again:,}"
        say(f"  {one.id}  {counts}  {shapes.one_line(one.content, 100)}")
