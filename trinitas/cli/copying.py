"""`trinitas copy`."""

import click

from trinitas.backups.store_copy import copy_store
from trinitas.cli.common import ProgressBars, json_option, report
from trinitas.settings import Settings


@click.command()
@click.argument("target")
@click.option("--from", "source", metavar="FILE|URL", help="The store to copy. Default: your own.")
@json_option
def copy(target: str, source: str | None, as_json: bool) -> None:
    """Copy a whole store to TARGET, a new SQLite file or a postgresql:// URL, and check the copy.

    What is written after the command has started is not copied, so stop the servers before a move. If it is
    interrupted, run it again to carry on.
    """
    original, new = Settings.load(db=source), Settings.load(db=target)
    with ProgressBars("rows", delay_seconds=1) as bars:
        count = copy_store(original, new, bars.update)
    sentence = f"Copied and checked {count:,} memories from {original.db_name} to {new.db_name}."
    report(as_json, {"memories": count, "from": original.db_name, "to": new.db_name}, sentence)
