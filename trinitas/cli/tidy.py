"""`trinitas tidy`."""

import textwrap

import click

from trinitas.cli.common import argument_or_stdin, json_option, ns_option, report, say, say_json
from trinitas.cli.stores import db_option, opened
from trinitas.results.budget import Json

_DONE = {"confirm": "Confirmed.", "replace": "Replaced.", "archive": "Archived."}
_HOW_TO_SETTLE = """
Settle each with one of:
  trinitas tidy confirm ID           it still holds
  trinitas tidy replace ID TEXT      or: replace ID --by LATER_ID
  trinitas tidy archive ID"""


@click.command()
@click.argument("action", type=click.Choice(["list", *_DONE]), default="list")
@click.argument("id", required=False)
@click.argument("text", nargs=-1)
@click.option("--by", metavar="ID", help="With replace: the memory that takes its place.")
@ns_option
@db_option
@json_option
def tidy(
    action: str,
    id: str | None,
    text: tuple[str, ...],
    by: str | None,
    ns: str | None,
    db: str | None,
    as_json: bool,
) -> None:
    """List stale, conflicting and duplicate notes. Then confirm, replace or archive one."""
    with opened(db, ns, embeddings="off") as stores:
        if action == "list":
            _show(stores.use("command_concerns"), as_json)
            return
        content = argument_or_stdin(" ".join(text)) or None
        done = stores.use("tidy", {"action": action, "id": id, "content": content, "by": by})
    report(as_json, done, _DONE[action])


def _show(result: Json, as_json: bool) -> None:
    if as_json:
        say_json(result)
        return
    for item in result["items"]:
        say(f"{item['kind']}: {item['stale']}" if "stale" in item else f"{item['kind']}:")
        for note in filter(None, [item, item.get("later")]):
            say(f"  {note['id']}  {note['date']}\n{textwrap.indent(note['content'].strip(), '      ')}")
        for text in item.get("other_edits", ()):
            say(f"  another edit of it\n{textwrap.indent(text, '      ')}")
    if "hint" in result:
        say(result["hint"], err=True)
    say(_HOW_TO_SETTLE if result["items"] else "Nothing needs a look.", err=True)
