"""Making, migrating and reaching a store in PostgreSQL."""

import concurrent.futures
import os
import signal
import subprocess
import traceback

import pytest

from tests.clients import request, run, tool_call
from tests.network import eventually
from tests.postgres.servers import PASSWORD, USER, PgBouncer, Postgres, free_port, program, sql
from trinitas import Memory
from trinitas.errors import InvalidInput, StoreError
from trinitas.memory import writing
from trinitas.store import migrations


def schema_of(url):
    return url.partition("schema=")[2]


def failure(db):
    """What a command says when it cannot use a store: one line, without the password."""
    done = run("stats", "--db", db)
    assert done.returncode == 1, done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert "hunter2" not in done.stderr + done.stdout
    return done.stderr


def add_migration(monkeypatch, script):
    monkeypatch.setitem(migrations.POSTGRES_STEPS, migrations.current_format(), script)
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, ""])


def open_together(count):
    with concurrent.futures.ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: Memory(use="brief"), range(count)))


def test_replicas_that_start_together_make_and_migrate_the_store_once(monkeypatch):
    for number, memory in enumerate(open_together(6)):
        with memory:
            memory.capture(f"note {number}")
    add_migration(monkeypatch, "UPDATE memories SET content = content || '!'")
    for memory in open_together(6):
        with memory:
            assert sorted(one.content for one in memory.page()) == [f"note {number}!" for number in range(6)]


def test_a_migration_that_fails_changes_nothing(memory, monkeypatch):
    memory.capture("kept")
    with monkeypatch.context() as later:
        add_migration(later, "DELETE FROM memories; SELECT no_such_column FROM memories")
        with pytest.raises(StoreError, match="could not be migrated and stays in format"):
            Memory()
    assert [one.content for one in memory.page()] == ["kept"]


def test_an_older_server_stops_once_a_newer_one_has_migrated(server, url, monkeypatch):
    server.call("capture", content="before")
    add_migration(monkeypatch, "SELECT 1")
    with Memory() as newer:
        assert "from a newer Trinitas" in server.refusal("capture", content="after")
        assert "from a newer Trinitas" in failure(url)
        assert newer.stats().total == 1


def test_a_migration_waits_for_an_older_server_s_search_and_neither_fails(url, monkeypatch):
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation::regclass::text LIKE %s"
    with Memory(use="brief") as older, concurrent.futures.ThreadPoolExecutor() as threads:
        older.capture("kept")
        with older.store.read() as search:
            assert search.value("SELECT count(*) FROM postings")
            add_migration(monkeypatch, "ALTER TABLE memories ADD a TEXT; ALTER TABLE postings ADD b TEXT")
            newer = threads.submit(Memory, use="brief")
            eventually(lambda: sql(url, waiting, (f"{schema_of(url)}.%",)) != [(0,)])
            assert search.column("SELECT content FROM memories") == ["kept"]
        newer.result().close()


def test_each_failure_names_its_cause(url):
    port = url.partition("127.0.0.1:")[2].partition("/")[0]
    assert "refused the login" in failure(url.replace(PASSWORD, "hunter2-but-wrong"))
    assert "cannot be reached" in failure(url.replace(f":{port}/", f":{free_port()}/"))
    assert "does not exist" in failure(url.replace("/postgres?", "/nowhere?"))
    assert "lower-case" in failure(f"{url}%22;drop")
    for password in ("a@hunter2", "hunter2/a", "a?hunter2", "hunter2%zz"):
        with pytest.raises(InvalidInput, match="not a valid PostgreSQL URL") as refusal:
            Memory(url.replace(PASSWORD, password))
        assert "hunter2" not in "".join(traceback.format_exception(refusal.value.with_traceback(None)))


def test_an_unknown_parameter_is_named_unless_it_may_be_part_of_a_password(url):
    assert "parameter 'pgbouncer'" in failure(f"{url}&connect_timeout=9&pgbouncer=true")
    assert "%26" in failure(f"{url}&password=a&hunter2=b")


