"""`trinitas repl`."""

import contextlib
import sys

import click

from protocol.errors import BadArguments
from trinitas.cli.common import ns_option, say
from trinitas.cli.stores import Stores, db_option, opened
from trinitas.cli.tool_calls import show_all
from trinitas.errors import Forbidden, InvalidInput, NotFound

HELP = """\
note TEXT       store a memory
list            show the newest memories
search QUERY    find memories
task TITLE      add a task
tasks [STATUS]  show the tasks
done ID         close a task
quit"""


@click.command()
@ns_option
@db_option
def repl(ns: str | None, db: str | None) -> None:
    """Store and search at a prompt, with the model loaded once."""
    prompt = ""
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  # importing it gives input() line editing and history
        prompt = "trinitas> "
        say(HELP)
    with opened(db, ns) as stores, contextlib.suppress(EOFError, KeyboardInterrupt):
        while (line := input(prompt).strip("\ufeff \t\r")) not in ("quit", "exit"):
            command, _, rest = line.partition(" ")
            try:
                _run_command(stores, command.lower(), rest.strip())
            except (InvalidInput, NotFound, Forbidden, BadArguments) as failure:
                say(str(failure), err=True)


def _run_command(stores: Stores, command: str, rest: str) -> None:
    match command:
        case "note":
            say(stores.use("capture", {"content": rest})["id"])
        case "task":
            say(stores.use("task_create", {"title": rest})["id"])
        case "done":
            stores.use("task_update_status", {"id": rest, "status": "done"})
        case "list":
            show_all(stores.use("memory_list", {"ns": stores.memory.scope.home, "limit": 20}), "items", False)
        case "search":
            show_all(stores.use("search", {"query": rest, "limit": 10}), "results", False)
        case "tasks":
            show_all(stores.use("task_list", {"status": rest}), "items", False)
        case _ if command:
            say(HELP if command in ("help", "?") else f"There is no command {command!r}.\n{HELP}", err=True)
