"""Search in German, Russian and Chinese, and from those languages over English, beside the last release.

Usage: scripts/bench languages [FOLDER [MODEL...]]. A FOLDER keeps the store. `MODELS` has the choices.
"""

import random
import sys
from pathlib import Path

from benchmarks import datasets, recall
from benchmarks.harness import TRINITAS, Server, report, resident_mb, scratch_home

MODELS = {"default": "", "off": "off", "multilingual": "multilingual"}
LONG_TEXT = 1_000_000


def measure_recall(kept: Path, models: list[str]) -> None:
    # The scopes of the cross-language set have the same English paragraphs, which are stored once.
    same = [(scope, scope["name"]) for scope in datasets.load("xquad-same")]
    cross = [(scope, "english") for scope in datasets.load("xquad-cross")]
    versions, ids = recall.stored_by_release(kept, "languages", same + cross[:1])
    sets = {scope["name"]: [(scope, ns)] for scope, ns in same + cross}
    for model in models:
        if model == "multilingual":
            for version in versions:
                with version.server(TRINITAS_EMBEDDINGS=model) as server:
                    server.wait_for_vectors()
        recall.compare(versions, ids, sets, model, TRINITAS_EMBEDDINGS=MODELS[model])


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
    with scratch_home() as home:
        measure_recall(Path(sys.argv[1]) if sys.argv[1:] else home, sys.argv[2:] or list(MODELS))
