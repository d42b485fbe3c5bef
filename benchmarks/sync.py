"""Sync two machines through a folder: the first time, later, and the folder's size after many syncs."""

import contextlib
import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import medians, report_ratio, scratch_home
from benchmarks.large_stores import made_up_texts
from benchmarks.moving import run
from trinitas import Memory
from trinitas.sync.machines import setup, sync

LARGE, SMALL, SYNCS, ROUNDS = 100_000, 1000, 1000, 40


def filled(database: Path, texts: list[str]) -> Path:
    export = database.with_suffix(".ndjson")
    with export.open("w", encoding="utf-8") as file:
        for number, text in enumerate(texts):
            record = {"trinitas": 1, "id": random.randbytes(6).hex(), "ns": "shop", "content": text}
            print(json.dumps(record | {"tags": [f"t{number % 50}"]}), file=file)
    run("import", export, "--db", database)
    return database


def timed(action: Callable[..., float], *arguments: object) -> tuple[float, float]:
    """The seconds that some commands took, and their processor time, which a busy machine changes less."""
    before = sum(os.times()[2:4])
    return action(*arguments), sum(os.times()[2:4]) - before


def first_sync(database: Path, count: int) -> float:
    """Seconds to set up a sync, and to join it with an empty store."""
    folder, key, other = (database.with_suffix(suffix) for suffix in (".folder", ".key", ".other"))
    seconds = run("sync", "setup", folder, "--db", database)[0]
    key.write_text(run("sync", "key", "--db", database)[2])
    joining, _, output = run("sync", "setup", folder, "--key-file", key, "--db", other, "--json")
    if json.loads(output)["received"] != count:
        raise RuntimeError("the sync is not whole")
    return seconds + joining


def export_and_import(database: Path) -> float:
    export = database.with_suffix(".export.ndjson")
    seconds = run("export", export, "--db", database, "--ns", "shop")[0]
    return seconds + run("import", export, "--db", database.with_suffix(".imported"), "--mine")[0]


@contextlib.contextmanager
def machines(database: Path) -> Iterator[tuple[Memory, Memory]]:
    options = {"ns": "shop", "use": "brief", "embeddings": "off"}
    with Memory(database, **options) as one, Memory(database.with_suffix(".other"), **options) as other:
        yield one, other


def later_sync(one: Memory, other: Memory, texts: Iterator[str]) -> float:
    """Milliseconds to send ten new memories and to receive them."""
    for _ in range(10):
        one.create(next(texts))
    started = time.perf_counter()
    if (sync.sync(one).sent, sync.sync(other).received) != (10, 10):
        raise RuntimeError("the sync is not whole")
    return (time.perf_counter() - started) * 1000


def folder_kb(memory: Memory) -> float:
    return sum(file.stat().st_size for file in Path(setup.running(memory.settings).folder).iterdir()) / 1000


def sizes(home: Path, pair: tuple[Memory, Memory], texts: Iterator[str]) -> tuple[float, float]:
    """The folder's size after two machines took turns, and that of a new sync of the same memories."""
    ids = [one.id for one in pair[0].page(limit=500)]
    for number in range(SYNCS):
        memory = pair[number % 2]
        for id in random.sample(ids[number % 2 :: 2], 3):  # its own half, so that none is in conflict
            memory.update(id, content=next(texts))
        memory.create(next(texts))
        sync.sync(memory)
    sync.sync(pair[0])
    run("export", home / "all.ndjson", "--db", pair[0].settings.db, "--ns", "shop")
    run("import", home / "all.ndjson", "--db", home / "fresh.db", "--mine")
    with Memory(home / "fresh.db", use="brief", embeddings="off") as fresh:
        setup.start(fresh.store, home / "fresh.folder")
        sync.sync(fresh)
        return folder_kb(pair[0]), folder_kb(fresh)


def main(count: int = LARGE) -> None:
    random.seed(1)
    texts = iter(made_up_texts(count + SMALL + 4 * SYNCS + 20 * ROUNDS))
    with scratch_home() as home:
        large = filled(home / "large.db", [next(texts) for _ in range(count)])
        small = filled(home / "small.db", [next(texts) for _ in range(SMALL)])
        by_hand, synced = timed(export_and_import, large), timed(first_sync, large, count)
        for clock, *pair in zip(("elapsed", "processor"), synced, by_hand, strict=True):
            report_ratio(f"first sync / export and import, {clock}", *pair, "s", at_most=1.5)
        first_sync(small, SMALL)
        with machines(large) as many, machines(small) as few:
            rounds = [(later_sync(*many, texts), later_sync(*few, texts)) for _ in range(ROUNDS)]
            report_ratio(f"sync of ten at {count:,} / at {SMALL:,}", *medians(rounds), at_most=2)
            report_ratio(f"folder after {SYNCS:,} syncs / fresh", *sizes(home, few, texts), "kB", at_most=2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
