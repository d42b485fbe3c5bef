"""Ask before a command sends the user's past to a team's server, where teammates can read it."""

import sys

import click

from trinitas.cli.common import counted, say
from trinitas.errors import InvalidInput
from trinitas.events.report import Report
from trinitas.learning.outbox import Outbox

yes_option = click.option("--yes", "-y", is_flag=True, help="Send to a team's server without asking.")


def send(outbox: Outbox, *, yes: bool) -> Report:
    """Say how much is for whom, and send it if the user agrees. Raise if they do not."""
    outbox.close()
    if outbox.kept_here:
        say(f"Kept from the team, as personal or not the project's: {outbox.kept_here:,}.", err=True)
    for parcel in outbox.parcels:
        sessions = len({event.session_id for event in parcel.events})
        kinds = ", ".join(f"{type} {count:,}" for type, count in parcel.types.most_common())
        of_sessions = f", with {counted(sessions, 'session')}" if sessions else ""
        say(
            f"For the team's server, {parcel.url}: {counted(parcel.types.total(), 'item')} ({kinds})"
            f"{of_sessions}. Everybody who may use {parcel.ns} there will be able to read them.",
            err=True,
        )
    if outbox.parcels and not (yes or outbox.dry_run):
        if not sys.stdin.isatty():
            raise InvalidInput("Nothing was sent. To send it, add --yes.")
        click.confirm("Send them?", abort=True, err=True)
    outbox.send()
    return outbox.report
