"""The console scripts. They import nothing until they know the command, since hosts wait for each start."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from trinitas.cli import hook

        hook.run(sys.argv[2:])

    from trinitas.cli.common import run
    from trinitas.cli.group import commands

    run(commands)


def serve_main() -> None:
    from trinitas.cli.common import run
    from trinitas.cli.serve import serve

    run(serve)
