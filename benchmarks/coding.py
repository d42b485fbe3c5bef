"""Questions about three projects' real sessions, asked and unasked, beside the last release.

Usage: scripts/bench coding [FOLDER [PROJECT...]]. Embedding takes some minutes; a FOLDER keeps the stores.
"""

import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Server, report, report_beside, report_ratio, scratch_home, searches_in_turn
from benchmarks.last_release import Version
from benchmarks.projects import CODING, PROJECTS, Project

NOISE_CHARACTERS = 300


def reply_to(server: Server, query: str, detail: str = "brief") -> str:
    """The text that the agent is given."""
    call = {"name": "search", "arguments": {"query": query, "detail": detail}}
    return server.ask("tools/call", call)["content"][0]["text"]


def context_of(output: str | bytes) -> str:
    return json.loads(output)["hookSpecificOutput"]["additionalContext"] if output else ""


def first_prompt(version: Version, prompt: str) -> str:
    """What the prompt hook gives a new session."""
    event = {"hook_event_name": "UserPromptSubmit", "session_id": os.urandom(8).hex(), "prompt": prompt}
    event["transcript_path"] = "none.jsonl"
    return context_of(subprocess.check_output(version.hook("claude-code"), input=json.dumps(event).encode()))


def first_place(needles: list[str], text: str) -> float:
    """Where the first of these strings is in a text, ignoring case, spaces and signs. Infinite if nowhere."""

    def bare(some: str) -> str:
        return re.sub(r"\\[nt]|[\W_]", "", some.lower())

    places = (bare(text).find(bare(needle)) for needle in needles)
    return min((place for place in places if place >= 0), default=float("inf"))


def answered(questions: list[dict], replies: list[str], characters: int) -> float:
    pairs = zip(questions, replies, strict=True)
    return statistics.mean(
        first_place(one["answers"], reply[:characters]) < characters for one, reply in pairs
    )


def asked(server: Server, questions: list[dict]) -> dict[str, float]:
    brief, full = (
        [reply_to(server, one["question"], detail) for one in questions] for detail in ("brief", "full")
    )
    current_first = statistics.mean(
        first_place(one["answers"], reply) < first_place(one["stale"], reply)
        for one, reply in zip(questions, brief, strict=True)
        if one.get("stale")
    )
    return {
        "asked, within 2,000": answered(questions, brief, 2000),
        "asked, within 6,000": answered(questions, brief, 6000),
        "asked for full hits, within 6,000": answered(questions, full, 6000),
        "the current answer first": current_first,
    }


def unasked(project: Project, versions: list[Version], how: str) -> None:
    questions, found, noise = project.labels("questions"), [], []
    for version in versions:
        found.append(answered(questions, [first_prompt(version, one["question"]) for one in questions], 2000))
        said = [first_prompt(version, prompt) for prompt in project.labels("unrelated")]
        noise.append(statistics.mean(len(text) > NOISE_CHARACTERS for text in said))
    report_beside(f"{project.name}: unasked, {how}", *found)
    report(f"{project.name}: noise, {how}", noise[0], at_most=noise[1])


def measure(project: Project, kept: Path) -> None:
    versions, questions = project.versions(kept), project.labels("questions")
    with versions[0].server() as ours, versions[1].server() as theirs:
        for server in (ours, theirs):
            server.wait_for_vectors()
        now, then = asked(ours, questions), asked(theirs, questions)
        for name in now:
            report_beside(f"{project.name}: {name}", now[name], then[name])
        queries = [one["question"] for one in questions]
        for detail in ("brief", "full"):
            timings = searches_in_turn([ours, theirs], queries, {"detail": detail})
            target = 0.65 if project is CODING else None
            report_ratio(f"{project.name}: {detail} search / the last release", *timings, at_most=target)
        unasked(project, versions, "with a server")
    unasked(project, versions, "no server")


if __name__ == "__main__":
    with scratch_home() as home:
        folder = Path(sys.argv[1]).absolute() if sys.argv[1:] else home
        for one in PROJECTS:
            if one.name in sys.argv[2:] or not sys.argv[2:]:
                measure(one, folder)
