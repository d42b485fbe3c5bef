"""Search in German, Russian and Chinese, and from those languages over English, through a real server.

Usage: scripts/bench languages
"""

import random
import statistics

from benchmarks import datasets, recall
from benchmarks.harness import TRINITAS, Server, report, resident_mb, scratch_home

TARGETS = {("xquad-same", "default"): 0.95, ("xquad-cross", "multilingual"): 0.90}
MODELS = {"default": "", "off": "off", "multilingual": "multilingual"}
LONG_TEXT = 1_000_000


def measure_recall(model: str, name: str) -> None:
    scopes = datasets.load(name)
    ids: recall.Ids = {}
    with scratch_home(), Server(TRINITAS, TRINITAS_EMBEDDINGS=MODELS[model]) as server:
        # The scopes of the cross-language set have the same English paragraphs, which are stored once.
        placed = [(scope, scope["name"].partition("-over-")[2]) for scope in scopes]
        for scope, ns in placed:
            if ns not in ids:
                recall.store(server, ids, scope, ns)
        if model != "off":
            server.wait_for_vectors()
        by_scope = {scope["name"]: recall.score(server, ids, [(scope, ns)])[0] for scope, ns in placed}
        remark = ", ".join(f"{scope} {value:.3f}" for scope, value in by_scope.items())
        remark += f"; {resident_mb(server.process.pid):.0f} MB"
    mean = statistics.mean(by_scope.values())
    report(f"{name} recall@10, {model}", mean, at_least=TARGETS.get((name, model)), of=remark)


def measure_long_captures() -> None:
    """Text without spaces has a term for each character and for each pair, which must not fill the RAM."""
    paragraphs = "".join(item["text"] for item in datasets.load("xquad-same")[-1]["items"])
    chinese = "".join(letter for letter in paragraphs if "\u4e00" <= letter <= "\u9fff")
    texts = {
        "Chinese": (chinese * (LONG_TEXT // len(chinese) + 1))[:LONG_TEXT],
        "random Chinese": "".join(map(chr, random.Random(0).choices(range(0x4E00, 0xA000), k=LONG_TEXT))),
    }
    for kind, text in texts.items():
        with scratch_home(), Server(TRINITAS, TRINITAS_EMBEDDINGS="off") as server:
            server.call("capture", {"content": "A first note, which loads what any capture needs."})
            before = resident_mb(server.process.pid)
            server.call("capture", {"content": text})
            growth = resident_mb(server.process.pid, "VmHWM") - before
        report(f"MB to capture 1,000,000 characters, {kind}", growth, at_most=150)


if __name__ == "__main__":
    measure_long_captures()
    for model_name in MODELS:
        for set_name in ("xquad-cross", "xquad-same"):
            measure_recall(model_name, set_name)
