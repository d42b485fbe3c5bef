"""PostgreSQL beside SQLite: speed and recall. The server is a real one, on loopback.

Usage: scripts/bench postgres [FOLDER [SIZE...]]. The sizes are 100000 and 1000000 unless given. A FOLDER
keeps the SQLite stores, and may be the one that the `scale` and `coding` benchmarks use.
"""

import os
import shutil
import sys
import time
from pathlib import Path

from benchmarks import coding, datasets, recall
from benchmarks.harness import Server, median_ms, medians, report, report_ratio, resident_mb, scratch_home
from benchmarks.large_stores import Corpus
from benchmarks.projects import CODING
from benchmarks.scale import LARGE, MEDIUM, planted_recall, questions, serve
from tests.postgres.servers import Postgres, new_store
from trinitas import Memory
from trinitas.backups.store_copy import copy_store
from trinitas.settings import Settings

SERVER_SETTINGS = {"shared_buffers": "4GB", "max_wal_size": "8GB"}


def copied(path: Path, server: Postgres) -> str:
    """Copy a SQLite store to a new one in PostgreSQL, and return its URL."""
    url, started = new_store(server.url), time.monotonic()
    count = copy_store(Settings.load(db=str(path)), Settings.load(db=url))
    seconds = time.monotonic() - started
    with Memory(url, use="brief") as memory, memory.store.read() as tx:
        sizes = f"{tx.database_bytes() / 1e6:.0f} MB, from {path.stat().st_size / 1e6:.0f} MB"
    report(f"seconds to copy and check {count:,}", seconds, of=sizes)
    return url


def report_recall(name: str, on_postgres: float, on_sqlite: float) -> None:
    report(f"lost: {name}", on_sqlite - on_postgres, at_most=0.02, of=f"{on_postgres:.3f}, {on_sqlite:.3f}")


def locomo_recall(store: Path | str) -> float:
    """Store each conversation in a namespace of its own, and ask its questions."""
    talks = [(talk, talk["name"]) for talk in datasets.load("locomo-dev")]
    ids: recall.Ids = {}
    with serve(store) as server:
        for talk, ns in talks:
            recall.store(server, ids, talk, ns)
        server.wait_for_vectors()
        return recall.score(server, ids, talks)[0]


def coding_answers(store: Path | str) -> float:
    asked = CODING.labels("questions")
    with serve(store) as server:
        server.wait_for_vectors()
        return coding.answered(asked, [coding.reply_to(server, one["question"]) for one in asked], 2000)


def call_by_call(servers: list[Server], calls: list[tuple[str, dict]]) -> list[tuple[float, ...]]:
    """The ms of each call on each server. They take turns, so that other work slows them alike."""

    def ms(server: Server, call: tuple[str, dict]) -> float:
        if call[0] == "search":
            time.sleep(0.1)  # the threads of the other server's model spin for a while
        return median_ms(lambda one: server.call(*one), [call])

    return [tuple(ms(server, call) for server in servers) for call in calls]


def storing(servers: list[Server]) -> list[float]:
    """Each server's median time to store a turn. Embedding catches up between bursts."""
    turns, rounds = [datasets.storing(item) for item in datasets.load("locomo-dev")[1]["items"]], []
    for start in range(0, 360, 40):
        rounds += call_by_call(servers, turns[start : start + 40])
        for server in servers:
            server.wait_for_vectors()
    return medians(rounds)


def speed(corpus: Corpus, size: int, url: str, path: Path) -> None:
    with serve(url) as postgres, serve(path) as sqlite:
        recalls = []
        for server in (postgres, sqlite):
            server.wait_for_vectors()
            recalls.append(planted_recall(corpus, server))
        report_recall(f"recall@10 in one namespace of {size:,}", *recalls)

        asked = [("search", {"query": query, "limit": 10}) for query in questions()]
        searches = medians(call_by_call([postgres, sqlite], asked))
        report_ratio(f"search at {size:,} / SQLite's", *searches, at_most=2.5)

        turns = storing([postgres, sqlite])
        report_ratio(f"store_dialog_turn at {size:,} / SQLite's", *turns, at_most=2.5)
        peaks = [resident_mb(server.process.pid, "VmHWM") for server in (postgres, sqlite)]
        report_ratio(f"peak RAM at {size:,} / SQLite's", *peaks, "MB")


def main(home: Path, kept: Path, sizes: list[int], server: Postgres) -> None:
    on_sqlite = locomo_recall(home / "locomo.db")
    report_recall("LoCoMo recall@10", locomo_recall(new_store(server.url)), on_sqlite)
    learnt = CODING.versions(kept)[0].home / "memory.db"
    report_recall("coding answers", coding_answers(copied(learnt, server)), coding_answers(learnt))
    os.environ["TRINITAS_NS"] = "bench"

    corpus = Corpus(kept)
    for size in sizes:
        path = Path(shutil.copy(corpus.store(size), home / "large.db"))
        url = copied(path, server)
        speed(corpus, size, url, path)
        report_recall(f"LoCoMo, small namespaces beside {size:,}", locomo_recall(url), on_sqlite)


if __name__ == "__main__":
    with scratch_home() as scratch, Postgres(**SERVER_SETTINGS) as running:
        folder = Path(sys.argv[1]).absolute() if sys.argv[1:] else scratch
        folder.mkdir(exist_ok=True)
        main(scratch, folder, list(map(int, sys.argv[2:])) or [MEDIUM, LARGE], running)
