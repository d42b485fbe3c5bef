"""Trinitas as a later release would be, with so many more migrations. Usage: process.py STEPS COMMAND...

A command other than `serve` says when it begins, so that a kill can be aimed at its work.
"""

import sys

from trinitas.cli import main
from trinitas.hooks import handler, transcript_tail  # noqa: F401 (loaded before the work begins)
from trinitas.sessions import recording
from trinitas.store import migrations

_STEP = "CREATE TABLE copy AS SELECT * FROM memories; UPDATE memories SET version = version; DROP TABLE copy"

if __name__ == "__main__":
    migrations.STEPS += [_STEP] * int(sys.argv.pop(1))
    # Small steps give a kill more places to fall between.
    recording.MOST_IN_A_WRITE = 50
    transcript_tail.CHUNK_BYTES = 10_000
    if sys.argv[1] != "serve":
        print("beginning", flush=True)
    main()
