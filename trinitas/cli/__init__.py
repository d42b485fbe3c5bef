"""The console scripts. They import nothing until they know the command, since hosts wait for each start."""

import gc
import sys

GC_THRESHOLD = 100_000
"""Imports and bulk reads make many objects and no garbage, so Python's default of 700 wastes time."""


def main() -> None:
    """Run `trinitas`. A hook bypasses click, to start faster."""
    gc.set_threshold(GC_THRESHOLD)
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & set(sys.argv):
        from trinitas.cli import hook

        hook.run(sys.argv[2:])

    from trinitas.cli.common import run
    from trinitas.cli.group import commands

    run(commands)


def serve_main() -> None:
    """Run `trinitas-mcp`, which is `trinitas serve`."""
    gc.set_threshold(GC_THRESHOLD)
    from trinitas.cli.common import run
    from trinitas.cli.serve import serve

    run(serve)
