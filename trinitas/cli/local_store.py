"""The `--db` option of the commands that a teammate might expect to reach the team's server."""

import click

from trinitas.cli.common import DB_HELP, say
from trinitas.git import project
from trinitas.remote import memberships
from trinitas.settings import Settings


def _warn_if_agents_use_a_server(
    context: click.Context, option: click.Parameter, db: str | None
) -> str | None:
    settings = Settings.load(db=db)
    if db is None and memberships.file(settings).exists():
        membership = memberships.of_project(settings, project.current())
        if membership:
            say(f"This uses the store on this machine. Your agents use {membership.url} instead.", err=True)
    return db


db_option = click.option("--db", metavar="FILE|URL", help=DB_HELP, callback=_warn_if_agents_use_a_server)
