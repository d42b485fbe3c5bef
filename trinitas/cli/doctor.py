"""`trinitas doctor`."""

import click

from trinitas.cli.common import db_option, json_option, say, say_json
from trinitas.errors import InvalidInput
from trinitas.hosts.install.doctor import examine
from trinitas.results import shapes
from trinitas.settings import Settings


@click.command()
@db_option
@json_option
def doctor(db: str | None, as_json: bool) -> None:
    """Check the database, the model, the hosts and a real server, and say how to fix what is wrong."""
    found = []
    for check in examine(Settings.load(db=db)):
        found.append(check)
        if not as_json:
            say(
                f"{check.state:<8}{check.name:<15}{check.finding}"
                + (f"\n{'':<23}Fix: {check.fix}" if check.fix else "")
            )
    faults = [check for check in found if check.state == "fault"]
    if as_json:
        say_json({"ok": not faults, "checks": [shapes.without_empty(check._asdict()) for check in found]})
    if faults:
        raise InvalidInput(f"Found faults in: {', '.join(check.name for check in faults)}.")
