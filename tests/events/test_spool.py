import time
from concurrent.futures import ThreadPoolExecutor

from trinitas.events.event import Batch, Event
from trinitas.events.spool import Spool
from trinitas.sessions import recording
from trinitas.settings import Settings

WRITTEN_BY_0_2_0 = """{"session_id": "s", "origin": "codex", "ns": "shop", "place": null, "turns": [
    {"source": "66887b4fc7e21ead6f4f67c7d8a199b5", "role": "assistant", "content": "Done.",
     "created_at": "2026-03-14T09:30:00Z", "branch": "tax", "stand_in": "668619df6d2a41abefc9701741b5b840"},
    {"source": "66887b4fc7e21ead6f4f67c7d8a199b6", "role": "", "content": "$ make",
     "created_at": "2026-03-14T09:30:01Z", "type": "command", "status": "passed"}]}"""


def batch_of(text):
    return Batch("s", [Event("66" * 16, "user", text, "2026-03-14")], "codex", None)


def test_threads_that_spool_within_one_tick_of_the_clock_lose_nothing(monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1773480600 * 10**9)
    spool, texts = Spool(Settings.load()), list("abcdefgh")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(spool.put, map(batch_of, texts)))
    assert sorted(event.content for event in spool.events()) == texts


def test_a_file_that_waited_through_an_upgrade_is_stored(memory, home):
    spool = Spool(memory.settings)
    spool.put(batch_of("to be overwritten"))
    (file,) = home.glob("hooks/spool-*/*")
    file.write_text(WRITTEN_BY_0_2_0)
    spool.drain(lambda batch: recording.record_batch(memory.store, batch).failures, 60)
    assert [(one.type, one.content, one.session_id, one.branch) for one in memory.page(ns="shop")] == [
        ("command", "$ make", "s", None),
        ("turn", "Done.", "s", "tax"),
    ]
    assert spool.is_empty()