def test_another_program_s_schema_is_left_alone(url):
    sql(url, f"CREATE SCHEMA {schema_of(url)} CREATE TABLE memories (id integer)")
    assert "another program's tables" in failure(url)
    assert sql(url, "SELECT count(*) FROM pg_tables WHERE schemaname = %s", (schema_of(url),)) == [(1,)]


def test_a_user_without_special_rights_is_told_what_to_ask_for(url):
    name = schema_of(url)
    sql(url, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    sql(url, f"CREATE DATABASE {name}")
    as_superuser = url.replace("/postgres?", f"/{name}?")
    as_user = as_superuser.replace(f"//{USER}:", f"//{name}:")
    assert "CREATE EXTENSION vector" in failure(as_user)
    sql(as_superuser, "CREATE EXTENSION vector")
    assert "refuses this user" in failure(as_user)
    sql(as_superuser, f"CREATE SCHEMA {name} AUTHORIZATION {name}")
    assert run("remember", "It works.", "--db", as_user).returncode == 0


def test_a_user_who_may_not_use_pgvector_s_schema_is_told_at_the_start(url):
    name = schema_of(url)
    sql(url, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    sql(url, f"CREATE DATABASE {name} OWNER {name}")
    as_superuser = url.replace("/postgres?", f"/{name}?")
    as_user = as_superuser.replace(f"//{USER}:", f"//{name}:")
    sql(as_superuser, 'CREATE SCHEMA "Add-ons"; CREATE EXTENSION vector SCHEMA "Add-ons"')
    sql(as_superuser, failure(as_user).split("`")[1])
    with Memory(as_user, use="brief") as memory, memory.store.read() as tx:
        assert tx.value("SELECT B'101' <~> B'100'") == 1


def test_a_migration_outlasts_the_server_s_limit_on_statements(memory, url, monkeypatch):
    add_migration(monkeypatch, "SELECT pg_sleep(1.2)")
    Memory(f"{url}&options=-cstatement_timeout%3D1s", use="brief").close()


def test_a_database_in_another_encoding_is_refused(url):
    sql(url, f"CREATE DATABASE {schema_of(url)} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    assert "--encoding UTF8" in failure(url.replace("/postgres?", f"/{schema_of(url)}?"))


def test_the_password_is_in_no_output_and_no_file(listen, url, tmp_path):
    server = listen()
    server.connect().call("capture", content="A note.")
    (tmp_path / ".cursor").mkdir()
    commands = (["doctor"], ["stats"], ["backup"], ["install", "cursor"], ["copy", "copy.db", "--json"])
    outputs = {command[0]: run(*command) for command in commands}
    assert "holds 1 memories" in outputs["doctor"].stdout
    assert "pg_dump" in outputs["backup"].stderr
    assert ".pgpass" in outputs["install"].stdout + outputs["install"].stderr
    assert schema_of(url) in server.log()
    assert not any(PASSWORD in done.stdout + done.stderr for done in outputs.values())
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()
    ]


def test_service_resumes_by_itself_after_the_database_was_away(own_server, start):
    server = start()
    server.call("capture", content="Said before the outage.")
    assert server.found("outage") == ["Said before the outage."]
    with Memory() as memory:
        own_server.stop(signal.SIGINT)
        assert "cannot be reached" in server.refusal("search", query="outage")
        assert "cannot be reached" in server.refusal("capture", content="Said during the outage.")
        assert not memory.store.is_usable()
        own_server.start()
        assert memory.store.is_usable()
    server.call("capture", content="Said after the outage.")
    assert sorted(server.found("outage")) == ["Said after the outage.", "Said before the outage."]
    assert PASSWORD not in server.log()
    assert "Traceback" not in server.log()


def test_replicas_answer_503_while_the_database_is_away(own_server, listen, provider):
    site = listen("--replica", env=provider.settings())
    tokens = (site.token, run("token", "create", "ci").stdout.strip(), provider.token())

    def statuses():
        calls = (request("initialize"), tool_call("search", query="x"), tool_call("capture", content="x"))
        answers = [site.web(token).post("/mcp", json=call) for token in tokens for call in calls]
        return {answer.status_code for answer in (*answers, site.web("").get("/ready"))}

    assert statuses() == {200}
    own_server.stop()
    assert statuses() == {503}
    own_server.start()
    assert statuses() == {200}
    eventually(lambda: '"error"' in run("audit").stdout)  # those lines had to wait
    assert PASSWORD not in site.log()
    assert "Traceback" not in site.log()


def test_a_reader_starts_afresh_after_a_crash_that_loses_what_it_has_read():
    with Postgres(fsync="off", wal_writer_delay="10s") as server, Memory(server.url, use="brief") as memory:
        memory.capture("The first walrus.")
        with memory.store.write(durable=False) as tx:
            for _ in range(50):
                writing.insert(tx, memory.store.draft(None, type="note", content="A lost walrus."))
        assert len(memory.search("walrus", limit=100)) > 1
        with memory.store.read() as tx:
            os.kill(tx.value("SELECT pg_backend_pid()"), signal.SIGKILL)
        eventually(lambda: "reinitializing" in (server.folder / "log").read_text())
        eventually(memory.store.is_usable)
        memory.capture("The second penguin.")
        assert [hit.content for hit in memory.search("penguin")] == ["The second penguin."]


def test_a_write_whose_connection_is_lost_is_not_acknowledged(memory, url):
    with pytest.raises(StoreError, match="may or may not be stored"), memory.store.write() as tx:
        tx.execute("INSERT INTO projects VALUES ('half', 'done')")
        sql(url, "SELECT pg_terminate_backend(%s, 5000)", (tx.value("SELECT pg_backend_pid()"),))
    with memory.store.read() as tx:
        assert tx.rows("SELECT * FROM projects WHERE name = 'half'") == []


def test_an_open_store_follows_a_restore_by_pg_restore(url):
    database = url.partition("?")[0]
    with Memory(use="brief") as memory:
        memory.capture("The walrus was backed up.")
        subprocess.run([program("pg_dump"), "-Fc", "-n", schema_of(url), "-f", "dump", database], check=True)
        memory.capture("The walrus came later.")
        assert len(memory.search("walrus")) == 2
        restore = [program("pg_restore"), "--clean", "--single-transaction", "-d", database, "dump"]
        subprocess.run(restore, check=True)
        memory.capture("The walrus is back.")
        found = sorted(hit.content for hit in memory.search("walrus"))
    assert found == ["The walrus is back.", "The walrus was backed up."]


def test_a_held_lock_gives_a_clear_error_while_reads_go_on(memory):
    memory.capture("Stored already.")
    with Memory(lock_timeout=0.2) as other, memory.store.write():
        with pytest.raises(StoreError, match="locked by another process"):
            other.capture("Has to wait.")
        assert len(other.search("stored")) == 1


def test_closing_ends_the_wait_for_a_lock(memory, url):
    other = Memory(lock_timeout=600)
    with memory.store.write() as tx, concurrent.futures.ThreadPoolExecutor() as threads:
        waiting = threads.submit(other.capture, "Has to wait.")
        blocked = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
        eventually(lambda: sql(url, blocked, (tx.value("SELECT pg_backend_pid()"),)))
        other.close()
        assert isinstance(waiting.exception(timeout=30), StoreError)


@pytest.mark.skipif(not PgBouncer.PROGRAM, reason="needs pgbouncer")
def test_it_works_behind_pgbouncer_in_transaction_mode(model, url, start):
    with PgBouncer(url) as bouncer:
        pooled = f"{bouncer.url}?schema={schema_of(url)}"
        servers = [start("--db", pooled) for _ in range(2)]
        servers[0].ask("initialize")
        servers[0].ask("resources/subscribe", {"uri": "conversation://talk"})
        with Memory(pooled) as memory, concurrent.futures.ThreadPoolExecutor(8) as threads:
            ids = set(threads.map(lambda n: memory.capture(f"The puppy is number {n % 10}.").id, range(40)))
            assert len(ids) == 10
            with memory.store.claim("work") as first, memory.store.claim("work") as second:
                assert first
                assert not second
            memory.store_turn("talk", "user", "Hello.")
            assert servers[0].receive()["params"] == {"uri": "conversation://talk"}
        for server in servers:
            assert {hit["id"] for hit in server.call("search", query="young dog")["results"]} >= ids
            assert server.close() == 0
            assert server.log() == ""
