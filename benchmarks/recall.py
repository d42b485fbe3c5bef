"""How often search finds the evidence, through a real server's tools.

Usage: scripts/bench recall [RERANKER]. With a cross-encoder's name or folder, it is measured too.
"""

import statistics
import sys

from benchmarks import datasets
from benchmarks.harness import TRINITAS, Server, report, scratch_home

Ids = dict[str, dict[str, str]]
"""For each namespace, the memory of each item."""


def store(server: Server, ids: Ids, scope: dict, ns: str) -> None:
    for item in scope["items"]:
        tool, arguments = datasets.storing(item)
        ids.setdefault(ns, {})[item["id"]] = server.call(tool, arguments | {"ns": ns})["id"]


def score(server: Server, ids: Ids, scopes: list[tuple[dict, str]]) -> tuple[float, str]:
    """Recall@10, and the mean reciprocal rank of the first evidence as a remark."""
    recalls, reciprocal_ranks = [], []
    for scope, ns in scopes:
        for question in scope["questions"]:
            hits = server.call("search", {"query": question["question"], "ns": ns, "limit": 10})["results"]
            recalls.append(datasets.recall(question, ids[ns], hits))
            ranks = (rank for rank, hit in enumerate(hits, 1) if datasets.recall(question, ids[ns], [hit]))
            reciprocal_ranks.append(1 / next(ranks, float("inf")))
    return statistics.mean(recalls), f"MRR {statistics.mean(reciprocal_ranks):.3f}"


def public_sets(reranker: str | None) -> None:
    talks, (faq,) = datasets.load("locomo-dev"), datasets.load("stackfaq")
    alone = {"LoCoMo": [(talk, talk["name"]) for talk in talks], "StackFAQ": [(faq, "faq")]}
    mixed = {"LoCoMo": [(talk, f"mixed-{n}") for n, talk in enumerate(talks)], "StackFAQ": [(faq, "mixed-0")]}
    ids: Ids = {}
    with Server(TRINITAS) as server:
        for scope, ns in alone["LoCoMo"] + alone["StackFAQ"] + mixed["LoCoMo"]:
            store(server, ids, scope, ns)
        for _, ns in mixed["LoCoMo"]:
            store(server, ids, faq, ns)
        server.wait_for_vectors()
        for name, target in (("LoCoMo", 0.81), ("StackFAQ", 0.70)):
            own, remark = score(server, ids, alone[name])
            report(f"{name} recall@10", own, at_least=target, of=remark)
            together, remark = score(server, ids, mixed[name])
            report(f"{name}, both sets in one namespace", together, at_least=round(own - 0.03, 3), of=remark)

    for variant, settings in {
        "embeddings off": {"TRINITAS_EMBEDDINGS": "off"},
        "rank fusion": {"TRINITAS_FUSION": "rrf"},
    }.items():
        with Server(TRINITAS, **settings) as server:
            for name, scopes in alone.items():
                value, remark = score(server, ids, scopes)
                target = 0.76 if (name, variant) == ("LoCoMo", "embeddings off") else None
                report(f"{name}, {variant}", value, at_least=target, of=remark)

    for name, scopes in alone.items() if reranker else ():
        fewer = [(scope | {"questions": scope["questions"][1::6]}, ns) for scope, ns in scopes]  # it is slow
        for variant, model in (("plain", ""), ("reranked", reranker)):
            with Server(TRINITAS, TRINITAS_RERANKER=model) as server:
                value, remark = score(server, ids, fewer)
                report(f"{name}, a sixth of the questions, {variant}", value, of=remark)


if __name__ == "__main__":
    with scratch_home():
        public_sets(sys.argv[1] if sys.argv[1:] else None)
