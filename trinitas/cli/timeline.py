"""`trinitas timeline`, `sessions` and `injected`."""

from datetime import datetime

import click
import msgspec

from trinitas import times
from trinitas.cli.common import json_option, ns_option, say, say_json
from trinitas.cli.stores import db_option, opened
from trinitas.cli.tool_calls import show_all
from trinitas.hooks import state
from trinitas.results import shapes
from trinitas.sessions import injection_log


@click.command()
@click.option("--since", metavar="DATE", help="From this time on.")
@click.option("--until", metavar="DATE", help="Up to this time.")
@click.option("--branch", help="Only what happened on this branch. A part of its name will do.")
@click.option("--file", metavar="PATH", help="Only what concerns this file.")
@click.option("--session", "session_id", metavar="ID", help="Every step of this session.")
@click.option("--around", metavar="ID", help="What came just before and after this memory.")
@click.option("--limit", "-n", type=click.IntRange(1, 200), default=20, help="The most events to show.")
@ns_option
@db_option
@json_option
def timeline(db: str | None, as_json: bool, **arguments: object) -> None:
    """Show sessions, commits and notes in order of time."""
    with opened(db, embeddings="off") as stores:
        result = stores.use("timeline", arguments)
    if as_json:
        say_json(result)
        return
    for item in result["items"]:
        labels = [item["time"], item["id"], item["type"], item.get("status"), item.get("branch")]
        if "ended" in item:
            labels.append(f"until {item['ended']}")
        if "by" in item:
            labels.append(f"by {item['by']}")
        if "session_id" in item:
            labels.append(f"(--session {item['session_id']})")
        lines = [f"    {line}" for line in item["content"].splitlines()]
        say("\n".join(["  ".join(filter(None, labels)), *lines]))
    if "hint" in result:
        say(result["hint"].replace("set until to", "add --until"), err=True)
    if "note" in result:
        say(result["note"], err=True)


@click.command()
@click.option("--limit", "-n", type=click.IntRange(1), default=10, help="The most sessions to show.")
@ns_option
@db_option
@json_option
def sessions(limit: int, ns: str | None, db: str | None, as_json: bool) -> None:
    """Show the digests of the latest sessions, each under its session's id."""
    with opened(db, embeddings="off") as stores:
        items = stores.use("command_sessions", {"limit": limit, "ns": ns})["items"]
    if not as_json:
        items = [item | {"id": item.get("session_id", item["id"])} for item in items]
    show_all({"items": items}, "items", as_json)
    if not (items or as_json):
        say("`trinitas learn` reads this project's past sessions.", err=True)


@click.command()
@click.argument("session", required=False)
@db_option
@json_option
def injected(session: str | None, db: str | None, as_json: bool) -> None:
    """Show what hooks told the agent in a session, and why. Default: this project's latest session."""
    with opened(db, embeddings="off") as stores:
        settings, project = stores.memory.settings, stores.memory.scope.project
        entries = injection_log.of_session(
            settings, session, settings.ns or (project.name if project else None)
        )
        found = {id: stores.find(id) for id in {id for entry in entries for id, _ in entry.reasons}}
    texts = {id: item and shapes.one_line(item["content"], 100) for id, item in found.items()}
    if as_json:
        listed = [
            msgspec.structs.asdict(entry)
            | {"reasons": [{"id": id, "why": why, "content": texts[id]} for id, why in entry.reasons]}
            for entry in entries
        ]
        say_json({"items": listed})
        return
    if not entries:
        where = "that session" if session else "this project"
        days = state.KEEP_SECONDS // 86_400
        say(f"Hooks have injected nothing in {where} in the last {days} days.", err=True)
        return
    say(f"Session {entries[0].session_id}: about {sum(entry.tokens for entry in entries):,} tokens in all.")
    for entry in entries:
        time = times.local(datetime.fromisoformat(entry.time))
        agent = f", to the subagent {entry.agent_id}" if entry.agent_id else ""
        say(f"\n{time:%Y-%m-%d %H:%M}  {entry.event}{agent}  ({entry.tokens} tokens)")
        for notice in entry.notices:
            say(f"    {notice}")
        for id, why in entry.reasons:
            say(f"    {id}  ({why})  {texts[id] or '[not in this store]'}")
