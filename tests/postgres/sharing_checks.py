"""Several servers on one store in PostgreSQL."""

import concurrent.futures
import random

import numpy as np
import pytest

from tests.clients import run
from tests.network import eventually
from tests.postgres.servers import sql
from tests.stress import replicas
from trinitas import Memory
from trinitas.errors import StoreError
from trinitas.memory import writing
from trinitas.search import sketches
from trinitas.store import embedding_jobs
from trinitas.store.postgres import graphs, notices

ANIMALS = ("walrus", "beagle", "sparrow", "salmon", "camel", "python", "beetle", "donkey")


def found(memory, query, **options):
    return sorted(hit.content for hit in memory.search(query, **options))


def test_a_change_that_commits_after_a_later_one_is_not_skipped(memory):
    for ns in ("shop", "global"):
        memory.capture("Something else.", ns=ns)
    with Memory(ns="shop") as reader, memory.store.write(within="shop") as tx:
        writing.insert(tx, memory.store.draft("shop", type="note", content="The slow walrus."))
        tx.send()  # it has its key and its place in the log, and has not committed
        reader.capture("The quick walrus.", ns="global")
        assert found(reader, "walrus") == ["The quick walrus."]
        tx.execute("COMMIT")
        assert found(reader, "walrus") == ["The quick walrus.", "The slow walrus."]


def test_a_write_keeps_out_only_the_writes_that_could_clash_with_it(memory):
    id = memory.capture("To be edited.", ns="blog").id
    with Memory(lock_timeout=0.2) as other, memory.store.write(within="shop") as tx:
        tx.send()
        assert other.capture("Goes ahead.", ns="blog").id
        with pytest.raises(StoreError, match="locked"):
            other.capture("Must wait.", ns="shop")
        with pytest.raises(StoreError, match="locked"):
            other.update(id, content="Must wait too.")


def test_racing_writers_store_each_text_once_and_lose_no_tag(memory):
    with Memory() as other, concurrent.futures.ThreadPoolExecutor(8) as threads:

        def capture(number):
            return (memory, other)[number % 2].capture(f"text {number // 8}", tags=[f"t{number % 8}"]).id

        ids = set(threads.map(capture, range(80)))
    assert len(ids) == 10
    assert all(len(memory.get(id).tags) == 8 for id in ids)


def test_a_replica_follows_moves_and_removals(memory):
    with Memory(use="brief") as replica:
        first = memory.capture("The first walrus.", ns="old").id
        memory.capture("The second walrus.", ns="new")
        assert [len(found(replica, "walrus", ns=ns)) for ns in ("old", "new", "*")] == [1, 1, 2]
        memory.merge_namespaces("old", "new")
        assert [len(found(replica, "walrus", ns=ns)) for ns in ("old", "new", "*")] == [0, 2, 2]
        memory.forget(first, confirm=True)
        memory.capture("The third walrus.", ns="old")
        assert found(replica, "walrus", ns="*") == ["The second walrus.", "The third walrus."]
        assert found(replica, "walrus", ns="old") == ["The third walrus."]


def test_a_replica_holds_only_what_it_searches_and_drops_the_oldest(memory):
    for number in range(30):
        memory.create(f"walrus {number}", ns=f"team{number % 10}")
    with Memory(use="brief", db_cache_mb=7) as replica:
        for number in [*range(10), 0]:
            assert len(found(replica, "walrus", ns=f"team{number}")) == 3
        caches = list(replica.engine.searcher._caches._by_last_use.values())
        assert [cache._columns.size - 1 for cache in caches] == [3, 3, 3]


def test_only_one_process_gets_a_claim_until_it_ends(memory):
    with Memory() as other:
        with memory.store.claim("work") as ours, other.store.claim("work") as theirs:
            assert ours
            assert not theirs
        with other.store.claim("work") as theirs:
            assert theirs


def test_watchers_hear_of_a_write_without_asking(memory, monkeypatch):
    monkeypatch.setattr(notices, "LONGEST_QUIET_SECONDS", 10**9)
    eventually(lambda: memory.store.change_mark() == memory.store.change_mark())
    with Memory(use="brief") as other:
        before = memory.store.change_mark()
        other.store_turn("talk", "user", "Hello.")
    assert eventually(lambda: memory.store.change_mark() != before)


def test_forget_does_not_claim_that_the_bytes_are_gone(memory):
    outcome = memory.forget(memory.capture("The walrus is ill.").id, confirm=True)
    assert (outcome.removed, outcome.erased) == (1, False)
    assert "PostgreSQL keeps old bytes" in outcome.obstacle
    assert not memory.purge_backups().erased
    said = run("forget", memory.capture("The walrus is well.").id).stdout
    assert said.startswith("Removed 1. The text is deleted, but PostgreSQL")
    with memory.store.read() as tx:
        for table in ("memories", "history", "words", "postings", "tags"):
            assert tx.rows(f"SELECT * FROM {table}") == [], table


