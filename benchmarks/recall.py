"""How often search finds the evidence, through a real server's tools, beside the last release.

Usage: scripts/bench recall [FOLDER [RERANKER]]. A FOLDER keeps the store. With a cross-encoder's name or
folder, that is measured too.
"""

import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import datasets, last_release
from benchmarks.harness import Server, report, report_beside, scratch_home
from benchmarks.last_release import Version

TALKS_TUNED_ON = 3

Ids = dict[str, dict[str, str]]
"""For each namespace, the memory of each item."""
Placed = list[tuple[dict, str]]
"""Scopes of a data set, each with its namespace."""


def store(server: Server, ids: Ids, scope: dict, ns: str) -> None:
    for item in scope["items"]:
        tool, arguments = datasets.storing(item)
        ids.setdefault(ns, {})[item["id"]] = server.call(tool, arguments | {"ns": ns})["id"]


def stored_by_release(kept: Path, name: str, scopes: Placed) -> tuple[list[Version], Ids]:
    """Let the last release store some scopes, once. Return both versions, each with a copy of that store."""
    stored, ids_file = Version(last_release.program(kept), kept / name / "stored"), kept / name / "ids.json"
    if not ids_file.exists():
        ids: Ids = {}
        with stored.server(TRINITAS_EMBEDDINGS="off") as server:
            for scope, ns in scopes:
                store(server, ids, scope, ns)
        stored.run("reindex")
        ids_file.write_text(json.dumps(ids), encoding="utf-8")
    return last_release.side_by_side(stored), json.loads(ids_file.read_bytes())


def score(server: Server, ids: Ids, scopes: Placed) -> tuple[float, float]:
    """Recall@10, and the mean reciprocal rank of the first evidence."""
    recalls, reciprocal_ranks = [], []
    for scope, ns in scopes:
        for question in scope["questions"]:
            hits = server.call("search", {"query": question["question"], "ns": ns, "limit": 10})["results"]
            recalls.append(datasets.recall(question, ids[ns], hits))
            ranks = (rank for rank, hit in enumerate(hits, 1) if datasets.recall(question, ids[ns], [hit]))
            reciprocal_ranks.append(1 / next(ranks, float("inf")))
    return statistics.mean(recalls), statistics.mean(reciprocal_ranks)


def compare(
    versions: list[Version], ids: Ids, sets: dict[str, Placed], variant: str, **settings: str
) -> None:
    with versions[0].server(**settings) as ours, versions[1].server(**settings) as theirs:
        for name, scopes in sets.items():
            (now, our_mrr), (then, their_mrr) = score(ours, ids, scopes), score(theirs, ids, scopes)
            report_beside(f"{name}, {variant}", now, then, of=f"MRR {our_mrr:.3f}, {their_mrr:.3f}")


def with_questions(scope: dict, which: slice) -> dict:
    return scope | {"questions": scope["questions"][which]}


def split(talk_ns: Callable[[int], str], faq_ns: str) -> dict[str, Placed]:
    """The questions that the weights were tuned on, and the others."""
    talks = [(talk, talk_ns(number)) for number, talk in enumerate(datasets.load("locomo-dev"))]
    (faq,) = datasets.load("stackfaq")
    return {
        "LoCoMo tuned": talks[:TALKS_TUNED_ON],
        "StackFAQ tuned": [(with_questions(faq, slice(0, None, 2)), faq_ns)],
        "LoCoMo held out": talks[TALKS_TUNED_ON:],
        "StackFAQ held out": [(with_questions(faq, slice(1, None, 2)), faq_ns)],
    }


def public_sets(kept: Path, reranker: str | None) -> None:
    alone = split("talk-{}".format, "faq")
    held_out = {name: scopes for name, scopes in alone.items() if "held out" in name}
    mixed = split("mixed-{}".format, f"mixed-{TALKS_TUNED_ON}")
    mixed = {name: mixed[name] for name in held_out}
    ((faq, _),) = alone["StackFAQ tuned"]
    scopes = [*alone["LoCoMo tuned"], *alone["LoCoMo held out"], (faq, "faq"), *mixed["LoCoMo held out"]]
    versions, ids = stored_by_release(
        kept, "recall", scopes + [(faq, ns) for _, ns in mixed["LoCoMo held out"]]
    )

    compare(versions, ids, alone, "default")
    compare(versions, ids, mixed, "both in one namespace")
    compare(versions, ids, held_out, "embeddings off", TRINITAS_EMBEDDINGS="off")
    compare(versions, ids, held_out, "rank fusion", TRINITAS_FUSION="rrf")
    for name, placed in held_out.items() if reranker else ():
        fewer = [(with_questions(scope, slice(None, None, 3)), ns) for scope, ns in placed]  # it is slow
        for variant, model in (("plain", ""), ("reranked", reranker)):
            with versions[0].server(TRINITAS_RERANKER=model) as server:
                value, mrr = score(server, ids, fewer)
                report(f"{name}, a third, {variant}", value, of=f"MRR {mrr:.3f}")


if __name__ == "__main__":
    with scratch_home() as home:
        public_sets(Path(sys.argv[1]) if sys.argv[1:] else home, sys.argv[2] if sys.argv[2:] else None)
