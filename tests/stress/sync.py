"""Long runs of the model of three machines and two teammates."""

import os
import sys
import tempfile
from pathlib import Path

from tests.sync.model import play


def main(runs: int = 50, steps: int = 300, first_seed: int = 0) -> None:
    for seed in range(first_seed, first_seed + runs):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(HOME=scratch, TRINITAS_HOME=scratch, TRINITAS_EMBEDDINGS="off")
            print(f"Seed {seed}: ", end="", flush=True)
            model = play(Path(scratch).resolve(), seed, steps)
            print(f"{len(model.owners)} memories, {len(model.forgotten)} forgotten", flush=True)
    print("All agreed, and nothing was lost or revived.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
