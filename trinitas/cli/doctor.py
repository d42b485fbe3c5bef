"""`trinitas doctor`: check the installation and print the results."""

import textwrap

import click

from trinitas.cli.common import db_option, json_option, say, say_json
from trinitas.errors import InvalidInput
from trinitas.install.checks import Check
from trinitas.install.doctor import run_checks
from trinitas.results import shapes
from trinitas.settings import Settings


@click.command()
@db_option
@json_option
def doctor(db: str | None, as_json: bool) -> None:
    """Check the database, the model, the hosts and a real server, and say how to fix what is wrong."""
    checks = []
    for check in run_checks(Settings.load(db=db)):
        checks.append(check)
        if not as_json:
            _print_check(check)
    faults = [check for check in checks if check.state == "fault"]
    if as_json:
        say_json({"ok": not faults, "checks": [shapes.without_empty(check._asdict()) for check in checks]})
    if faults:
        raise InvalidInput(f"Found faults in: {', '.join(check.name for check in faults)}.")


def _print_check(check: Check) -> None:
    say(f"{check.state:<8}{check.name:<15}{check.finding}")
    if check.fix:
        label = "" if check.state == "note" else "Fix: "
        say(textwrap.indent(label + check.fix, " " * 23))
