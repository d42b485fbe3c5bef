"""What each screen of the viewer costs at 100,000 memories, beside the last release's viewer.

Usage: scripts/bench viewer [--against COMMIT] [--memories COUNT] [FOLDER]. With a folder, the other
version and both stores are kept there for the next run. This version's is made anew if the schema changes.

Chromium opens each screen of both viewers' menus, and the API requests that it makes are then sent again,
to each viewer in turn. Their cost is the viewer's processor time, which Linux reports. The screens that
the other version lacks are listed last, each against the screen that it opens on.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sysconfig
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import httpx
import msgspec

from benchmarks import last_release
from benchmarks.harness import report_ratio, scratch_home
from benchmarks.large_stores import made_up_texts
from benchmarks.last_release import Version
from tests.browser.chromium import chromium, settled
from trinitas.sessions.injection_log import Injection

MEMORIES = 100_000
SESSION_LENGTH = 100
ROUNDS = 15
START = 1_735_689_600  # a year of work follows
STEPS = {"turn": 50, "command": 25, "edit": 8, "read": 6, "commit": 1}
NOTES = {"decision": 4, "note": 4, "task": 1, "handoff": 0.2, "rule": 0.1}
PATIENCE_SECONDS = 600

REVIEWS_AND_LINKS = """
import sys
from trinitas import Memory, Reviews
count = int(sys.argv[1])
with Memory(ns="bench") as memory:
    for number in range(1000):
        memory.link(f"m{count - 1000 + number}", f"m{count - 2000 + number // 8}")
    reviews = getattr(Reviews, "over", Reviews)(memory)  # the first is its name up to 7ce0e30
    for number in range(100):
        review = reviews.begin("work", f"Review {number}")
        for name in review.pending if number % 2 else ():
            reviews.submit(review.id, name, [{"severity": "low", "summary": "It lacks a test."}])
