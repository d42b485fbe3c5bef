import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.memory.forgotten_earlier import FORGOTTEN_TURNS, HERE, REMOTE, SUBJECTS, entries, write
from tests.repositories import repository

name, *command = sys.argv[1:]
with tempfile.TemporaryDirectory() as scratch:
    shop = repository(Path(scratch, "shop"), REMOTE)
    variables = os.environ | {"HOME": scratch, "TRINITAS_HOME": scratch, "TRINITAS_EMBEDDINGS": "off"}

    def run(*arguments):
        return subprocess.check_output([*command, *arguments], cwd=shop, env=variables, text=True)

    for session in SUBJECTS:
        run("import", write(Path(scratch, f"{session}.jsonl"), entries(session, shop)))
    run("forget", "--session", "whole", "--yes")
    for line in map(json.loads, run("export", "--format", "ndjson").splitlines()):
        if line.get("content") in FORGOTTEN_TURNS:
            run("forget", line["id"], "--yes")
    (HERE / f"{name}.db.gz").write_bytes(gzip.compress(Path(scratch, "memory.db").read_bytes(), mtime=0))
