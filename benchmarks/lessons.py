"""Learn lessons from real sessions with the product's own prompts, and have a second model judge them.

Usage: scripts/bench lessons FOLDER PROJECT [replay]. A model answers the prompts in FOLDER/reading, and
another those in FOLDER/judging (see answers.py). With `replay`, the sessions are played to the hooks and
learning happens when they ask for it. Without, the whole history is read at once.
"""

import collections
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks import coding, lesson_judge, replay
from benchmarks.answers import AnswerFolder
from benchmarks.harness import TRINITAS, Server, report, scratch_home
from benchmarks.projects import CODING, GIT_SYNC, PROJECTS, Project
from trinitas import Distiller, Memory
from trinitas.events.readers import hook_requests
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import costs
from trinitas.sessions import injection_log
from trinitas.store.database import NO_LIMIT


class Told(NamedTuple):
    """A lesson, as it was worded when a session was told it."""

    time: datetime
    wording: str


def read_a_batch(memory: Memory, model: AnswerFolder) -> bool:
    """Have the model answer the next batch, and return whether there was one."""
    memory.reindex()  # a server would have made the vectors by now
    job = Distiller(memory).extract("lesson")
    if job:
        with contextlib.suppress(BadAnswer):  # it counts as a call, and the batch comes again
            for reason in Distiller(memory).submit(job.id, model.ask(job.prompt)).refused:
                print(f"Refused {reason}", file=sys.stderr)
    return job is not None


def learn_in_sessions(memory: Memory, history: Path, model: AnswerFolder) -> dict[str, list[Told]]:
    """Replay both hosts' sessions, and return the lessons that each was told, even if there were none."""
    told: dict[str, list[Told]] = {}
    tokens: collections.Counter[str] = collections.Counter()
    codex = Path(os.environ["CODEX_HOME"])
    (codex / "config.toml").write_text('[mcp_servers.trinitas]\ncommand = "trinitas-mcp"\n')
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"trinitas": {"command": "trinitas-mcp"}}}))
    for step in replay.steps(history, memory, codex / "sessions"):
        told.setdefault(step.session_id, [])
        if step.event["hook_event_name"] == "Stop":
            if hook_requests.asks_to_learn(step.told):
                read_a_batch(memory, model)
        elif step.told:
            entry = injection_log.of_session(memory.settings, step.session_id, None)[-1]
            ids = [id for id, why in entry.reasons if why.startswith(injection_log.LESSON)]
            told[step.session_id] += [Told(step.time, memory.get(id).content) for id in ids]
            tokens[step.session_id] += entry.lesson_tokens
    report("tokens of lessons told in the mean session", tokens.total() / len(told), at_most=900)
    return told


def take_in(project: Project, history: Path) -> None:
    command = ["learn"] if project.is_from_claude_code else ["import", "--mine", str(history)]
    subprocess.run([TRINITAS[0], *command], check=True, capture_output=True)


def report_costs(memory: Memory, project: Project) -> None:
    sessions = len(memory.session_ids(limit=NO_LIMIT))  # a subagent has a file, but is no session
    with memory.store.read() as tx:
        spent = costs.of(tx, memory.ns)
    report("model calls", spent.calls, at_most=25 if project is CODING else None, of=f"{sessions} sessions")
    report("tokens to learn in the mean session", spent.tokens / sessions, at_most=2500)


def report_search(project: Project, when: str) -> list[tuple[dict, str]]:
    """Report how a project's questions are answered. Return those on what has changed, with their replies."""
    if project not in PROJECTS:
        return []
    questions = project.labels("questions")
    with Server(TRINITAS) as server:
        server.wait_for_vectors()
        for name, share in coding.asked(server, questions).items():
            report(f"{name}, {when}", share, at_least=0.75 if "current" in name else None)
        return [(one, coding.reply_to(server, one["question"])) for one in questions if one.get("stale")]


def report_repeats(labels: list[dict], told: dict[str, list[Told]], judge: AnswerFolder) -> None:
    """Report the share of repeats whose session had been told the lesson before the user said it again."""
    wordings = sorted({one.wording for some in told.values() for one in some})
    conveying = lesson_judge.conveying([one["lesson"] for one in labels], wordings, judge)
    anywhere = [one for some in told.values() for one in some]
    here, somewhere = [], []
    for label, wanted in zip(labels, conveying, strict=True):
        for said in (said for said in label["said"] if said["repeat"]):
            time = datetime.fromisoformat(said["timestamp"])
            for found, among in ((here, told[said["session"]]), (somewhere, anywhere)):
                found.append(any(one.time < time and one.wording in wanted for one in among))
    report("repeats told before the user spoke", statistics.mean(here), at_least=0.65, of=f"of {len(here)}")
    report("repeats told to any session by then", statistics.mean(somewhere))


def main(folder: Path, project: Project, is_replay: bool) -> None:
    model, judge = AnswerFolder(folder / "reading"), AnswerFolder(folder / "judging")
    work = folder / "work"
    shutil.rmtree(work, ignore_errors=True)
    history = project.unpack(work)
    os.environ["TRINITAS_HOME"] = str(work / "home")
    searches = {}
    with Memory() as memory:
        if is_replay:
            told = learn_in_sessions(memory, history, model)
        else:
            take_in(project, history)
            searches["before"] = report_search(project, "before")
            while read_a_batch(memory, model):
                pass
        model.close()
        report_costs(memory, project)
        searches["after"] = report_search(project, "after")
        verdicts = lesson_judge.verdicts(memory, judge)
    for quality in lesson_judge.QUALITIES:
        report(f"lessons that are {quality}", statistics.mean(one[quality] for one in verdicts))
    good = [all(one[quality] for quality in lesson_judge.QUALITIES) for one in verdicts]
    report("lessons that are all three", statistics.mean(good), at_least=0.85, of=f"of {len(good)}")
    if is_replay and (labels := project.repeated_lessons()):
        report_repeats(labels, told, judge)
    # The labels are exact strings, which cannot credit an answer that a model has put in its own words.
    for when, some in searches.items():
        if some:
            share = statistics.mean(lesson_judge.current_first(some, judge))
            report(f"the current answer first, judged, {when}", share, of=f"of {len(some)}")
    judge.close()


if __name__ == "__main__":
    with scratch_home():
        by_name = {one.name: one for one in (*PROJECTS, GIT_SYNC)}
        main(Path(sys.argv[1]).absolute(), by_name[sys.argv[2]], sys.argv[3:] == ["replay"])
