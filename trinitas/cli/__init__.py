"""The command line."""

import click

from trinitas import __version__
from trinitas.cli import lifecycle, memories, repl, serve, token, upkeep
from trinitas.cli.common import run


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="trinitas")
def commands() -> None:
    """Lasting, local memory for AI agents."""


for _command in (
    serve.serve,
    token.token,
    upkeep.reindex,
    repl.repl,
    *memories.COMMANDS,
    *lifecycle.COMMANDS,
):
    commands.add_command(_command)


def main() -> None:
    run(commands)


def serve_main() -> None:
    run(serve.serve)
