"""Copying a store to PostgreSQL and back."""

import json
from pathlib import Path

from tests.clients import run
from tests.promises.test_stores import HERE, unpack
from trinitas import Memory
from trinitas.store import migrations


def all_of(db):
    """What a user can see of a store."""
    commands = (["export", "--format", "ndjson"], ["token", "list"], ["mind", "list"])
    with Memory(db) as memory:
        queries = ("用户", "user by id", "which breed is the puppy?")
        hits = [[(hit.id, hit.score) for hit in memory.search(query, ns="*")] for query in queries]
    assert all(hits)
    return hits, [run(*command, "--db", db).stdout for command in commands]


def test_a_store_with_every_kind_of_record_goes_there_and_back(model, url):
    original = str(unpack(HERE / f"format{migrations.current_format()}", Path("original")))
    expected = all_of(original)
    there = run("copy", url, "--from", original, "--json")
    assert json.loads(there.stdout)["memories"] > 10, there.stderr
    assert run("copy", "back.db").returncode == 0
    for db in (url, "back.db"):
        assert all_of(db) == expected
        with Memory(db) as memory:
            id = memory.capture("A puppy came after the copy.", ns="new").id
            assert id in [hit.id for hit in memory.search("young dog", ns="new", mode="vector")]
