"""What each screen of the viewer costs at 100,000 memories, beside the first release's viewer.

Usage: scripts/bench viewer [FOLDER]. With a folder, the two stores are kept there for the next run.

Chromium opens each screen in both viewers, and the API requests that it makes are then sent again. Their
cost is the viewer's processor time, which Linux reports. A screen that the first release lacks is compared
with the screen that it opened on.
"""

import contextlib
import json
import os
import random
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

import httpx
import msgspec

from benchmarks.harness import report_ratio, scratch_home
from benchmarks.large_stores import made_up_texts
from tests.browser.chromium import chromium
from trinitas.sessions.injection_log import Injection

ROOT = Path(__file__).parents[1]
RELEASE = "a1827f9"
MEMORIES = 100_000
SESSION_LENGTH = 100
LOGGED_SESSIONS = 500
ROUNDS = 15
START = 1_735_689_600  # a year of work follows
STEPS = {"turn": 50, "command": 25, "edit": 8, "read": 6, "commit": 1}
NOTES = {"decision": 4, "note": 4, "task": 1, "handoff": 0.2}

COMMAND_LINE = "from trinitas.cli import main; main()"
REVIEWS_AND_LINKS = """
from trinitas import Memory, Reviews
with Memory(ns="bench") as memory:
    for number in range(1000):
        memory.link(f"m{99_000 + number}", f"m{98_000 + number // 8}")
    reviews = Reviews.over(memory)
    for number in range(100):
        review = reviews.begin("work", f"Review {number}")
        for name in review.pending if number % 2 else ():
            reviews.submit(review.id, name, [{"severity": "low", "summary": "It lacks a test."}])
"""

SCREENS = {  # its address now, and in the first release
    "Memories": ("memories?", "memories?"),
    "A search": ("memories?q=family+pai", "memories?q=family+pai"),
    "A search with a memory open": ("memories?q=family&id=m5001", "memories?q=family&id=m5001"),
    "Decisions": ("decisions?", "decisions?"),
    "Tasks": ("tasks?", "tasks?"),
    "Reviews": ("reviews?", "reviews?"),
    "Graph": ("graph?", "graph?"),
    "Timeline / conversations": ("timeline?", "conversations?"),
    "A session / a conversation": ("session?session=s700", "conversations?session=s700"),
    "Pinned (new)": ("pinned?", "memories?"),
    "Archived (new)": ("archived?", "memories?"),
    "Files (new)": ("files?", "memories?"),
    "A file (new)": ("file?path=src/part0.py", "memories?"),
    "Told to agents (new)": ("told?", "memories?"),
    "Next briefing (new)": ("briefing?", "memories?"),
    "Needs a look (new)": ("tidy?", "memories?"),
}


def records() -> Iterator[dict]:
    """Sessions of talk and activity with a digest each, among notes, tasks and handoffs."""
    chance, kinds = random.Random(0), STEPS | NOTES
    for number, text in enumerate(made_up_texts(MEMORIES)):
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


def command(code: Path, home: Path, *arguments: object, script: str = COMMAND_LINE) -> dict:
    """The options for `subprocess` that run the Trinitas in the folder `code`."""
    env = os.environ | {"PYTHONPATH": str(code), "TRINITAS_HOME": str(home), "TRINITAS_EMBEDDINGS": "off"}
    program = [sys.executable, "-c", script, *map(str, arguments)]
    return {"args": program, "env": env, "cwd": code, "stdout": subprocess.PIPE, "text": True}


def prepare(folder: Path) -> None:
    """Unpack the first release, and let each version import the same memories."""
    subprocess.run(["git", "archive", "--output", folder / "release.tar", RELEASE], cwd=ROOT, check=True)
    with tarfile.open(folder / "release.tar") as archive:
        archive.extractall(folder / "release")
    (folder / "all.ndjson").write_text("".join(f"{json.dumps(record)}\n" for record in records()))
    for code, home in ((ROOT, folder / "now"), (folder / "release", folder / "then")):
        subprocess.run(**command(code, home, "import", folder / "all.ndjson"), check=True)
        subprocess.run(**command(code, home, script=REVIEWS_AND_LINKS), check=True)
    (folder / "now/hooks").mkdir(exist_ok=True)
    for session in range(1000 - LOGGED_SESSIONS, 1000):
        told = [[(f"m{session * 50 + 4 * one + n}", "briefing") for n in range(4)] for one in range(5)]
        log = [
            Injection("2025-12-01T09:00:00Z", f"s{session}", "SessionStart", 500, one, "bench")
            for one in told
        ]
        (folder / f"now/hooks/{session}.injected").write_bytes(msgspec.json.Encoder().encode_lines(log))


class Viewer(contextlib.AbstractContextManager):
    def __init__(self, code: Path, home: Path) -> None:
        self._process = subprocess.Popen(**command(code, home, "viewer", "--port", "0"))
        self._link = self._process.stdout.readline().strip()
        token = self._link.partition("=")[2]
        self._client = httpx.Client(headers={"authorization": f"Bearer {token}"}, timeout=600)
        self._totals_ms = 0.0

    def __exit__(self, *exception: object) -> None:
        self._process.terminate()
        self._process.wait()

    def requests_of(self, page, place: str) -> list[str]:
        """The API requests that a screen makes when it is opened afresh."""
        page.goto("about:blank")
        page.goto(f"{self._link}#/{place}&ns=bench")
        page.wait_for_selector("html:not([data-busy]) #view *", timeout=600_000)
        page.wait_for_selector("#facets a, .side select")  # the totals have come too
        if "id=" in place:
            page.wait_for_selector("aside dl")
        urls = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
        return list(dict.fromkeys(url for url in urls if "/api/" in url))

    def cost(self, urls: list[str]) -> tuple[float, float]:
        """What a screen costs when it is opened afresh, and when the page has the totals already."""
        own = self.milliseconds([url for url in urls if "/overview" not in url])
        self._totals_ms = self._totals_ms or self.milliseconds([url for url in urls if "/overview" in url])
        return self._totals_ms + own, own

    def milliseconds(self, urls: list[str], rounds: int = ROUNDS) -> float:
        """The processor time that one round of these requests takes."""
        before = self._processor_ms()
        for url in urls * rounds:
            self._client.get(url).raise_for_status()
        return (self._processor_ms() - before) / rounds

    def _processor_ms(self) -> float:
        user, system = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")


def compare(folder: Path) -> None:
    with Viewer(ROOT, folder / "now") as now, Viewer(folder / "release", folder / "then") as then:
        with chromium() as browser:
            page = browser.new_page()
            ours = {new: now.requests_of(page, new) for new, _ in SCREENS.values()}
            theirs = {old: then.requests_of(page, old) for old in {old for _, old in SCREENS.values()}}
        baselines = {old: then.cost(urls) for old, urls in theirs.items()}
        for name, (new, old) in SCREENS.items():
            (whole, own), (whole_then, own_then) = now.cost(ours[new]), baselines[old]
            report_ratio(name, whole, whole_then, at_most=2)
            report_ratio("  without the totals", own, own_then)
        thorough = [f"{url}&thorough=true" for url in ours["tidy?"] if "concerns" in url]
        report_ratio(
            "Look further back, on request", now.milliseconds(thorough, 1), baselines["memories?"][0]
        )


if __name__ == "__main__":
    with scratch_home() as scratch:
        folder = Path(sys.argv[1]).absolute() if sys.argv[1:] else scratch
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "now/hooks").exists():
            prepare(folder)
        compare(folder)
