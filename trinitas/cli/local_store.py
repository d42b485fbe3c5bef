"""For the commands that a teammate might expect to reach the team's server: a warning, or a refusal."""

import click

from trinitas.cli.common import DB_HELP, say
from trinitas.errors import InvalidInput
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


def refuse_team_lessons(db: str | None, ns: str | None) -> None:
    """Raise `InvalidInput` if the project's lessons are on a team's server, and not in this store."""
    membership = None if db else memberships.of_project(Settings.load(ns=ns), project.current())
    if membership:
        raise InvalidInput(
            f"This project's lessons are on {membership.url}, and this command works only on this machine's "
            "store. Your agent can list and change them there, and its `learn` prompt learns them. "
            "For your personal lessons, run `trinitas lessons --ns global`."
        )
