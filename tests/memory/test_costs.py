"""What a call reads and writes follows its answer, and not the size of the store."""

import collections
import contextlib
import json
import random
import shutil
import tracemalloc

import apsw
import pytest

from tests.cli.calling import use_tool
from tests.stores import traces
from trinitas import Memory
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import ndjson_items
from trinitas.viewer import views


@pytest.fixture
def quiet(home):
    """A store with no background jobs."""
    with Memory(use="brief") as memory:
        yield memory


def fill(memory, count):
    chance = random.Random(0)
    words = ["".join(chance.choices("bcdfghjkmnpqvwxz", k=8)) for _ in range(5000)]
    lines = (
        json.dumps({"id": f"m{n}", "content": " ".join(chance.choices(words, k=30))}) for n in range(count)
    )
    Importer(memory.store).run(ndjson_items("\n".join(lines)))


@pytest.mark.slow
def test_a_list_loads_only_what_fits_its_answer(quiet):
    for _ in range(60):
        quiet.store_turn("s", "user", "x" + "." * 200_000)
    for tool, arguments in {
        "memory_list": {"limit": 1000},
        "retrieve_recent_context": {"session_id": "s", "limit": 1000},
        "search_memory": {"session_id": "s", "query": "x", "limit": 1000},
        "export_dump": {},
    }.items():
        assert peak_bytes(use_tool, quiet, tool, arguments) < 15 * 200_000, tool


@pytest.mark.slow
def test_a_briefing_loads_no_closed_task(quiet):
    still_open = quiet.create_task("Move the queue")
    closed = [{"id": f"t{n}", "type": "task", "status": "Done", "content": "." * 50_000} for n in range(20)]
    Importer(quiet.store).run(ndjson_items("\n".join(json.dumps({"trinitas": 1} | one) for one in closed)))
    assert len(quiet.tasks(status="done")) == len(closed)
    assert [one.id for one in quiet.recall()] == [still_open.id]
    assert peak_bytes(quiet.recall) < 5 * 50_000


def peak_bytes(function, *arguments, **keywords):
    function(*arguments, **keywords)
    tracemalloc.start()
    function(*arguments, **keywords)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


@pytest.mark.slow
def test_the_viewer_and_the_task_list_load_one_long_text_at_a_time(quiet):
    for _ in range(40):
        quiet.store_turn("s", "user", "x" + "." * 100_000)
        quiet.create("x" + "." * 100_000, "task")
    assert peak_bytes(views.found, quiet) < 15 * 100_000
    assert peak_bytes(views.READS["steps"], quiet, "s") < 15 * 100_000
    assert peak_bytes(quiet.tasks, limit=1) < 15 * 100_000


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_forgetting_one_memory_rewrites_a_few_pages(quiet, home):
    fill(quiet, 4000)
    id = quiet.capture("The walrusq is ill.").id
    quiet.update(id, content="The narwhalq is ill.")
    with contextlib.closing(apsw.Connection(str(home / "memory.db"))) as other:
        before = set(other.execute("SELECT * FROM words_data"))
        assert quiet.forget(id, confirm=True).erased
        assert len(before - set(other.execute("SELECT * FROM words_data"))) < len(before) / 10
    assert traces(home, "walrusq", "narwhalq") == []


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_words_that_fill_whole_pages_of_the_index_leave_no_key_behind(quiet, home):
    ids = [quiet.create(" ".join(f"zanzibq{n}x{m}y" for m in range(300))).id for n in range(8)]
    for id in ids:
        assert quiet.forget(id, confirm=True).erased
    assert traces(home, "zanzib") == []


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_full_disk_is_named_and_not_filled(quiet, home, monkeypatch):
    fill(quiet, 100)
    quiet.capture("Another namespace stays.", ns="other")
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda path: collections.namedtuple("Usage", "free")(1000))
        assert quiet.forget("m0", confirm=True).erased
        word = quiet.get("m1").content.split()[0]
        outcome = quiet.forget(ns=quiet.ns, confirm=True)
        assert (outcome.removed, outcome.erased) == (99, False)
        assert "disk" in outcome.obstacle
    quiet.store.finish_erasure()
    assert traces(home, word) == []


@pytest.mark.slow
def test_tombstones_are_paged_by_their_keys(quiet):
    fill(quiet, 500)
    quiet.capture("gone too", ns="zoo")
    quiet.forget(type="note", ns="*", confirm=True)
    with Memory(use="brief", max_tokens_result=4000) as small:
        pages = [use_tool(small, "export_dump", {})]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(use_tool(small, "export_dump", {"cursor": cursor}))
    lines = [line for page in pages for line in page["ndjson"].splitlines()]
    assert len(pages) > 5
    assert len(set(lines)) == len(lines) == 501 + 500
