"""Start-up and a durable write over stdio, beside an empty server on the official SDK."""

from pathlib import Path

from benchmarks import datasets, last_release
from benchmarks.harness import (
    EMPTY_SDK_SERVER,
    TRINITAS,
    Server,
    median_ms,
    medians,
    report_ratio,
    scratch_home,
)

STARTS = 21
ROUND = 100


def start_ms(command: list[str], **env: str) -> float:
    with Server(command, **env) as server:
        return server.start_ms


def main(home: Path) -> None:
    turns = [datasets.storing(item) for scope in datasets.load("locomo-dev") for item in scope["items"]][
        :1000
    ]
    with Server(TRINITAS) as ours, Server(EMPTY_SDK_SERVER) as theirs:
        ours.wait_for_vectors()
        rounds = []
        for start in range(0, len(turns), ROUND):  # in turns, since a shared machine's speed drifts
            no_op = median_ms(lambda _: theirs.call("noop", {}), range(ROUND))
            rounds.append((median_ms(lambda turn: ours.call(*turn), turns[start : start + ROUND]), no_op))
            ours.wait_for_vectors()  # so that our embedding does not slow the baseline
    report_ratio("store_dialog_turn / the SDK's no-op", *medians(rounds), at_most=1.5)

    starts = [(start_ms(TRINITAS), start_ms(EMPTY_SDK_SERVER)) for _ in range(STARTS)]
    report_ratio("start to tool list / the SDK's", *medians(starts), at_most=0.25)
    release = [last_release.program(home), "serve"]
    starts = [
        (
            start_ms(TRINITAS, TRINITAS_HOME=str(home / "now")),
            start_ms(release, TRINITAS_HOME=str(home / "then")),
        )
        for _ in range(STARTS)
    ]
    report_ratio("start to tool list / the last release's", *medians(starts), at_most=1)


if __name__ == "__main__":
    with scratch_home() as folder:
        main(folder)
