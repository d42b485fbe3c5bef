"""The files that the two kinds of sync read, as targets for the fuzzer. Each input meets a new store."""

import functools
import json
import shutil
import tempfile
from pathlib import Path

import pyrage

from tests.repositories import repository
from tests.sync.machines.driver import Machine
from trinitas import Memory
from trinitas.files import compressed
from trinitas.git import project
from trinitas.sync.team.sync import Team

KEY = pyrage.x25519.Identity.generate()
TIME = "2026-03-14T09:30:00Z"
FIRST_FILE = {"trinitas": 1, "id": "a", "type": "decision", "content": "Use Redis.", "created_at": TIME}


@functools.cache
def _checkout():
    folder = tempfile.TemporaryDirectory()
    return repository(Path(folder.name, "shop")), folder


def team_file(data):
    """Read a memory's second file. A bad one may be refused by name, and breaks nothing else."""
    root = _checkout()[0]
    shutil.rmtree(root / ".trinitas", ignore_errors=True)
    (files := root / ".trinitas/memories").mkdir(parents=True)
    (files / "a.1.json").write_text(json.dumps(FIRST_FILE))
    (files / "a.2.json").write_bytes(data)
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(Path(folder, "memory.db"), use="brief", embeddings="off") as memory,
    ):
        there = memory.in_project(project.around(str(root)))
        there.capture("Deploy on Mondays.", "decision")
        assert Team(there).export().added == 1
        assert there.search("Mondays Redis")


def machine_file(data):
    """Sync with a file that opens with the key. A bad one may be refused by name, and stops nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder, "laptop"), Path(folder, "shared"), str(KEY))
        with machine.memory:
            machine.memory.capture("Deploy on Mondays.", ns="other")
            encrypted = pyrage.encrypt(compressed.zstd.compress(data), [KEY.to_public()])
            Path(machine.setup.folder, "a.age").write_bytes(encrypted)
            assert machine.sync().sent
            assert "Deploy on Mondays." in machine.texts()


def _parcel(projects, entries):
    start = {"format": 1, "machine": "b", "machine_name": "desktop", "at": 1, "namespaces": ["shop"]}
    return start | {"projects": projects, "entries": entries}


def _change(name, **more):
    text = {"author": "user", "content": f"Use {name}.", "details": {"when": "always"}}
    sets = {"id": "a", "ns": "shop", "type": "rule", "text": text, "created_at": TIME, "updated_at": TIME}
    return {"name": name, "at": TIME, "by": "desktop", "sets": sets | {"version": 1} | more}


_EDIT = FIRST_FILE | {"content": "Use Valkey.", "tags": ["db"], "updated_at": TIME, "by": "Ann"}
_TEAM_FILES = [
    _EDIT | {"follows": ["a.1.json"], "sets": ["text", "tag/db"], "replaces": {"text": ["a.1.json"]}},
    _EDIT | {"type": "task", "status": "open", "note_on": "a", "superseded_by": "a", "expires_at": TIME},
    _EDIT | {"type": "rule", "details": {"when": "file:*.py"}, "metadata": {"a": 1}, "importance": 0.5},
    {"trinitas": 1, "id": "a", "forgotten": True},
]
_TURN = {"type": "turn", "role": "user", "session_id": "s", "source/66ab": [None], "despite": 0}
_PARCELS = [
    _parcel([], [["ma", 0, "shop", None, [_change("Redis"), _change("Valkey", version=2)]]]),
    _parcel(
        [["pshop-0123abcd", 1, "shop", "shop", []], ["sab", 0, "shop", "shop", []], ["xab", 1, "", "sa", []]],
        [
            ["t65ab ", 1, "", None, []],
            ["mb", 1, "", "named", []],
            ["ma", 0, "shop", None, [_change("Redis", **_TURN, **{"link/note_on/mb": True})]],
        ],
    ),
]
TARGETS = {
    "team-files": (team_file, [json.dumps(one).encode() for one in _TEAM_FILES]),
    "machine-files": (machine_file, [json.dumps(one).encode() for one in _PARCELS]),
}
