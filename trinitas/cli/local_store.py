"""The `--db` option of the commands that a teammate might expect to reach the team's server."""

import click

from trinitas.cli.common import DB_HELP, say
from trinitas.remote import credentials
from trinitas.settings import Settings


def _warn_if_agents_use_a_server(
    context: click.Context, option: click.Parameter, db: str | None
) -> str | None:
    settings = Settings.load(db=db)
    if db is None and credentials.tokens_file(settings).exists():
        from trinitas.install import host_checks

        url = host_checks.teams_server(settings)
        if url:
            say(f"This uses the store on this machine. Your agents use {url} instead.", err=True)
    return db


db_option = click.option("--db", metavar="FILE|URL", help=DB_HELP, callback=_warn_if_agents_use_a_server)
