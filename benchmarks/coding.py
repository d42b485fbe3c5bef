"""Questions about real coding sessions: how soon the answer comes in what the agent reads, and how fast.

Usage: scripts/bench coding [FOLDER]. Embedding the sessions takes a few minutes; a FOLDER keeps the store.
"""

import json
import re
import statistics
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import TRINITAS, Server, report, report_ratio, scratch_home, search_beside
from trinitas.embedding import embedders
from trinitas.settings import Settings

NEED_TOOL_CALLS = ("how", "plan")
"""The answers to these kinds of question are mostly in commands and plans. `learning.py` asks them."""


def import_sessions(store: Path, scratch: Path) -> None:
    with tarfile.open(datasets.path_of("coding/sessions.tar.xz")) as archive:
        archive.extractall(scratch, filter="data")
    command = [TRINITAS[0], "import", scratch / "sessions", "--db", store, "--ns", "bench"]
    subprocess.run(command, capture_output=True, check=True)


def reply_to(server: Server, query: str) -> str:
    """The text that the agent is given."""
    return server.ask("tools/call", {"name": "search", "arguments": {"query": query}})["content"][0]["text"]


def first_place(needles: list[str], text: str) -> float:
    """Where the first of these strings is in a text, ignoring case, spaces and signs. Infinite if nowhere."""

    def bare(some: str) -> str:
        return re.sub(r"\\[nt]|[\W_]", "", some.lower())

    places = (bare(text).find(bare(needle)) for needle in needles)
    return min((place for place in places if place >= 0), default=float("inf"))


def answered(questions: list[dict], replies: list[str], characters: int) -> float:
    pairs = zip(questions, replies, strict=True)
    return statistics.mean(
        first_place(one["answers"], reply[:characters]) < characters for one, reply in pairs
    )


def measure(store: Path, detail: str) -> None:
    questions = json.loads(datasets.path_of("coding/questions.json").read_bytes())
    questions = [one for one in questions if one["kind"] not in NEED_TOOL_CALLS]
    asked = [one["question"] for one in questions]
    is_brief = detail == "brief"
    with Server([*TRINITAS, "--db", str(store), "--detail", detail]) as server:
        server.wait_for_vectors()
        replies = [reply_to(server, query) for query in asked]
        timings = search_beside(server, embedders.load(Settings.load(), lambda: None).query, asked, {})

    sizes = list(map(len, replies))
    content = sum(len(hit["content"]) for reply in replies for hit in json.loads(reply)["results"])
    current_first = statistics.mean(
        first_place(one["answers"], reply) < first_place(one["stale"], reply)
        for one, reply in zip(questions, replies, strict=True)
        if one.get("stale")
    )
    rows = [
        ("answer within 2,000 characters", answered(questions, replies, 2000), {"at_least": 0.6}),
        ("answer within 6,000 characters", answered(questions, replies, 6000), {}),
        ("the current answer before any outdated one", current_first, {}),
        ("characters in the mean reply", statistics.mean(sizes), {}),
        ("characters in the longest reply", max(sizes), {"at_most": 6000}),
        ("share that is not content", 1 - content / sum(sizes), {"at_most": 0.2}),
    ]
    for name, value, target in rows:
        report(f"{detail}: {name}", value, **(target if is_brief else {}))
    report_ratio(f"{detail}: search / embedding the query", *timings, **({"at_most": 3} if is_brief else {}))


if __name__ == "__main__":
    with scratch_home() as home:
        kept = Path(sys.argv[1]) if sys.argv[1:] else home
        kept.mkdir(exist_ok=True)
        if not (kept / "coding.db").exists():
            import_sessions(kept / "coding.db", home)
        measure(kept / "coding.db", "brief")
        measure(kept / "coding.db", "full")
