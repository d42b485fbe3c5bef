"""`trinitas show`, `edit`, `pin` and `unpin`."""

import sys

import click

from trinitas.cli.common import argument_or_stdin, json_option, report, say, say_json
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.cli.tool_calls import show_all
from trinitas.errors import InvalidInput
from trinitas.results import shapes


@click.command()
@click.argument("id")
@db_option
@json_option
def show(id: str, db: str | None, as_json: bool) -> None:
    """Show one memory whole, with its files and links."""
    with opened(db, embeddings="off") as stores:
        shown = stores.use("command_show", {"id": id, "checks_code": True})
    item, links = shown["item"], shown["links"]
    if as_json:
        say_json(item | {"links": links})
        return
    show_all({"items": [item]}, "items", as_json=False)
    for name in ("ns", "session_id", "refs", "pinned", "archived", "superseded_by", "origin"):
        if item.get(name):
            say(f"{name}: {', '.join(item[name]) if name == 'refs' else item[name]}")
    for link in links:
        arrow = "->" if link["direction"] == "out" else "<-"
        say(f"{arrow} {link['relation']} {link['id']}  {shapes.one_line(link['title'], 60)}")


@click.command()
@click.argument("id")
@click.argument("text", nargs=-1)
@click.option("--title", help="A new heading.")
@click.option("--type", help="A new type.")
@click.option("--tag", "tags", multiple=True, help="Its tags from now on. May be repeated.")
@db_option
@json_option
def edit(
    id: str, text: tuple[str, ...], tags: tuple[str, ...], db: str | None, as_json: bool, **fields: str | None
) -> None:
    """Change a memory, and keep its former version. With no TEXT and no option, open it in your editor."""
    changes = shapes.without_empty(
        fields | {"content": argument_or_stdin(" ".join(text)), "tags": ",".join(tags)}
    )
    with opened(db, embeddings="off") as stores:
        changes = changes or _changes_from_editor(stores, id)
        if changes:
            stores.use("memory_update", changes | {"id": id})
    report(as_json, {"changed": bool(changes)}, "Saved." if changes else "Nothing changed.")


def _changes_from_editor(stores: Stores, id: str) -> dict[str, str]:
    def present_text() -> str:
        return str(stores.use("command_show", {"id": id})["item"]["content"])

    if not sys.stdin.isatty():
        raise InvalidInput('Give the new text, or "-" to read it from standard input.')
    before = present_text()
    text = (click.edit(before, extension=".md") or before).strip()
    if text == before.strip():
        return {}
    if present_text() != before:
        say("Someone changed it while you edited. Their version stays in its history.", err=True)
    return {"content": text}


@click.command()
@click.argument("id")
@db_option
@json_option
def pin(id: str, db: str | None, as_json: bool) -> None:
    """Put a memory in every briefing."""
    with opened(db, embeddings="off") as stores:
        report(as_json, stores.use("memory_pin", {"id": id}), "Pinned.")


@click.command()
@click.argument("id")
@db_option
@json_option
def unpin(id: str, db: str | None, as_json: bool) -> None:
    """Undo pin."""
    with opened(db, embeddings="off") as stores:
        report(as_json, stores.use("memory_unpin", {"id": id}), "Unpinned.")