def test_any_text_comes_back_as_it_was(memory):
    text = "a\0b \ufdd00 \ufdd01 '); DROP TABLE memories; -- \\ \" {x,y} $1 %s ?"
    long_tag = "".join(random.Random(0).choices([chr(code) for code in range(0x4E00, 0x9000)], k=2000))
    id = memory.capture(text, tags=["a\0b", '"\\', long_tag], metadata={"a\0": text}, title=text).id
    stored = memory.get(id)
    assert (stored.content, stored.title, stored.metadata) == (text, text, {"a\0": text})
    for tag in stored.tags:
        assert [hit.id for hit in memory.search(text, tags=[tag], type=["note", text])] == [id]


def test_building_a_graph_outlasts_the_server_s_limits_on_time(url, monkeypatch):
    monkeypatch.setattr(graphs, "SMALLEST_GROUP", 1)
    limits = "-cstatement_timeout%3D1s%20-clock_timeout%3D1s"
    limited = Memory(f"{url}&options={limits}", use="brief")
    with limited as memory, concurrent.futures.ThreadPoolExecutor() as threads:
        with memory.store.write() as tx:
            key = writing.insert(tx, memory.store.draft(None, type="note", content="A note.")).key
            model = embedding_jobs.add_model(tx, "ones", "ones")
            tx.vectors.put(model, key, *sketches.quantise([np.ones(384, np.float32)]))
        with memory.store.read() as tx:  # a build waits for the older snapshots
            tx.value("SELECT 1")
            build = threads.submit(memory.store.optimise)
            waited = "SELECT 1 FROM pg_stat_activity WHERE query ~ %s AND now() - query_start > '1.2s'"
            pattern = f"CREATE INDEX.*{url.partition('schema=')[2]}"
            eventually(lambda: build.done() or sql(url, waited, (pattern,)))
        build.result()
        with memory.store.read() as tx:
            assert tx.value("SELECT indisvalid FROM pg_index WHERE indexrelid = 'graph_1_1_notes'::regclass")


def test_a_large_namespace_gets_a_graph_and_a_small_one_is_still_exact(url, monkeypatch):
    monkeypatch.setattr(graphs, "SMALLEST_GROUP", 500)
    vectors = np.random.default_rng(0).normal(size=(620, 384)).astype(np.float32)
    with Memory(use="brief") as memory:
        with memory.store.write() as tx:
            model = embedding_jobs.add_model(tx, "random", "random")
            for number, vector in enumerate(vectors):
                key = writing.insert(
                    tx, memory.store.draft("large" if number >= 20 else "small", type="note", content="x")
                ).key
                tx.vectors.put(model, key, *sketches.quantise([vector]))
        memory.engine.database.optimise(after_bulk=True)
        query = sketches.quantise([vectors[300]])[1][0]
        with memory.store.read() as tx:
            assert sorted(tx.vectors.nearest_in(model, query, [1], False, 50).keys) == list(range(1, 21))
            tx.rows("SELECT set_config('enable_sort', 'off', true)")  # so few rows are quicker to sort
            nearest = tx.vectors.nearest_in(model, query, [2], False, 300)
            assert (nearest.keys[0], nearest.distances[0], len(set(nearest.keys))) == (301, 0, 300)
            assert tx.value("SELECT pg_stat_get_xact_numscans('graph_1_2_notes'::regclass)") > 0
        memory.forget(ns="large", confirm=True)
        memory.store.optimise()
    schema = url.partition("schema=")[2]
    assert (
        sql(url, "SELECT 1 FROM pg_indexes WHERE schemaname = %s AND indexname ~ '^graph'", (schema,)) == []
    )


def test_no_acknowledged_write_is_lost_while_replicas_and_the_database_are_killed():
    counts = replicas.run(rounds=2, clients=40)
    assert counts["acknowledged"]
    assert counts["PostgreSQL crashes"]
    assert not (counts["lost"])
    assert not (counts["missing from a search"])
    assert not (counts["refused: status 401"])


def test_the_last_turn_is_the_newest_of_its_own_session(memory):
    assert memory.recent_turns("talk", 1) == []
    for session, year in (("talk", "2021"), ("talk", "2020"), ("other", "2022")):
        memory.store_turn(session, "user", f"Said in {year}.", created_at=f"{year}-01-01")
    assert [turn.content for turn in memory.recent_turns("talk", 1)] == ["Said in 2021."]
    assert [turn.content for turn in memory.recent_turns("talk", 1, offset=1)] == ["Said in 2020."]
