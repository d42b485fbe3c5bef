"""What can be checked of the PostgreSQL side with no server. `scripts/suite postgres` checks the rest."""

import re
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from trinitas import Memory
from trinitas.errors import StoreError
from trinitas.settings import Settings
from trinitas.store import memories, migrations, tables
from trinitas.store.filters import Filter

ROOT = Path(__file__).parents[2]
OF_ONE_ENGINE = {"store_format", "words", "postings", "catalog", "vectors", "sketches"}


def shared_tables(schema):
    """The columns of each table, in order."""
    found = re.findall(r"(?ms)^CREATE TABLE (\w+) \(\n(.*?)^\)", (ROOT / schema).read_text("utf-8"))
    return {
        name: re.findall(r"(?m)^    ([a-z_]+) ", body) for name, body in found if name not in OF_ONE_ENGINE
    }


def test_both_engines_have_the_same_tables_and_a_copy_takes_them_all():
    in_sqlite = shared_tables("schema.sql")
    assert in_sqlite == shared_tables("trinitas/store/postgres/schema.sql")
    assert {table.name for table in tables.COPIED} == in_sqlite.keys() - {
        "meta",
        "tags",
        "passages",
        "http_sessions",
    }
    assert list(migrations.POSTGRES_STEPS) == list(range(2, migrations.current_format()))


def test_a_missing_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("trinitas.store.postgres")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StoreError, match=r"pip install .*psycopg") as refusal:
        Memory("postgresql://ann:hunter2@127.0.0.1:1/memory")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (
            "postgres://ann:hunter2@db:5432/team?sslmode=require&schema=a",
            "postgresql://db:5432/team?schema=a",
        ),
        ("postgresql://ann:hun@ter/2?x@db/team", "postgresql://db/team"),
        ("postgresql:///team?password=hunter2&host=/run", "postgresql:///team?host=/run"),
        ("postgresql://db/team?password=a@hunter2", "postgresql://…"),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert Settings.load(db=url).db_name == shown


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("limit", [1, 2])
def test_the_newest_memory_is_read_as_the_checkout_shows_it(memory, is_remote, limit):
    stored = memory.create("Deploy on Mondays.")
    with memory.store.read() as tx:
        tx.is_remote, tx.shown = is_remote, {stored.key: replace(stored, content="Deploy on Fridays.")}
        assert [one.content for one in memories.newest(tx, Filter(), limit)] == ["Deploy on Fridays."]
