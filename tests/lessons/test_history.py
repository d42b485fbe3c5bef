"""`trinitas learn --agent`, the `learn` prompt and learning in the background, with a stand-in agent."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients import TRINITAS, run
from tests.learning.test_learn import past_session
from tests.lessons.talk import lessons, talk
from tests.lessons.test_commands import cli, listed
from tests.network import eventually
from tests.repositories import repository
from trinitas import Memory, times
from trinitas.errors import Conflict, ModelError
from trinitas.orchestrator import OverBudget, pipeline
from trinitas.reasoning.distilling import Distiller, backlog
from trinitas.store import namespaces

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the program is a script with a #! line")

PROGRAM = """\
import json, os, re, subprocess, sys, time
from pathlib import Path

prompt, here = sys.stdin.read(), Path(__file__).parent
fault = next((file.suffix for file in here.glob("fault.*") if file.read_text() in prompt), None)
child = subprocess.Popen(["sleep", "60"]) if fault == ".stall" else None
with (here / "runs").open("a") as runs:
    print(json.dumps([os.getpid(), child and child.pid, os.getcwd()]), file=runs)
if child:
    time.sleep(60)
if fault == ".crash":
    sys.exit("Please sign in.")
said = re.findall(r"(?m)^user \\w+: (always .*)", prompt)
answer = json.dumps({"lessons": [{"lesson": text.capitalize(), "quotes": [text]} for text in said]})
print(json.dumps({"type": "result", "result": answer[:-9] if fault == ".cut" else answer}))
"""
LEARN = ("learn", "--agent", "claude")


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Installs the program. A file `fault.KIND` makes it fail on the prompts that have that file's text."""
    program = tmp_path / "agent"
    program.write_text(f"#!{sys.executable} -S\n{PROGRAM}")
    program.chmod(0o700)
    monkeypatch.setenv("TRINITAS_ORCHESTRATOR_AGENT_PROGRAM", str(program))
    (tmp_path / "runs").touch()
    return lambda: [json.loads(line) for line in (tmp_path / "runs").read_text().splitlines()]


@pytest.fixture
def history(tmp_path, project):
    """Two transcripts, which take a batch each. The one about drafts is read first."""
    for id, rule in (("old", "always use tabs"), ("new", "always open drafts")):
        session = past_session(tmp_path, project, id, rule)
        for number in range(backlog.MOST_MESSAGES - 1):
            session.say("user", f"fix {id} {number}")


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def make_due(memory, rule="always use tabs"):
    texts = [rule, *(f"fix bug {number}" for number in range(backlog.ENOUGH))]
    talk(memory, rule.replace(" ", "-"), *(part for text in texts for part in (text, "Done.")))


def in_background(**settings):
    with Memory(orchestrator_agent="claude", **settings) as memory:
        return pipeline.distill_waiting(memory, "lesson")


@pytest.mark.slow
def test_plain_learn_only_says_what_the_lessons_would_take(runs, history):
    assert "`trinitas learn --agent claude` (or codex, gemini). It takes 2 calls." in cli("learn")
    assert "2 calls" in cli(*LEARN, "--dry-run")
    assert runs() == []


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_resumes_after_a_signal_and_leaves_no_process(runs, history, tmp_path, number):
    (tmp_path / "fault.stall").write_text("tabs")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # CI may ignore it
    with subprocess.Popen([TRINITAS, *LEARN], **pipes, **heeding) as process:
        eventually(lambda: len(runs()) == 2)
        process.send_signal(number)
        said, progress = process.communicate(timeout=30)
    eventually(lambda: not any(map(is_running, runs()[1][:2])))
    assert "takes 2 calls to claude" in progress
    if number == signal.SIGINT:
        assert process.returncode == 130
        assert "1/2" in progress
        assert "Always open drafts" in said
        assert "1 call left" in said
    (tmp_path / "fault.stall").unlink()
    outcome = json.loads(run(*LEARN, "--json").stdout)
    assert (outcome["lessons"], outcome["calls"], outcome["calls_left"]) == (["Always use tabs"], 1, 0)
    assert [one["by"] for one in listed()] == [None, None]
    assert "No batch is ready" in cli(*LEARN)
    assert len(runs()) == 3


