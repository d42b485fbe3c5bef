"""`trinitas audit`."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import click

from trinitas import times
from trinitas.access import audit as audit_log
from trinitas.access import stored_audit
from trinitas.cli.common import say_json
from trinitas.cli.own_store import db_option
from trinitas.memory import Memory


@click.command()
@click.option("--since", metavar="TIME", help="Leave out the calls before this date or time.")
@click.option("--caller", metavar="NAME", help="Show only the calls of this person, subject or token.")
@db_option
def audit(since: str | None, caller: str | None, db: str | None) -> None:
    """Print the audit log as JSON: this machine's files, and then what replicas keep in the database."""
    start = times.parse(since, "--since")
    start_ms = times.to_ms(start) if start else 0
    with Memory(db, embeddings="off", use="brief") as memory:
        for entry in _entries(memory, start_ms):
            names = [entry["caller"].get(field) for field in ("person", "subject", "token")]
            if caller is None or caller in names:
                say_json(entry)


def _entries(memory: Memory, start_ms: int) -> Iterator[dict[str, Any]]:
    for file in reversed(audit_log.files(memory.settings).values()):
        lines = file.read_bytes().splitlines() if file.is_file() else []
        for line in lines:
            with contextlib.suppress(ValueError, LookupError, TypeError):  # a full disk can cut a line short
                entry = json.loads(line)
                time = times.parse(entry["time"], "time")
                if time and times.to_ms(time) >= start_ms and isinstance(entry["caller"], dict):
                    yield entry
    yield from map(json.loads, stored_audit.lines_since(memory.store, start_ms))
