"""What was forgotten or revoked stays out of a database that `pg_restore` has put back."""

import subprocess

import pytest

from tests.clients import run
from tests.postgres.servers import program, sql
from tests.stores import everything
from trinitas import Memory
from trinitas.access.authentication import OWNER, Access
from trinitas.errors import StoreError
from trinitas.memory import jobs


@pytest.fixture
def dump(url):
    """A function that makes a dump, and returns one that restores it."""
    database, _, schema = url.partition("?schema=")

    def make():
        subprocess.run([program("pg_dump"), "-Fc", "-n", schema, "-f", "dump", database], check=True)
        restore = [program("pg_restore"), "--clean", "--if-exists", "-1", "-d", database, "dump"]
        return lambda: subprocess.run(restore, check=True)

    return make


def on_machine(data_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRINITAS_HOME", str(data_folder))
        return Memory()


def forget_after_a_dump(dump):
    with Memory() as memory:
        memory.capture("The rest stays.")
        id = memory.capture("The walrus is ill.").id
        memory.summarize(id)
        restore = dump()
        memory.forget(id, confirm=True)
    return restore


def test_what_was_forgotten_stays_out_however_often_it_is_restored(dump, home):
    restore = forget_after_a_dump(dump)
    for _ in range(2):
        restore()
        assert everything() == ["The rest stays."]
    with Memory() as memory:
        assert not memory.search("walrus")
    assert [b"walrus" in file.read_bytes() for file in home.glob("*.forgotten")] == [False]


def test_revoked_and_rotated_tokens_stay_so(dump):
    with Memory(replica=True) as memory:
        access = Access(memory)
        owners = access.owner_token()
        kept, leaked, old = (access.create(name, ["shop"], False) for name in ("kept", "leaked", "ada"))
        restore = dump()
        access.revoke("leaked")
        new, new_owners = access.renew("ada"), access.rotate()
    restore()
    with Memory(replica=True) as memory:
        check = Access(memory).authenticate
        assert [check(token) for token in (owners, leaked, old)] == [None] * 3
        assert (check(kept).name, check(new).namespaces, check(new_owners)) == ("kept", ("shop",), OWNER)


def test_a_replica_applies_what_another_has_forgotten(dump, tmp_path):
    with on_machine(tmp_path / "two") as other:
        restore = forget_after_a_dump(dump)
        next(jobs.keep_ledger(other.store))
    restore()
    with on_machine(tmp_path / "two") as other:
        assert [one.content for one in other.page()] == ["The rest stays."]


def test_what_another_replica_has_revived_is_not_erased_again(url, tmp_path):
    with Memory() as memory:
        id = memory.capture("Forgotten by mistake.").id
        assert run("export", "saved.ndjson").returncode == 0
        memory.forget(id, confirm=True)
    run("import", "saved.ndjson", "--revive", env={"TRINITAS_HOME": str(tmp_path / "two")})
    assert everything() == ["Forgotten by mistake."]


def test_a_dump_from_before_the_ledger_is_recognised(dump, tmp_path):
    with on_machine(tmp_path / "gone") as memory:
        id = memory.capture("The walrus is ill.").id
    restore = dump()
    with Memory() as memory:
        memory.forget(id, confirm=True)
    restore()
    assert everything() == []


def test_another_database_at_the_url_is_left_alone_and_the_ledger_kept(dump, url):
    restore = forget_after_a_dump(dump)
    sql(url, f"DROP SCHEMA {url.partition('schema=')[2]} CASCADE")
    with Memory() as memory, memory.store.read() as tx:
        assert tx.rows("SELECT * FROM sources") == []
    restore()
    assert everything() == ["The rest stays."]


@pytest.mark.parametrize("options", [{"use": "viewing"}, {"read_only": True}])
def test_a_process_that_may_not_write_refuses_to_show_it(dump, options):
    forget_after_a_dump(dump)()
    with pytest.raises(StoreError, match="was restored"):
        Memory(**options)
    Memory().close()
    with Memory(**options) as memory:
        assert len(memory.page()) == 1
