"""PostgreSQL beside SQLite: speed and recall. The server is a real one, on loopback.

Usage: scripts/bench postgres [FOLDER [SIZE...]]. The sizes are 100000 and 1000000 unless given. A FOLDER
keeps the SQLite stores, and may be the one that the `scale` and `coding` benchmarks use.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from benchmarks import coding, datasets, recall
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
)
from benchmarks.large_stores import Corpus
from benchmarks.scale import LARGE, MEDIUM, questions, serve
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
    asked = json.loads(datasets.path_of("coding/questions.json").read_bytes())
    asked = [one for one in asked if one["kind"] not in coding.NEED_TOOL_CALLS]
    with Server([*TRINITAS, "--db", str(store), "--detail", "brief"], TRINITAS_BACKUPS="0") as server:
        server.wait_for_vectors()
        return coding.answered(asked, [coding.reply_to(server, one["question"]) for one in asked], 2000)


def planted_recall(corpus: Corpus, server: Server) -> float:
    """Recall@10 for the real conversation that lies among all the other memories of the namespace."""
    ids = {"bench": {item["id"]: item["id"] for item in corpus.planted["items"]}}
    return recall.score(server, ids, [(corpus.planted, "bench")])[0]


def speed(corpus: Corpus, size: int, url: str, path: Path) -> None:
    turns = [datasets.storing(item) for item in datasets.load("locomo-dev")[1]["items"]]
    with serve(url) as postgres, serve(path) as sqlite:
        recalls = []
        for server in (postgres, sqlite):
            server.wait_for_vectors()
            recalls.append(planted_recall(corpus, server))
        report_recall(f"recall@10 in one namespace of {size:,}", *recalls)

        def on_sqlite(query: str) -> None:
            sqlite.call("search", {"query": query, "limit": 10})

        searches = search_beside(postgres, on_sqlite, questions(), {"limit": 10})
        report_ratio(f"search at {size:,} / SQLite's", *searches, at_most=2.5)

        def store_ms(server: Server, start: int) -> float:
            duration = median_ms(lambda turn: server.call(*turn), turns[start : start + 40])
            server.wait_for_vectors()
            return duration

        rounds = [(store_ms(postgres, start), store_ms(sqlite, start)) for start in range(0, 360, 40)]
        report_ratio(f"store_dialog_turn at {size:,} / SQLite's", *medians(rounds), at_most=2.5)
        peaks = [resident_mb(server.process.pid, "VmHWM") for server in (postgres, sqlite)]
        report_ratio(f"peak RAM at {size:,} / SQLite's", *peaks, "MB")


def main(home: Path, kept: Path, sizes: list[int], server: Postgres) -> None:
    on_sqlite = locomo_recall(home / "locomo.db")
    report_recall("LoCoMo recall@10", locomo_recall(new_store(server.url)), on_sqlite)
    if not (kept / "coding.db").exists():
        coding.import_sessions(kept / "coding.db", home)
    answered = coding_answers(kept / "coding.db")
    report_recall("coding answers", coding_answers(copied(kept / "coding.db", server)), answered)

    corpus = Corpus(kept)
    for size in sizes:
        path = Path(shutil.copy(corpus.store(size), home / "large.db"))
        url = copied(path, server)
        speed(corpus, size, url, path)
        report_recall(f"LoCoMo, small namespaces beside {size:,}", locomo_recall(url), on_sqlite)


if __name__ == "__main__":
    with scratch_home() as scratch, Postgres(**SERVER_SETTINGS) as running:
        folder = Path(sys.argv[1]) if sys.argv[1:] else scratch
        folder.mkdir(exist_ok=True)
        main(scratch, folder, list(map(int, sys.argv[2:])) or [MEDIUM, LARGE], running)
