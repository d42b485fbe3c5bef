"""What all commands share: options, input, output and exit codes."""

import contextlib
import io
import logging
import re
import signal
import sys
from typing import Any

import click
import msgspec

from protocol.errors import Failure, RpcError
from trinitas.errors import InvalidInput, TrinitasError
from trinitas.files import text_files
from trinitas.settings import Settings

_NEED_NO_DATABASE = (
    *("remember", "learn", "import", "restore", "sync-import", "review", "reason", "call", "repl"),
    *("serve", "hook", "mind add", "sync", "sync setup", "token", "token create", "token rotate"),
    *("install", "install-hooks", "install-skill", "uninstall", "uninstall-hooks"),
)
"""The commands that may store something, or set a store up. The others would only find a new one empty."""


def check_db(context: click.Context, option: click.Parameter, db: str | None) -> str | None:
    """Return the value of `--db`. Raise if it names a missing file, and the command needs a database."""
    parent = context.parent
    names = [parent.command.name] if parent and parent.parent else []
    command = " ".join(map(str, [*names, context.command.name]))
    named = db or (parent and parent.params.get("db"))  # it may stand before a subcommand
    if named and command not in _NEED_NO_DATABASE and not context.resilient_parsing:
        settings = Settings.load(db=named)
        is_missing = not (settings.uses_postgres or settings.db_path.exists())
        if is_missing and settings.db_path != Settings.load().db_path:  # one's own may not be made yet
            raise InvalidInput(f"The database {settings.db_path} does not exist. Check its path.")
    return db


DB_HELP = "A SQLite file or a postgresql:// URL. Default: your own."
db_option = click.option("--db", metavar="FILE|URL", help=DB_HELP, callback=check_db)
ns_option = click.option("--ns", metavar="NAME", help="The namespace. Default: this project.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_TERMINAL_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def run(command: click.Command) -> None:
    """Run a command. An expected error becomes one line on stderr, and exit code 1."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # pipes on Windows would use the ANSI code page
            stream.reconfigure(encoding="utf-8", errors="replace")
    logging.basicConfig(format="trinitas: %(message)s", level=logging.WARNING)
    try:
        command.main(windows_expand_args=False)
    except (TrinitasError, Failure, RpcError) as error:
        _fail(" ".join(str(error).split()))
    except OSError as error:
        _fail(f"{error.filename or 'A file'}: {error.strerror or error}.")


def _fail(message: str) -> None:
    """Exit with 1. The message goes through the log, so that a server with a JSON log ends with JSON."""
    logging.error("%s", _TERMINAL_CONTROL.sub("\ufffd", message))
    sys.exit(1)


def clean_up_on_termination() -> None:
    """Make SIGTERM and SIGHUP end a command as Ctrl-C does, so that it removes its temporary files."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))


def say(text: str, *, err: bool = False) -> None:
    """Print text with control characters replaced, so that stored text cannot control the terminal."""
    click.echo(_TERMINAL_CONTROL.sub("\ufffd", text.replace("\r\n", "\n")), err=err)


def say_json(value: object) -> None:
    """Print a value as JSON, indented if the output is a terminal."""
    text = msgspec.json.format(msgspec.json.encode(value).decode(), indent=2 if sys.stdout.isatty() else -1)
    click.echo(_TERMINAL_CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text))


def report(as_json: bool, data: object, sentence: str) -> None:
    """Print `data` if --json was given, and otherwise `sentence`."""
    if as_json:
        say_json(data)
    else:
        say(sentence)


def name_some(names: list[str], limit: int = 5) -> str:
    """Join the first few names with commas, and count the rest."""
    text = ", ".join(names[:limit])
    if len(names) > limit:
        text += f" and {len(names) - limit:,} more"
    return text


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 call" or "1,200 calls"."""
    plural = "memories" if noun == "memory" else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def argument_or_stdin(text: str) -> str:
    """Return an argument, or the text on standard input if the argument is "-"."""
    if text != "-":
        return text
    try:
        return text_files.decode(sys.stdin.buffer.read()).strip()
    except UnicodeDecodeError as error:
        raise InvalidInput(f"Standard input {text_files.explain(error)}") from None


class ProgressBars(contextlib.ExitStack):
    """A bar on stderr for each stage of a job that reports how much it has left."""

    def __init__(self, unit: str, delay_seconds: float = 0) -> None:
        super().__init__()
        self._unit, self._delay_seconds = unit, delay_seconds
        self._bars: dict[str, Any] = {}

    def update(self, stage: str, left: int) -> None:
        """Show that `left` units of a stage remain. A new stage closes the previous bar."""
        from tqdm import tqdm

        if stage not in self._bars:
            self.close()
            interval = 0.1 if sys.stderr.isatty() else 10  # a log gets a line now and then
            self._bars[stage] = self.enter_context(
                tqdm(
                    desc=stage,
                    total=left,
                    unit=f" {self._unit}",
                    unit_scale=left > 9999,
                    mininterval=interval,
                    delay=self._delay_seconds,
                )
            )
        bar = self._bars[stage]
        bar.update(max(bar.total - left - bar.n, 0))