"""

BEYOND_THE_MENU = {
    "A search": "memories?q=family+pai",
    "A search with a memory open": "memories?q=family&id=m1001",
    "A session": "session?session=s7",
    "A file": "file?path=src/part0.py",
    "Look further back": "tidy?thorough=yes",
}


def records(count: int) -> Iterator[dict]:
    """Sessions of talk and activity with a digest each, among notes, tasks and handoffs."""
    chance, kinds = random.Random(0), STEPS | NOTES
    for number, text in enumerate(made_up_texts(count)):
        session, step = divmod(number, SESSION_LENGTH)
        (type,) = chance.choices(list(kinds), list(kinds.values()))
        type = "session" if step == SESSION_LENGTH - 1 else type
        record = {"trinitas": 1, "id": f"m{number}", "ns": "bench", "type": type, "content": text}
        record["created_at"] = START + session * 31_000 + step * 40
        if type not in NOTES:
            record |= {"session_id": f"s{session}", "branch": f"work-{session // 5}"}
        if type == "turn":
            record["role"] = chance.choice(["user", "assistant", "assistant", "assistant"])
        elif type in ("edit", "read", "session"):
            record["refs"] = [f"src/part{int(chance.expovariate(1 / 60))}.py" for _ in range(2)]
        elif type in ("task", "handoff"):
            record["status"] = chance.choice(["in_progress", "done", "done", "done"])
        elif type in NOTES:
            record["tags"] = [f"area{chance.randrange(30)}"]
        yield record


def fill(version: Version, count: int) -> None:
    """Let a version import the memories, unless it has. The later half of the sessions get hooks' logs."""
    if (version.home / "filled").exists():
        return
    shutil.rmtree(version.home, ignore_errors=True)
    (version.home / "hooks").mkdir(parents=True)
    source = version.home / "all.ndjson"
    source.write_text("".join(f"{json.dumps(record)}\n" for record in records(count)))
    version.run("import", str(source))
    script = [Path(version.program).with_name("python"), "-c", REVIEWS_AND_LINKS, str(count)]
    subprocess.run(
        script, env=os.environ | {"TRINITAS_HOME": str(version.home)}, cwd=version.home, check=True
    )
    sessions = count // SESSION_LENGTH
    for session in range(sessions // 2, sessions):
        told = [[(f"m{session * 50 + 4 * one + n}", "briefing") for n in range(4)] for one in range(5)]
        log = [
            Injection("2025-12-01T09:00:00Z", f"s{session}", "SessionStart", 500, one, "bench")
            for one in told
        ]
        (version.home / f"hooks/{session}.injected").write_bytes(msgspec.json.Encoder().encode_lines(log))
    source.rename(version.home / "filled")


class Viewer(contextlib.AbstractContextManager):
    """One version's running viewer."""

    def __init__(self, version: Version) -> None:
        self._process = subprocess.Popen(
            [version.program, "viewer", "--port", "0"],
            env=os.environ | {"TRINITAS_HOME": str(version.home)},
            cwd=version.home,  # outside any checkout
            stdout=subprocess.PIPE,
            text=True,
        )
        self._link = self._process.stdout.readline().strip()
        token = self._link.partition("=")[2]
        self._client = httpx.Client(headers={"authorization": f"Bearer {token}"}, timeout=PATIENCE_SECONDS)

    def __exit__(self, *exception: object) -> None:
        self._process.terminate()
        self._process.wait()

    def screens(self, page) -> dict[str, list[str]]:
        """By each screen's name, the API requests that it makes when it is opened afresh."""
        self._open(page, "timeline?")
        entries = page.get_by_role("navigation", name="Screens").get_by_role("link").all()
        menu = {one.inner_text().splitlines()[0]: one.get_attribute("href")[2:] for one in entries}
        places = {name: place.removesuffix("ns=bench") for name, place in menu.items()} | BEYOND_THE_MENU
        return {name: self._open(page, place) for name, place in places.items()}

    def _open(self, page, place: str) -> list[str]:
        page.goto("about:blank")
        page.goto(f"{self._link}#/{place}&ns=bench")
        settled(page).wait_for_selector("#view h1")
        urls = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
        return list(dict.fromkeys(url for url in urls if "/api/" in url))

    def milliseconds(self, urls: list[str]) -> float:
        """The processor time that these requests take."""
        clock = ~self._process.pid << 3 | 2  # what `clock_getcpuclockid` gives; Python lacks that function
        before = time.clock_gettime(clock)
        for url in urls:
            self._client.get(url).raise_for_status()
        return (time.clock_gettime(clock) - before) * 1000


def report_in_turn(name: str, *both: tuple[Viewer, list[str]], **target: float) -> None:
    """Report one viewer's median cost over the other's, with and without the store's totals."""
    rounds = []
    for _ in range(ROUNDS):
        costs = []
        for viewer, urls in both:
            totals = [url for url in urls if "/overview" in url or "/facets" in url]
            own = viewer.milliseconds([url for url in urls if url not in totals])
            costs += [own + viewer.milliseconds(totals), own]
        rounds.append(costs)
    whole, own, whole_then, own_then = map(statistics.median, zip(*rounds, strict=True))
    report_ratio(name, whole, whole_then, **target)
    report_ratio("  without the totals", own, own_then)


def compare(today: Version, other: Version) -> None:
    with Viewer(today) as now, Viewer(other) as then:
        with chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            ours, theirs = now.screens(page), then.screens(page)
        for name in ours:
            if name in theirs:
                report_in_turn(name, (now, ours[name]), (then, theirs[name]), at_most=1)
        if new := [name for name in ours if name not in theirs]:
            print("\nNew screens, against the other version's Timeline")
        for name in new:
            report_in_turn(name, (now, ours[name]), (then, theirs["Timeline"]))
        if gone := [name for name in theirs if name not in ours]:
            print(f"\nOnly in the other version: {', '.join(gone)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--against", default=last_release.COMMIT, metavar="COMMIT")
    parser.add_argument("--memories", default=MEMORIES, type=int, metavar="COUNT")
    options = parser.parse_args()
    if options.memories < 2000:
        parser.error("--memories must be at least 2000.")
    name = ["git", "rev-parse", "--verify", "--short", options.against]  # a branch may move between runs
    commit = subprocess.check_output(name, cwd=last_release.ROOT, text=True).strip()
    with scratch_home() as scratch:
        os.environ["TRINITAS_EMBEDDINGS"] = "off"
        kept = (options.folder or scratch).absolute()
        schema = zlib.crc32((last_release.ROOT / "schema.sql").read_bytes())
        program = str(Path(sysconfig.get_path("scripts"), "trinitas"))
        today = Version(program, kept / f"viewer-now-{schema:08x}-{options.memories}")
        other = Version(last_release.program(kept, commit), kept / f"viewer-{commit}-{options.memories}")
        for version in (today, other):
            fill(version, options.memories)
        compare(today, other)


if __name__ == "__main__":
    main()
