"""What the hooks tell in a replay of real sessions, with no lessons, and whether a model finds it helpful.

Usage: scripts/bench injections PROJECT [FOLDER]. With FOLDER, a model judges a sample there (see answers.py).
"""

import collections
import json
import os
import random
import statistics
import sys
import tarfile
import time
from pathlib import Path

from benchmarks import datasets, replay
from benchmarks.answers import AnswerFolder
from benchmarks.harness import report, scratch_home
from benchmarks.projects import CODING, GIT_SYNC, PROJECTS
from benchmarks.replay import Step
from trinitas import Memory
from trinitas.results.budget import count_tokens
from trinitas.results.shapes import one_line

SAMPLE, IN_ONE_PROMPT = 100, 20
_TURNS = ("UserPromptSubmit", "Stop")
_JUDGING = """\
A memory tool slips lines from earlier sessions into a coding agent's context. Each case shows the moment, \
what was told, and what happened in the real session, which was told nothing. Judge each strictly:
- helped: the agent would have worked better for it: faster, more correctly, or knowing something that \
mattered and was not in its own conversation. Sharing the subject is not enough.
- misled: an agent that trusted it might well go wrong, since it is outdated or only looks the same.
- noise: neither.

{}

Answer with JSON alone, with an entry for every case: {{"1": "helped", "2": "noise"}}"""


def put_instructions_in_place() -> None:
    with tarfile.open(datasets.path_of("coding/instructions.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = Path(member.name).relative_to("instructions")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())


def described(step: Step) -> str:
    event = step.event
    if "prompt" in event:
        return f"user: {one_line(event['prompt'], 600)}"
    if "last_assistant_message" in event:
        return f"agent: {one_line(event['last_assistant_message'], 500)}"
    if "error" in event:
        return f"failed: {one_line(str(event.get('tool_input')), 200)} {one_line(event['error'], 300)}"
    if "tool_name" in event:
        arguments = event["tool_input"]
        target = arguments.get("command") or arguments.get("file_path", "")
        return f"{event['tool_name']}: {one_line(target, 150)}"
    return f"{event['hook_event_name']} {event.get('source', '')}"


def case(session: list[Step], place: int) -> str:
    """Return an injection, among the turns and the steps around it."""
    turns = [at for at, step in enumerate(session) if step.event["hook_event_name"] in _TURNS]
    before, after = [at for at in turns if at < place], [at for at in turns if at > place]
    shown = {*before[:1], *before[-2:], *range(place, min(place + 5, len(session))), *after[:3]}
    lines = [f"Session of {session[place].time:%Y-%m-%d %H:%M}, on {session[place].branch}"]
    for at in sorted(shown):
        lines.append(described(session[at]))
        lines += [f">>> TOLD HERE:\n{session[at].told}"] if at == place else []
    return "\n".join(lines)


def judged(cases: list[str], judge: AnswerFolder) -> list[str]:
    verdicts = []
    for start in range(0, len(cases), IN_ONE_PROMPT):
        some = dict(enumerate(cases[start : start + IN_ONE_PROMPT], 1))
        prompt = _JUDGING.format("\n\n".join(f"## Case {number}\n{text}" for number, text in some.items()))
        answer = json.loads(judge.ask(prompt))
        verdicts += [answer[str(number)] for number in some]
    judge.close()
    return verdicts


def main(history: Path, judge: AnswerFolder | None) -> None:
    sessions: dict[str, list[Step]] = collections.defaultdict(list)
    with Memory() as memory:
        memory.search("load the model")
        for step in replay.steps(history, memory):
            sessions[step.session_id].append(step)
            while step.event["hook_event_name"] == "SessionStart" and memory.pending_embeddings():
                time.sleep(0.05)  # a real server has had the time
    tokens = [sum(count_tokens(step.told) for step in session) for session in sessions.values()]
    report("tokens told in the mean session", statistics.mean(tokens), at_most=1500)
    told = [(session, at) for session in sessions.values() for at, step in enumerate(session) if step.told]
    moments = [session[at].event["hook_event_name"] for session, at in told]
    for moment, count in collections.Counter(moments).items():
        report(f"injections at {moment}", count, of=f"in {len(sessions)} sessions")
    if judge:
        sample = random.Random(0).sample(range(len(told)), min(SAMPLE, len(told)))
        verdicts = judged([case(*told[number]) for number in sample], judge)
        report("helped", verdicts.count("helped") / len(sample), at_least=0.6, of=f"of {len(sample)}")
        report("misled", verdicts.count("misled") / len(sample), at_most=0.03)
        for moment in set(moments):
            some = [verdict for at, verdict in zip(sample, verdicts, strict=True) if moments[at] == moment]
            print(f"  {moment}: {dict(collections.Counter(some))}")


if __name__ == "__main__":
    answers = AnswerFolder(Path(sys.argv[2])) if sys.argv[2:] else None
    project = {one.name: one for one in (*PROJECTS, GIT_SYNC)}[sys.argv[1]]
    with scratch_home() as scratch:
        transcripts = project.unpack(scratch)
        os.environ["TRINITAS_HOME"] = str(scratch / "home")
        if project is CODING:
            put_instructions_in_place()
        main(transcripts, answers)
