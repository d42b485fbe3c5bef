"""Whether memory knows what is still true: corrections, this project's own history, and the cost of checks.

Usage: scripts/bench staleness [FOLDER]. A FOLDER gets the memories of the history with their marks, to label.
"""

import ast
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import TRINITAS, Server, report, report_ratio, scratch_home
from trinitas import Memory
from trinitas.hooks import context
from trinitas.hooks.injector import FIRST_PROMPT_CHARACTERS
from trinitas.memory import staleness
from trinitas.results import shapes
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import Sessions

HERE = Path(__file__).parent
FIRST_RELEASE = "a1827f9"
NAME_OF_CODE = r"(?<=`)\w+(?=`)|[\w/]+\.\w+|\w*_\w+"
FILES, NOTES, COMMITS, ROUNDS = 50_000, 1000, 50, 400


def git(*arguments: object) -> str:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    return subprocess.check_output(["git", *identity, *map(str, arguments)], text=True, encoding="utf-8")


def corrections() -> None:
    """Store all 80 pairs in one namespace, and ask each pair's question."""
    sets = json.loads((HERE / "corrections.json").read_bytes())
    pairs = [pair for some in sets.values() for pair in some]
    with Memory(ns="pairs") as memory:
        memory.search("load the model")
        for pair in pairs:
            pair["old"] = memory.capture(pair["earlier"]).id
        for pair in pairs:
            saved = memory.capture(pair["later"])
            pair["new"], pair["shown"] = saved.id, pair["old"] in [one.id for one in saved.similar]
        while memory.pending_embeddings():
            time.sleep(0.1)
        for pair in pairs:
            pair["is_first"] = memory.search(pair["question"])[0].id == pair["new"]
            for how in ("meaning", "keywords"):
                found = Sessions(memory).reminders(Prompt(pair["question"]), [], by_meaning=how == "meaning")
                told = [item["id"] for item in context.reminders(found, FIRST_PROMPT_CHARACTERS)[1]]
                pair[f"told by {how}"] = pair["new"] in told
                pair[f"only the earlier told by {how}"] = pair["old"] in told and pair["new"] not in told

    for name, some in sets.items():
        report(f"{name}: capture shows the earlier as similar", statistics.mean(one["shown"] for one in some))
        for field in ("is_first", *(field for field in some[0] if "told" in field)):
            report(f"{name}, held out: {field}", statistics.mean(pair[field] for pair in some[1::2]))


def names_in_checkout() -> set[str]:
    """Every path, with and without its leading folders, and every word in the source."""
    paths = [path.split("/") for path in git("ls-files").splitlines()]
    source = git("grep", "-h", "", "--", "*.py", "*.js", "*.sql")
    return {"/".join(path[start:]) for path in paths for start in range(len(path))} | set(
        re.findall(r"\w+", source)
    )


def notes_on_definitions() -> Iterator[str]:
    """A note for each function and class that has a docstring."""
    for path in Path("trinitas").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and (text := ast.get_docstring(node)):
                yield f"`{node.name}` in {path.as_posix()}: {text.splitlines()[0]}"


def own_history(scratch: Path, kept: Path) -> None:
    """Remember the log, the docs and the docstrings of the first release, and check them at today's head."""
    git("clone", "--quiet", HERE.parent, scratch / "clone")
    os.chdir(scratch / "clone")
    head = git("rev-parse", "HEAD").strip()
    git("switch", "--quiet", "--force-create", "main", FIRST_RELEASE)
    subprocess.run([TRINITAS[0], "learn"], check=True, capture_output=True)
    with Memory(embeddings="off") as memory:
        for page in [Path("README.md"), *Path("docs").glob("*.md")]:
            for paragraph in filter(str.strip, re.split(r"\n\n|\n(?=[-|] )", page.read_text("utf-8"))):
                memory.capture(paragraph)
        for note in notes_on_definitions():
            memory.create(note, "docstring")
        names_then = names_in_checkout()
        git("merge", "--quiet", "--ff-only", head)
        lost = names_then - names_in_checkout()
        checked = staleness.marked(memory.store, memory.page(ns=memory.ns, limit=100_000), timeout=600)

    for name, is_docstring in (("log and docs", False), ("docstrings", True)):
        some = [one for one in checked if (one.type == "docstring") == is_docstring]
        naming_lost = [one for one in some if lost & {*one.refs, *re.findall(NAME_OF_CODE, one.content)}]
        report(f"{name}: memories with a mark", sum(bool(one.stale or one.moved) for one in some))
        marked = statistics.mean(bool(one.stale or one.moved) for one in naming_lost)
        report(f"{name}: marked, of those naming lost code", marked, at_least=0.85, of=str(len(naming_lost)))
        items = [{"text": one.content, "refs": one.refs} | shapes.marks(one) for one in some]
        (kept / f"{name}.json").write_text(json.dumps(items, indent=1), encoding="utf-8")


def large_repository(scratch: Path) -> None:
    """Search notes that each name a file and a function, in a repository where a tenth of those are gone."""
    git("init", "--quiet", "--initial-branch=main", scratch / "large")
    os.chdir(scratch / "large")
    paths = [Path(f"part{number % 200}/module{number}.py") for number in range(FILES)]
    for number, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"def handle_{number}(request):\n    return {number}\n", encoding="utf-8")
    git("add", "--all")
    git("commit", "--quiet", "--message=Start")
    chance = random.Random(0)
    vocabulary = sorted(set(re.findall(r"[a-z]{5,}", (HERE / "sample_notes.json").read_text("utf-8"))))
    with Memory(embeddings="off") as memory:
        for number in range(NOTES):
            memory.capture(f"handle_{number} in {paths[number]} {' '.join(chance.sample(vocabulary, 12))}.")
    for number in range(COMMITS):
        git("rm", "--quiet", paths[20 * number], paths[20 * number + 10])
        git("commit", "--quiet", "--message=Delete two")

    queries = [" ".join(chance.sample(vocabulary, 4)) for _ in range(ROUNDS)]
    with Server(TRINITAS) as checked, Server(TRINITAS, TRINITAS_CODE_CHECKS="off") as unchecked:
        checked.wait_for_vectors()
        started = time.perf_counter()
        subprocess.run([TRINITAS[0], "tidy"], check=True, capture_output=True)
        report("large repository: the first check of all notes, in seconds", time.perf_counter() - started)
        timings: tuple[list[float], list[float]] = ([], [])
        marks = 0
        for query in queries:
            for server, spent in zip((checked, unchecked), timings, strict=True):
                started = time.perf_counter()
                reply = server.ask("tools/call", {"name": "search", "arguments": {"query": query}})
                spent.append(1000 * (time.perf_counter() - started))
                marks += sum("stale" in hit for hit in reply["structuredContent"]["results"])
    report("large repository: stale hits in a search", marks / ROUNDS)
    report_ratio(
        "large repository: search with checks / without", *map(statistics.median, timings), at_most=1.2
    )


if __name__ == "__main__":
    with scratch_home() as home:
        folder = Path(sys.argv[1]).absolute() if sys.argv[1:] else home
        folder.mkdir(exist_ok=True)
        del os.environ["TRINITAS_NS"]
        corrections()
        own_history(home, folder)
        large_repository(home)
        os.chdir(HERE)
