"""How often a review merges two reports of one problem, and two different problems.

Usage: scripts/bench findings [tuning]
"""

import json
import sys
from pathlib import Path
from statistics import mean

from benchmarks.harness import report, scratch_home
from trinitas import Memory, Reviews
from trinitas.reasoning.perspectives import Perspective, Strategy
from trinitas.settings import DEFAULT_MODEL

MODELS = {"default": DEFAULT_MODEL, "multilingual": "multilingual", "off": "off"}
LOCATIONS = {"one line": "src/app.py:42", "no line": "src/app.py"}


def are_merged(reviews: Reviews, reports: list[dict[str, str]], location: str) -> bool:
    """Return whether two perspectives' reports come out of a review as one finding."""
    names = ["correctness", "security"]
    review = reviews.begin(
        "The work", "A patch", Strategy(perspectives=[Perspective(name) for name in names])
    )
    for name, one in zip(names, reports, strict=True):
        finding = one | {"severity": "high", "location": location}
        review = reviews.submit(review.id, name, {"findings": [finding]})
    return len(review.findings) == 1


def main(part: str = "test") -> None:
    # Each place has two problems, and each problem two wordings.
    places = json.loads(Path(__file__).with_suffix(".json").read_bytes())[part]
    pairs = {
        "one problem": [wordings for place in places for wordings in place],
        "two problems": [[one, other] for first, second in places for one in first for other in second],
    }
    for name, model in MODELS.items():
        with scratch_home(), Memory(embeddings=model, download_patience=600) as memory:
            for place, location in LOCATIONS.items():
                for kind, some in pairs.items():
                    share = mean(are_merged(Reviews(memory), pair, location) for pair in some)
                    report(f"merged, {name}, {place}, {kind}", share, of=f"of {len(some)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
