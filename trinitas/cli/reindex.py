"""`trinitas reindex`."""

import click

from trinitas.cli.common import ProgressBars, say
from trinitas.cli.own_store import db_option
from trinitas.memory import Memory

DOWNLOAD_TIMEOUT_SECONDS = 3600


@click.command()
@click.option(
    "--all", "all_vectors", is_flag=True, help="Embed every memory anew, not only those without a vector."
)
@db_option
def reindex(all_vectors: bool, db: str | None) -> None:
    """Rebuild the keyword index, embed what is pending, drop the vectors of other models, and free space.

    Servers may stay running. If it is interrupted, run it again without --all to carry on.
    """
    with Memory(db, download_patience=DOWNLOAD_TIMEOUT_SECONDS) as memory, ProgressBars("memories") as bars:
        memory.reindex(all_vectors=all_vectors, progress=bars.update)
    say(f"The indexes are up to date. Embeddings: {memory.embedder_state()}.")
