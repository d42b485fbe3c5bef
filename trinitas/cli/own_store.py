"""`--db` for the commands that are about the store on this machine, whichever one the agents use."""

import click

from trinitas.cli.common import DB_HELP, check_db, say
from trinitas.git import project
from trinitas.remote import memberships
from trinitas.settings import Settings


def say_so(context: click.Context, option: click.Parameter, db: str | None) -> str | None:
    """In a project that has joined a team's server, say that the command is not about that."""
    settings = Settings.load(db=db)
    may_have_joined = db is None and memberships.file(settings).exists() and __name__ not in context.meta
    if may_have_joined and (membership := memberships.of_project(settings, project.current())):
        context.meta[__name__] = True  # a group and its subcommand may both have the option
        say(
            f"This is about the store on this machine. For {membership.url}, run it on that server.", err=True
        )
    return check_db(context, option, db)


db_option = click.option("--db", metavar="FILE|URL", help=DB_HELP, callback=say_so)
