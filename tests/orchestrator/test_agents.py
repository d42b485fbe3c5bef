"""A stand-in for Claude Code as the model. `scripts/suite agents` runs the real agents."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients import TRINITAS, run
from tests.network import eventually
from trinitas import Memory
from trinitas.orchestrator import OverBudget, pipeline
from trinitas.reasoning.distilling import Distiller

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the program is a script with a #! line")

PROGRAM = """\
import json, os, sys, time
from pathlib import Path

prompt = sys.stdin.buffer.read().decode()
with Path(__file__).with_name("runs").open("a") as runs:
    run = {"pid": os.getpid(), "argv": sys.argv, "prompt": prompt, "env": dict(os.environ)}
    print(json.dumps(run), file=runs)
if "STALL" in prompt:
    time.sleep(60)
if "CRASH" in prompt:
    sys.exit("Please sign in.")
if "RAMBLE" in prompt:
    sys.exit("API Error: Claude's response exceeded the 32000 output token maximum.")
answer = {"hypothesis": "Cache it.", "evidence": [], "critiques": [], "confidence": 1, "decision": "halt"}
answer |= {"findings": [], "items": [{"content": f"Learned {len(prompt)}"}]}
print(json.dumps({"type": "result", "result": json.dumps(answer), "total_cost_usd": 0.25}))
"""


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Installs the program. The function that it returns lists the runs so far."""
    program = tmp_path / "my agent"
    program.write_text(f"#!{sys.executable}\n{PROGRAM}")
    program.chmod(0o700)
    monkeypatch.setenv("TRINITAS_ORCHESTRATOR_AGENT_PROGRAM", str(program))
    log = Path(tmp_path, "runs")
    log.touch()
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def test_reviews_and_reasoning_need_no_key_and_text_goes_on_standard_input(runs):
    text, env = "/clear $(touch x) größe", {"TRINITAS_TOKEN": "ours", "CLAUDE_PROJECT_DIR": "/shop"}
    reviewed = run("review", "-", "--agent", "claude", stdin=text.encode(), env=env)
    assert "Verdict: approve" in reviewed.stdout
    assert "In all: 3 calls" in reviewed.stderr
    assert len(runs()) == 3
    for one in runs():
        assert text in one["prompt"]
        assert one["prompt"].startswith("[")
        assert "größe" not in str(one["argv"])
        assert one["env"]["TRINITAS_HOOKS"] == "off"
        assert not env.keys() & one["env"].keys()
    reasoned = run(
        "reason", "Why?", "--profile", "fast", "--live", env={"TRINITAS_ORCHESTRATOR_AGENT": "claude"}
    )
    assert reasoned.stdout == "Cache it.\n"


def test_no_agent_is_run_unless_it_is_chosen(runs, memory):
    memory.capture("We deploy on Fridays.")
    assert "--agent" in run("distill", "--live").stderr
    assert "Fridays" in run("distill", env={"TRINITAS_ORCHESTRATOR_AGENT": "claude"}).stdout
    assert runs() == []


@pytest.mark.parametrize(("limit", "value"), [("AGENT_CALLS", "2"), ("MAX_COST", "0.6")])
def test_the_budget_stops_it_and_keeps_what_was_made(runs, memory, limit, value):
    memory.capture("We deploy on Fridays.")
    done = run("distill", "--agent", "claude", env={f"TRINITAS_ORCHESTRATOR_{limit}": value})
    assert done.returncode == 1
    assert f"Raise TRINITAS_ORCHESTRATOR_{limit}" in done.stderr
    assert memory.stats().types == {"note": 1, "atom": 1, "scenario": 1}
    assert len(runs()) == 2


@pytest.mark.parametrize(
    ("text", "setting", "said"),
    [
        ("CRASH", {}, "Please sign in."),
        ("STALL", {"TRINITAS_ORCHESTRATOR_TIMEOUT": "0.3"}, "no answer in 0.3 s"),
        ("Hello", {"TRINITAS_ORCHESTRATOR_AGENT_PROGRAM": "nowhere"}, "nowhere was not found"),
    ],
)
def test_a_failure_is_named_and_not_retried(runs, memory, text, setting, said):
    memory.capture(text)
    done = run("distill", "--agent", "claude", env=setting)
    assert done.returncode == 1
    assert said in done.stderr
    assert len(runs()) <= 1


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize(("command", "agents"), [(["reason", "STALL"], 1), (["review", "work.txt"], 3)])
def test_the_agents_end_with_the_command(runs, command, agents):
    Path("work.txt").write_text("STALL")
    with subprocess.Popen([TRINITAS, *command, "--agent", "claude"], stderr=subprocess.DEVNULL) as process:
        eventually(lambda: len(runs()) == agents)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    assert [one["pid"] for one in runs() if is_running(one["pid"])] == []


@pytest.mark.slow
def test_a_background_agent_ends_with_its_server(runs, start, memory):
    memory.capture("STALL")
    server = start(env={"TRINITAS_ORCHESTRATOR_AGENT": "claude", "TRINITAS_PIPELINE": "atom"})
    eventually(runs)
    server.close()
    assert not is_running(runs()[0]["pid"])


def test_a_server_distils_with_an_agent_in_the_background(runs, start, memory):
    memory.capture("We deploy on Fridays.")
    start(env={"TRINITAS_ORCHESTRATOR_AGENT": "claude", "TRINITAS_PIPELINE": "atom"})
    assert eventually(lambda: memory.page(types=["atom"]))[0].content.startswith("Learned")


def test_background_runs_are_spaced_out_and_share_the_day_s_calls(runs, monkeypatch):
    def distil(text):
        with Memory(orchestrator_agent="claude", orchestrator_agent_calls=2) as memory:
            memory.capture(text)
            return pipeline.distill_waiting(memory, "atom")

    assert distil("One")
    assert not distil("Two")
    assert len(runs()) == 1
    monkeypatch.setattr(pipeline, "AGENT_INTERVAL_MS", 0)
    assert distil("Three")
    with pytest.raises(OverBudget):
        distil("Four")


@pytest.mark.slow
@pytest.mark.parametrize(("word", "calls", "calls_left"), [("RAMBLE", 3, 0), ("CRASH", 1, 1)])
def test_a_cut_off_answer_counts_against_its_batch_and_a_failed_run_does_not(
    runs, project, word, calls, calls_left
):
    with Memory() as memory:
        memory.store_turn("one", "user", f"Always use pnpm in this repository, never npm. {word}")
        run("learn", "--agent", "claude")
        assert (len(runs()), Distiller(memory).calls_left()) == (calls, calls_left)
