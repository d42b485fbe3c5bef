"""Speed and memory from a thousand memories to a million.

Usage: scripts/bench scale [FOLDER]. The stores take 15 minutes and 3 GB to build; a FOLDER keeps them.
"""

import shutil
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import datasets, recall
from benchmarks.harness import (
    TRINITAS,
    Server,
    median_ms,
    medians,
    report,
    report_ratio,
    resident_mb,
    scratch_home,
    search_beside,
    searches_in_turn,
)
from benchmarks.large_stores import Corpus, NaiveIndex
from trinitas import times
from trinitas.records import Record

SMALL, MEDIUM, LARGE = 1000, 100_000, 1_000_000


def questions() -> list[str]:
    scopes = datasets.load("locomo-dev") + datasets.load("stackfaq")
    return [asked["question"] for scope in scopes for asked in scope["questions"]][::10]


def beside(server: Server, baseline) -> list[float]:
    return search_beside(server, baseline, questions(), {"limit": 10})


def serve(path: Path | str) -> Server:
    return Server([*TRINITAS, "--db", str(path)], TRINITAS_BACKUPS="0")  # a daily one would run meanwhile


def beside_the_last_release(corpus: Corpus) -> None:
    items = [_as_item(record) for records, _ in corpus.batches(SMALL) for record in records]
    versions, _ = recall.stored_by_release(corpus.folder, "thousand", [({"items": items}, "bench")])
    with versions[0].server() as ours, versions[1].server() as theirs:
        for server in (ours, theirs):
            server.wait_for_vectors()
        for detail in ("full", "brief"):
            measured = searches_in_turn([ours, theirs], questions(), {"limit": 10, "detail": detail})
            report_ratio(f"search at 1,000, {detail} / the last release", *measured, at_most=0.65)
        report("peak MB at 1,000", resident_mb(ours.process.pid, "VmHWM"), at_most=180)
        report_ratio("store_dialog_turn / the last release", *storing_in_turn([ours, theirs]), at_most=1)


def _as_item(record: Record) -> dict:
    """A memory in the shape of the data sets' items."""
    turn = {"session": record.session_id, "speaker": record.speaker, "time": times.iso(record.created_at)}
    return {"id": record.id, "text": record.content} | (turn if record.is_turn else {})


def storing_in_turn(servers: list[Server]) -> list[float]:
    """Each server's median time to store a turn."""
    turns = [datasets.storing(item) for item in datasets.load("locomo-dev")[1]["items"]]

    def store_ms(server: Server, start: int) -> float:
        duration = median_ms(lambda turn: server.call(*turn), turns[start : start + 40])
        server.wait_for_vectors()
        return duration

    return medians([tuple(store_ms(server, start) for server in servers) for start in range(0, 360, 40)])


def searching(corpus: Corpus) -> None:
    naive = NaiveIndex(corpus, MEDIUM)
    with serve(corpus.store(MEDIUM)) as server:
        server.wait_for_vectors()
        measured = beside(server, lambda query: naive.search(query, scan=False))
        report_ratio("search at 100,000 / embedding and FTS5 OR", *measured, at_most=1.2)

    naive = NaiveIndex(corpus, LARGE)
    with serve(corpus.store(LARGE)) as server:
        first = median_ms(lambda query: server.call("search", {"query": query}), questions()[:1])
        report(
            "seconds from launch to first results at 1,000,000", (server.start_ms + first) / 1000, at_most=3
        )
        measured = beside(server, lambda query: naive.search(query, scan=True))
        report_ratio("search at 1,000,000 / those and a float32 scan", *measured, at_most=0.17)
        report("peak MB at 1,000,000", resident_mb(server.process.pid, "VmHWM"), at_most=300)
        report("recall@10 at 1,000,000", planted_recall(corpus, server), at_least=0.8)


def starting_and_storing(corpus: Corpus, scratch: Path) -> None:
    paths = [Path(shutil.copy(corpus.store(size), scratch / f"copy-{size}.db")) for size in (LARGE, SMALL)]

    def start_ms(path: Path) -> float:
        with serve(path) as server:
            return server.start_ms

    # A tenth is allowed for the noise between two runs of one thing.
    starts = medians([tuple(map(start_ms, paths)) for _ in range(11)])
    report_ratio("start to tool list at 1,000,000 / at 1,000", *starts, at_most=1.1)
    notes = [{"content": item["text"]} for item in datasets.load("locomo-dev")[1]["items"][:60]]
    with serve(paths[0]) as large, serve(paths[1]) as small:
        turns = storing_in_turn([large, small])
        captures = [median_ms(partial(server.call, "capture"), notes) for server in (large, small)]
    report_ratio("store_dialog_turn at 1,000,000 / at 1,000", *turns, at_most=2)
    report_ratio("capture, with its look for similar ones, likewise", *captures, at_most=2)


def planted_recall(corpus: Corpus, server: Server) -> float:
    """Recall@10 for the real conversation that lies among all the other memories of the namespace."""
    ids = {"bench": {item["id"]: item["id"] for item in corpus.planted["items"]}}
    return recall.score(server, ids, [(corpus.planted, "bench")])[0]


def embedding(corpus: Corpus, scratch: Path) -> None:
    items = [item for scope in datasets.load("locomo-dev") for item in scope["items"]]
    with Server([*TRINITAS, "--db", str(scratch / "backlog.db")], TRINITAS_EMBEDDINGS="off") as server:
        for item in items * 3:
            server.call(*datasets.storing(item))
    texts = [f"{item['speaker']}: {item['text']}" for item in items[::3]]
    bare = len(texts) / median_ms(corpus.embedder.documents, [texts] * 3) * 1000

    with serve(scratch / "backlog.db") as server:
        while server.call("ping_mcp", {})["pending_embeddings"] == 3 * len(items):
            time.sleep(0.1)
        before, started, searches = server.call("ping_mcp", {})["pending_embeddings"], time.monotonic(), []
        for query in questions()[:40]:
            time.sleep(0.3)
            searches.append(
                median_ms(lambda text: server.call("search", {"query": text, "limit": 10}), [query])
            )
        rate = (before - server.call("ping_mcp", {})["pending_embeddings"]) / (time.monotonic() - started)
    report_ratio("background embedding / the bare model", rate, bare, "turns/s", at_least=0.7)
    report("median ms of a search meanwhile", statistics.median(searches))


if __name__ == "__main__":
    with scratch_home() as home:
        kept = Path(sys.argv[1]) if sys.argv[1:] else home
        kept.mkdir(exist_ok=True)
        stores = Corpus(kept)
        beside_the_last_release(stores)
        searching(stores)
        starting_and_storing(stores, home)
        embedding(stores, home)
