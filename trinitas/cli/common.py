"""What all commands share: options, input, output and exit codes."""

import contextlib
import io
import logging
import re
import sys
from typing import Any

import click
import msgspec

from protocol.errors import Failure, RpcError
from trinitas.errors import InvalidInput, TrinitasError
from trinitas.files import text_files

db_option = click.option("--db", metavar="FILE", help="The database. Default: your own.")
ns_option = click.option("--ns", metavar="NAME", help="The namespace. Default: this git project.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_TERMINAL_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def run(command: click.Command) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # pipes on Windows would use the ANSI code page
            stream.reconfigure(encoding="utf-8", errors="replace")
    logging.basicConfig(format="trinitas: %(message)s", level=logging.WARNING)
    try:
        command.main(windows_expand_args=False)
    except (TrinitasError, Failure, RpcError) as error:
        say(f"trinitas: {' '.join(str(error).split())}", err=True)
        sys.exit(1)
    except OSError as error:
        say(f"trinitas: {error.filename or 'A file'}: {error.strerror or error}.", err=True)
        sys.exit(1)


def say(text: str, *, err: bool = False) -> None:
    """Print text that may be a user's, without letting it steer the terminal."""
    click.echo(_TERMINAL_CONTROL.sub("\ufffd", text.replace("\r\n", "\n")), err=err)


def say_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value).decode(), indent=2 if sys.stdout.isatty() else -1)
    click.echo(_TERMINAL_CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text))


def report(as_json: bool, data: object, sentence: str) -> None:
    if as_json:
        say_json(data)
    else:
        say(sentence)


def argument_or_stdin(text: str) -> str:
    if text != "-":
        return text
    try:
        return text_files.decode(sys.stdin.buffer.read()).strip()
    except UnicodeDecodeError as error:
        raise InvalidInput(f"Standard input {text_files.explain(error)}") from None


class ProgressBars(contextlib.ExitStack):
    """A bar on stderr for each stage of a job that reports how much it has left."""

    def __init__(self, unit: str, quiet_seconds: float = 0) -> None:
        super().__init__()
        self._unit, self._quiet_seconds = unit, quiet_seconds
        self._bars: dict[str, Any] = {}

    def update(self, stage: str, left: int) -> None:
        from tqdm import tqdm

        if stage not in self._bars:
            self.close()
            pause = 0.1 if sys.stderr.isatty() else 10  # a log gets a line now and then
            self._bars[stage] = self.enter_context(
                tqdm(
                    desc=stage,
                    total=left,
                    unit=f" {self._unit}",
                    unit_scale=left > 9999,
                    mininterval=pause,
                    delay=self._quiet_seconds,
                )
            )
        bar = self._bars[stage]
        bar.update(max(bar.total - left - bar.n, 0))
