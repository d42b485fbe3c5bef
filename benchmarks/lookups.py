"""An agent with our tools beside one with grep, on the same questions about real sessions.

Usage: scripts/bench lookups FOLDER STEP, where STEP is one of these:

    prepare                  Store the sessions, and write each agent's task as FOLDER/SIDE.task.txt.
    tools N TOOL ARGUMENTS   One look-up for question N. The first agent runs this.
    grep N COMMAND           Likewise for the second, in the folder of transcripts.
    judge                    Have a model judge both agents' answers in FOLDER/judging (see answers.py).
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

from benchmarks.answers import AnswerFolder
from benchmarks.harness import TRINITAS, Server, report, report_ratio
from benchmarks.projects import CODING

QUESTIONS, MOST_LOOK_UPS, LONGEST_OUTPUT = 40, 5, 30_000
SIDES = ("tools", "grep")
_OFFERED = ("search", "memory_get", "timeline")
_TASK = """\
Answer these questions about a project's earlier coding sessions. Each question gets up to {most} look-ups, \
so stop once you know its answer, and read no more than you need. A look-up for question N is:

{how}

Write your answers to {folder}/{side}.answers.json, a sentence or two for each: {{"1": "..."}}

{questions}"""
_JUDGING = """\
Each question comes with words from the passages that answer it, perhaps with outdated ones, and with two \
agents' answers. Say whether each answer is right: it gives the substance, and nothing outdated as current.

{}

Answer with JSON alone, with an entry for every number: {{"1": {{"A": true, "B": false}}}}"""


def questions() -> dict[str, dict]:
    sample = random.Random(0).sample(CODING.labels("questions"), QUESTIONS)
    return {str(number): one for number, one in enumerate(sample, 1)}


def server(folder: Path) -> Server:
    os.chdir(folder / CODING.repository)
    return Server([*TRINITAS, "--detail", "brief"])


def prepare(folder: Path) -> None:
    CODING.unpack(folder)
    for command in ("learn", "reindex"):
        subprocess.run([TRINITAS[0], command], check=True, capture_output=True)
    with server(folder) as ours:
        tools = [one for one in ours.ask("tools/list", {})["tools"] if one["name"] in _OFFERED]
    start = f"{Path(__file__).parents[1]}/scripts/bench lookups {folder}"
    hows = {
        "tools": f"{start} tools N TOOL 'JSON ARGUMENTS'\n\nThe tools: {json.dumps(tools)}",
        "grep": f"{start} grep N 'COMMAND'\n\nThat runs a shell command, such as grep, jq or python3, in a "
        "folder of Claude Code's transcripts (*.jsonl).",
    }
    listed = "\n".join(f"{number}. {one['question']}" for number, one in questions().items())
    for side, how in hows.items():
        task = _TASK.format(most=MOST_LOOK_UPS, how=how, folder=folder, side=side, questions=listed)
        (folder / f"{side}.task.txt").write_text(task, encoding="utf-8")
        (folder / f"{side}.log").write_text("")


def look_ups(folder: Path, side: str) -> list[dict]:
    return list(map(json.loads, (folder / f"{side}.log").read_text().splitlines()))


def look_up(folder: Path, side: str, number: str, *words: str) -> None:
    """Print what a look-up gives, and log how much that was."""
    if sum(one["question"] == number for one in look_ups(folder, side)) >= MOST_LOOK_UPS:
        sys.exit("That question has had its look-ups.")
    if side == "tools":
        with server(folder) as ours:
            ours.wait_for_vectors()
            call = {"name": words[0], "arguments": json.loads(words[1])}
            text = ours.ask("tools/call", call)["content"][0]["text"]
    else:
        history = folder / "claude/projects" / CODING.repository
        done = subprocess.run(["bash", "-c", words[0]], cwd=history, capture_output=True)
        text = (done.stdout + done.stderr).decode(errors="replace")[:LONGEST_OUTPUT]
    with (folder / f"{side}.log").open("a") as log:
        log.write(json.dumps({"question": number, "asked": words, "characters": len(text)}) + "\n")
    print(text)


def judge(folder: Path) -> None:
    answers = {side: json.loads((folder / f"{side}.answers.json").read_bytes()) for side in SIDES}
    letters, entries = {}, []
    for number, one in questions().items():
        letters[number] = dict(zip(SIDES, "AB" if int(number) % 2 else "BA", strict=True))
        given = sorted(f"{letters[number][side]}: {answers[side].get(number)}" for side in SIDES)
        known = [f"Answering: {one['answers']}", f"Outdated: {one.get('stale') or 'none'}"]
        entries.append("\n".join([f"{number}. {one['question']}", *known, *given]))
    model = AnswerFolder(folder / "judging")
    verdicts = json.loads(model.ask(_JUDGING.format("\n\n".join(entries))))
    model.close()
    right = [sum(verdicts[number][letters[number][side]] for number in letters) for side in SIDES]
    report("right answers", right[0], at_least=right[1], of=f"of {QUESTIONS}")
    logs = [look_ups(folder, side) for side in SIDES]
    read = [sum(one["characters"] for one in log) / QUESTIONS for log in logs]
    report_ratio("characters read for a question / grep", *read, unit="characters", at_most=0.6)
    report_ratio("look-ups / grep", *map(len, logs), unit="in all", at_most=0.7)


if __name__ == "__main__":
    kept, step = Path(sys.argv[1]).absolute(), sys.argv[2]
    os.environ["TRINITAS_HOME"] = str(kept / "home")
    if step in SIDES:
        look_up(kept, step, *sys.argv[3:])
    else:
        {"prepare": prepare, "judge": judge}[step](kept)
