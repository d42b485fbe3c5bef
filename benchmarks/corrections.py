"""Whether the product's own prompts, answered by a model, mark corrections and leave other notes alone.

Usage: scripts/bench corrections [--answers DIR]. Without DIR, it only counts the pairs that are offered.
"""

import argparse
import contextlib
import json
import re
import statistics
import time
from pathlib import Path

from benchmarks.answers import AnswerFolder
from benchmarks.harness import report, scratch_home
from trinitas import Memory
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import Distiller, costs
from trinitas.store import pairs


def store_notes(memory: Memory, labelled: list[dict]) -> None:
    """Store all the earlier notes, then all the later ones, and put their records in place of the texts."""
    memory.search("load the model")
    for side in ("earlier", "later"):
        for pair in labelled:
            pair[side] = memory.get(memory.capture(pair[side]).id)
    while memory.pending_embeddings():
        time.sleep(0.1)


def judge(memory: Memory, folder: AnswerFolder | None) -> None:
    """Answer every batch of pairs. With no model, the verdict on each is that both hold."""
    distiller = Distiller(memory)
    while job := distiller.extract("lesson", or_pairs=True):
        all_hold = {"pairs": {"hold": re.findall(r"(?m)^(\d+): ", job.prompt)}}
        with contextlib.suppress(BadAnswer):  # it is asked again, as far as the product does that
            distiller.submit(job.id, folder.ask(job.prompt) if folder else all_hold)
    if folder:
        folder.close()


def main(answers: Path | None) -> None:
    sets = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    true, false = sets["corrections"], sets["same_subject"]
    with Memory() as memory:
        store_notes(memory, true + false)
        judge(memory, AnswerFolder(answers) if answers else None)
        conflicts = {(one.memory.id, one.other.id) for one in memory.concerns() if one.kind == "conflicting"}
        for pair in true + false:
            earlier, later = pair["earlier"], pair["later"]
            hits = memory.search(pair["question"])
            pair["first"] = hits[0].id == later.id
            pair["marked"] = any(
                (hit.id, hit.newer) == (earlier.id, later.id) for hit in memory.search(earlier.content)
            )
            pair["listed"] = (earlier.id, later.id) in conflicts
            with memory.store.read() as tx:
                pair["offered"] = bool(pairs.state(tx, later.key, earlier.key))
        with memory.store.read() as tx:
            spent = costs.of(tx, memory.ns)

    def share(some: list[dict], field: str) -> float:
        return statistics.mean(pair[field] for pair in some)

    report("corrections offered as a pair", share(true, "offered"))
    report("same subject, offered as a pair", share(false, "offered"))
    report("model calls", spent.calls, of=f"{spent.tokens:,} tokens")
    if answers:
        report("corrections found: the earlier note is marked", share(true, "marked"), at_least=0.85)
        report("corrections that tidy lists", share(true, "listed"))
        report("corrections that are the first hit", share(true, "first"))
        report("false conflicts, on the same subject", share(false, "listed"), at_most=0.05)
        report(
            "conflicts between notes of different pairs",
            len(conflicts) - sum(one["listed"] for one in true + false),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=Path, metavar="DIR", help="where prompts and answers are exchanged")
    arguments = parser.parse_args()
    with scratch_home():
        main(arguments.answers)
