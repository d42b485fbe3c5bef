"""Public retrieval sets. `benchmarks/README.md` has their sources, credits and format."""

import json
import os
import sys
from pathlib import Path

DATA = Path(os.environ.get("BENCHMARK_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")


def path_of(file: str) -> Path:
    path = DATA / file
    if not path.exists():
        sys.exit(f"{path} is missing. benchmarks/README.md says where the data comes from.")
    return path


def load(name: str) -> list[dict]:
    return json.loads(path_of(f"retrieval/{name}.json").read_bytes())


def sample_notes() -> list[dict]:
    """An invented shop's decisions, each with questions that it answers."""
    return json.loads(Path(__file__).with_name("sample_notes.json").read_bytes())["topics"]


def storing(item: dict) -> tuple[str, dict]:
    """The tool call that stores an item."""
    if "session" not in item:
        return "capture", {"content": item["text"]}
    turn = {"session_id": item["session"], "speaker": item["speaker"], "created_at": item["time"]}
    return "store_dialog_turn", turn | {"role": "user", "content": item["text"]}


def recall(question: dict, ids: dict[str, str], hits: list[dict]) -> float:
    found = {hit["id"] for hit in hits}
    return sum(ids[item] in found for item in question["evidence"]) / len(question["evidence"])
