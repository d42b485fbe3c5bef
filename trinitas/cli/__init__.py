"""The console scripts. They import nothing until they know the command, since hosts wait for each start."""

import gc
import sys

YOUNG_OBJECTS = 100_000
"""Imports and bulk reads make many objects and no garbage. Python would trace them after every 700."""


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from trinitas.cli import hook

        hook.run(sys.argv[2:])

    from trinitas.cli.common import run
    from trinitas.cli.group import commands

    run(commands)


def serve_main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    from trinitas.cli.common import run
    from trinitas.cli.serve import serve

    run(serve)
