"""`trinitas remember`, `search`, `recall` and `call`."""

import re

import click

from protocol.codec import decode
from trinitas.cli.common import argument_or_stdin, json_option, ns_option, say, say_json
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.cli.tool_calls import show_all
from trinitas.memory import Memory
from trinitas.records import Mode
from trinitas.results import shapes

as_of_option = click.option("--as-of", metavar="TIME", help="Show what held at this date or time.")


@click.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--type", "kind", default="note", help="note, decision, learning, error or any word.")
@click.option("--title", help="A heading for it.")
@click.option("--tag", "tags", multiple=True, help="A tag. Repeat it, or separate with commas.")
@click.option(
    "--ref", "refs", metavar="PATH", multiple=True, help="A file that it is about. May be repeated."
)
@click.option("--supersedes", metavar="ID", help="The memory that this one makes wrong.")
@ns_option
@db_option
@json_option
def remember(
    text: tuple[str, ...],
    kind: str,
    title: str | None,
    supersedes: str | None,
    refs: tuple[str, ...],
    tags: tuple[str, ...],
    ns: str | None,
    db: str | None,
    as_json: bool,
) -> None:
    """Store TEXT as a memory and print its id. "-" reads standard input."""
    arguments = {
        "content": argument_or_stdin(" ".join(text)),
        "type": kind,
        "title": title,
        "supersedes": supersedes,
        "refs": list(refs),
        "tags": ",".join(tags),
    }
    with opened(db, ns) as stores:
        saved = stores.use("capture", arguments)
    if as_json:
        say_json(saved)
    else:
        say(saved["id"])
        if "warning" in saved:
            say(saved["warning"], err=True)
        elif saved["redacted"]:
            say("A secret in it was masked.", err=True)
        if "part" in saved:
            say(re.sub(r'refs \["(.*)"\]', r"--ref \1", saved["part"]), err=True)
        if "hint" in saved:
            for other in saved.get("conflicts") or saved["similar"]:
                say(f"Similar: {other['id']}  {shapes.one_line(other['content'], 100)}", err=True)
            say(f"If one is now wrong, run: trinitas tidy replace ID --by {saved['id']}", err=True)


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--mode", type=click.Choice(["hybrid", "keyword", "vector"]), default="hybrid", help="How to match."
)
@click.option("--limit", "-n", type=click.IntRange(1, 100), default=10, help="The most hits to show.")
@click.option("--type", "kind", help="Only memories of this type.")
@click.option("--tag", "tags", multiple=True, help="Only memories with this tag.")
@click.option("--file", metavar="PATH", help="Only memories about this file.")
@click.option("--branch", help="Only memories from this branch. A part of its name will do.")
@click.option("--speaker", metavar="WHO", help="Only what user, assistant or a named speaker said.")
@as_of_option
@ns_option
@db_option
@json_option
def search(
    query: tuple[str, ...],
    mode: Mode,
    limit: int,
    kind: str | None,
    file: str | None,
    branch: str | None,
    speaker: str | None,
    as_of: str | None,
    tags: tuple[str, ...],
    ns: str | None,
    db: str | None,
    as_json: bool,
) -> None:
    """Find the memories that bear on QUERY. --ns "*" searches every namespace."""
    filters = shapes.without_empty(
        {
            "type": kind,
            "tags": ",".join(tags),
            "file": file,
            "branch": branch,
            "speaker": speaker,
            "as_of": as_of,
        }
    )
    arguments = {"query": " ".join(query), "mode": mode, "limit": limit, "ns": ns, "filters": filters}
    with opened(db) as stores:
        found = stores.use("search", arguments)
    show_all(found, "results", as_json)


@click.command()
@click.argument("query", nargs=-1)
@click.option("--limit", "-n", type=click.IntRange(1), default=10, help="The most memories to show.")
@click.option("--max-tokens", type=int, help="The budget. Default: 4000.")
@as_of_option
@ns_option
@db_option
@json_option
def recall(query: tuple[str, ...], db: str | None, as_json: bool, **options: object) -> None:
    """Show whole memories on QUERY. With none, show the briefing that a new agent gets."""
    with opened(db) as stores:
        show_all(stores.use("recall", options | {"query": " ".join(query)}), "results", as_json)


@click.command()
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@ns_option
@db_option
@click.option("--json", is_flag=True, expose_value=False, help="The result is JSON in any case.")
def call(tool: str, arguments: str, ns: str | None, db: str | None) -> None:
    """Call any MCP tool and print its result. "-" reads the arguments from standard input."""
    given = decode(argument_or_stdin(arguments).encode(errors="replace"))
    with Memory(db, ns=ns) as memory:
        as_for_any_client = memory.scoped(author="agent")
        say_json(Stores(as_for_any_client, ns, is_routed=db is None).use(tool, given))