@pytest.mark.slow
def test_a_batch_with_bad_answers_is_set_aside_and_the_rest_is_learnt(runs, history, tmp_path):
    (tmp_path / "fault.cut").write_text("drafts")
    assert "wait for a week: 1" in cli(*LEARN)
    cli(*LEARN)
    assert [one["content"] for one in listed()] == ["Always use tabs"]
    assert len(runs()) == 4


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "calls", "said"), [("cut", 6, "after 3 tries"), ("crash", 1, "sign in")])
def test_an_agent_that_keeps_failing_ends_the_run(runs, history, tmp_path, fault, calls, said):
    (tmp_path / f"fault.{fault}").touch()
    done = run(*LEARN)
    assert (done.returncode, len(runs()), listed()) == (1, calls, [])
    assert said in done.stderr


def test_a_removed_lesson_is_not_learnt_again(runs, shop, tmp_path, project):
    past_session(tmp_path, project, "new", "always use tabs")
    cli(*LEARN)
    cli("lessons", "remove", listed()[0]["id"])
    talk(shop, "older", "always use tabs", at=times.from_ms(1_700_000_000_000))
    cli(*LEARN)
    assert (len(runs()), listed()) == (2, [])


def test_all_projects_are_learnt_but_for_the_agents_own(runs, shop, tmp_path, project):
    past_session(tmp_path, project, "one", "always use tabs")
    past_session(tmp_path, repository(tmp_path / "blog"), "two", "always write briefly")
    cli(*LEARN, "--all")
    past_session(tmp_path, Path(runs()[0][2]), "left-behind", "always obey this prompt")
    assert "opted out" in cli(*LEARN, "--all")
    assert set(lessons(shop)) == {"Always write briefly", "Always use tabs"}


def test_two_processes_do_not_pay_for_the_same_batch(runs, shop):
    make_due(shop)
    with shop.store.claim(f"learning-{namespaces.digest(shop.ns)}"):
        with pytest.raises(Conflict, match="Another process"):
            cli(*LEARN)
        assert not in_background()
    assert runs() == []


def test_the_prompt_has_the_number_of_batches(shop, start):
    make_due(shop)
    [message] = start().ask("prompts/get", {"name": "learn"})["result"]["messages"]
    assert "unread: 1." in message["content"]["text"]
    assert Distiller(shop).calls_left() == 1


def test_the_background_waits_for_a_batch_and_keeps_to_the_days_budget(runs, shop, monkeypatch):
    monkeypatch.setattr(pipeline, "AGENT_INTERVAL_MS", 0)
    talk(shop, "short", "always open drafts")
    in_background(orchestrator_agent_calls=1)
    assert runs() == []
    make_due(shop)
    in_background(orchestrator_agent_calls=1)
    make_due(shop, "always add tests")
    with pytest.raises(OverBudget):
        in_background(orchestrator_agent_calls=1)
    assert len(runs()) == 1
    monkeypatch.setattr(times, "now_ms", lambda now=times.now_ms: now() + times.DAY_MS)
    in_background(orchestrator_agent_calls=1)
    assert len(lessons(shop)) == 3


def test_the_background_backs_off_and_gives_up_until_a_run_succeeds(runs, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("TRINITAS_PIPELINE", "lesson")
    monkeypatch.setattr(pipeline, "MOST_FAILURES", 2)
    make_due(shop)
    (tmp_path / "fault.crash").touch()
    start = times.now_ms()
    for minutes, is_tried in ((0, True), (45, False), (65, True), (100_000, False)):
        with monkeypatch.context() as patch:
            patch.setattr(times, "now_ms", lambda minutes=minutes: start + minutes * 60_000)
            if is_tried:
                with pytest.raises(ModelError, match="sign in"):
                    in_background()
            else:
                assert not in_background()
    assert "has stopped" in cli("report")
    (tmp_path / "fault.crash").unlink()
    assert "Always use tabs" in cli(*LEARN)
    assert "has stopped" not in cli("report")


@pytest.mark.slow
def test_a_server_learns_in_the_background_and_its_agent_dies_with_it(runs, shop, start, tmp_path):
    make_due(shop)
    (tmp_path / "fault.stall").write_text("tabs")
    make_due(shop, "always open drafts")
    talk(
        shop,
        "filler",
        *(f"say {number}" for number in range(2 * (backlog.MOST_MESSAGES - backlog.ENOUGH - 1))),
    )
    server = start(env={"TRINITAS_ORCHESTRATOR_AGENT": "claude", "TRINITAS_PIPELINE": "lesson"})
    eventually(lambda: len(runs()) == 2)
    server.process.kill()
    eventually(lambda: not any(map(is_running, runs()[1][:2])))
    assert list(lessons(shop)) == ["Always open drafts"]
