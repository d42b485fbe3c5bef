"""Fuzz each parser with atheris. An input that crashes, or takes over 10 seconds, is left in .fuzz/."""

import json
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NAMES = (
    *("framing", "dispatch", "queries", "importers", "chats", "notes", "redaction", "patches"),
    *("claude-code", "codex", "gemini", "opencode", "copilot"),
    *("cursor-editor", "cursor-cli", "antigravity", "claude-mem"),
    *("team-files", "machine-files"),
)
_VALUE = re.compile(rb'(?<=: )(?:"[^"]*"|[\w.-]+|\[[^\[\]{}]*\]|\{[^\[\]{}]*\})')
_ODD = [
    None,
    True,
    0,
    -1,
    2**31,
    2**63,
    -(10**30),
    1e308,
    0.5,
    "",
    " ",
    "*",
    "\0",
    "\ud83d",
    "é" * 300,
    "0001-01-01",
    "9999-12-31",
    [],
    {},
    [[]],
    [None],
    {"": {}},
    ["a", 1],
]
FOLDER = Path(".fuzz").absolute()


def with_another_value(data, chance):
    """Most changes of bytes only break the JSON. This keeps it valid, and so reaches what lies behind."""
    if not (values := list(_VALUE.finditer(data))):
        return None
    old = chance.choice(values)
    new = chance.choice([json.dumps(chance.choice(_ODD)).encode(), chance.choice(values)[0]])
    return data[: old.start()] + new + data[old.end() :]


def fuzz_here(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["protocol", "trinitas"]):
        from tests.stress.targets import TARGETS

    target, seeds = TARGETS[name]
    (corpus := FOLDER / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [
        f"-max_total_time={seconds}",
        "-timeout=10",
        "-max_len=8192",
        f"-artifact_prefix={FOLDER}/{name}-",
    ]

    def mutate(data, longest, seed):
        chance = random.Random(seed)
        changed = with_another_value(data, chance) if chance.random() < 0.6 else None
        return changed if changed and len(changed) <= longest else atheris.Mutate(data, longest)

    atheris.Setup([name, str(corpus), *flags], target, custom_mutator=mutate)
    atheris.Fuzz()


def fuzz_apart(name, seconds):
    done = subprocess.run(
        [sys.executable, "-m", __spec__.name, "--here", name, seconds],
        capture_output=True,
        text=True,
        errors="replace",
    )
    runs = re.search(r"Done (\d+) runs", done.stderr)
    print(
        f"{name}: {int(runs[1]):,} inputs, no crash and no hang"
        if runs
        else f"{name} FAILED\n{done.stdout[-2500:]}{done.stderr[-400:]}",
        flush=True,
    )
    return bool(runs)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        fuzz_here(*sys.argv[2:])
    seconds, *names = sys.argv[1:] or ["300"]
    with ThreadPoolExecutor(2) as pool:
        sys.exit(not all(list(pool.map(lambda name: fuzz_apart(name, seconds), names or NAMES))))
