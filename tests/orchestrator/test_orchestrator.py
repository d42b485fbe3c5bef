import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.clients import run
from tests.endpoints import FAULTS, completion, reply
from tests.network import eventually
from trinitas import Memory, ModelError, Reviews
from trinitas.orchestrator import Orchestrator, OverBudget, Provider, calls, limits

KEY = "plain-words-as-a-key"
HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(calls, "FIRST_BACKOFF_SECONDS", 0.01)


def host(site, per_minute=0, **options):
    return Orchestrator({"a": Provider(site.url, "m", KEY, per_minute, (1000, 10_000))}, **options)


def thinker(request):
    """Answers each workflow's prompt in the shape that it asks for."""
    text = " ".join(message["content"] for message in request.body["messages"])
    if "perspective: security" in text and "DROP" in text:
        return completion({"findings": [{"severity": "critical", "summary": "It drops a table."}]})
    patch = {
        "hypothesis": "Cache it.",
        "evidence": [],
        "critiques": [],
        "confidence": 0.95,
        "decision": "halt",
    }
    return completion(patch | {"findings": [], "items": [{"content": f"Learned {len(text)}"}]})


def live(site):
    return {"TRINITAS_ORCHESTRATOR_BASE_URL": f"{site.url}/v1", "TRINITAS_ORCHESTRATOR_API_KEY": KEY}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_and_then_named(endpoint, fault):
    site = endpoint(lambda request: completion("fine"))
    with host(site, timeout=0.3, retries=1) as orchestrator:
        site.script = [FAULTS[fault]]
        assert orchestrator.ask(HELLO).text == "fine"
        site.script = [FAULTS[fault]] * 2
        with pytest.raises(ModelError, match="try 2 failed"):
            orchestrator.ask(HELLO)
    assert str(orchestrator.spending) == "1 call, 1,000 tokens in, 100 out, $2.0000"


def test_retry_after_and_the_rate_limit_are_kept(endpoint, monkeypatch):
    monkeypatch.setattr(limits, "WINDOW_SECONDS", 0.8)
    site = endpoint(lambda request: completion("fine"))
    site.script = [reply(429, retry_after="0.3")]
    with host(site, per_minute=2) as orchestrator:
        orchestrator.ask(HELLO)
        orchestrator.ask(HELLO)
    first, second, third = (request.at for request in site.requests)
    assert second - first >= 0.3
    assert third - first >= 0.6


def test_a_refusal_is_not_retried_and_no_line_holds_the_key(endpoint, caplog):
    site = endpoint(lambda request: reply(401, {"error": f"Wrong key: {request.headers['authorization']}"}))
    with (
        caplog.at_level(logging.DEBUG),
        host(site) as orchestrator,
        pytest.raises(ModelError, match="401") as failure,
    ):
        orchestrator.ask(HELLO)
    assert len(site.requests) == 1
    assert "try 1: failed" in caplog.text
    assert KEY not in caplog.text + str(failure.value) + repr(orchestrator.providers)


def test_calls_in_parallel_cannot_overshoot_the_cap(endpoint):
    site = endpoint(lambda request: completion("fine"))
    with host(site, max_cost=7, max_tokens=200) as orchestrator, ThreadPoolExecutor(8) as pool:
        errors = [job.exception() for job in [pool.submit(orchestrator.ask, HELLO) for _ in range(8)]]
    assert orchestrator.spending.dollars == 6
    assert sum(isinstance(error, OverBudget) for error in errors) == 5


@pytest.mark.slow
def test_a_live_review_blocks_and_loses_no_perspective(endpoint):
    broken = ["perspective: tests"]
    site = endpoint(
        lambda request: reply(400) if broken and broken[0] in str(request.body) else thinker(request)
    )
    arguments = ("review", "-", "--task", "A patch", "--live", "--json")
    failed = run(*arguments, stdin=b"DROP it", env=live(site))
    partial = json.loads(failed.stdout)
    assert (failed.returncode, partial["pending"], len(partial["findings"])) == (1, ["tests"], 1)
    assert site.requests[0].path == "/v1/chat/completions"
    assert KEY not in failed.stderr

    broken.clear()
    site.script = [completion("I would rather chat.")]
    resumed = run("review", "--resume", partial["review_id"], "--live", env=live(site))
    assert resumed.returncode == 1
    assert "Verdict: block" in resumed.stdout
    assert len(site.requests) == 5
    assert "in this shape" in site.requests[-1].body["messages"][-1]["content"]
    assert run(*arguments, stdin=b"keep it", env=live(site)).returncode == 0

    with Memory(use="brief") as memory:
        (review,) = Reviews(memory).find(partial["review_id"])
        memory.update(review.memory_id, content="The table was a scratch copy.")
    again = ("review", "--resume", review.id, "--live")
    edited = run(*again, env=live(site))
    assert (edited.returncode, edited.stdout) == (0, "The table was a scratch copy.\n")
    assert "findings" not in json.loads(run(*again, "--json", env=live(site)).stdout)


def test_reason_and_distill_live(endpoint):
    env = live(endpoint(thinker))
    assert run("reason", "Why", "slow?", "--live", env=env).stdout == "Cache it.\n"
    assert json.loads(run("distill", "--live", "--json", env=env).stdout) == {
        "lesson": 0,
        "atom": 1,
        "scenario": 1,
        "persona": 1,
    }


def test_a_server_distils_in_the_background(endpoint, start, memory):
    server = start(env=live(endpoint(thinker)) | {"TRINITAS_PIPELINE": "scenario"})
    server.call("capture", content="We deploy on Fridays.")
    eventually(lambda: memory.page(types=["scenario"]))
    assert memory.stats().types == {"note": 1, "atom": 1, "scenario": 1}


@pytest.mark.parametrize("name", ["full_review_workflow.py", "host_orchestrator.py"])
@pytest.mark.slow
def test_the_examples_run_with_no_key_and_live(endpoint, monkeypatch, name):
    site = endpoint(thinker)
    command = [sys.executable, Path(__file__).parents[2] / "examples" / name]
    assert "Verdict: block" in subprocess.check_output(command, text=True)
    for variable, value in live(site).items():
        monkeypatch.setenv(variable, value)
    assert "Verdict: approve" in subprocess.check_output([*command, "--live"], text=True)
    assert site.requests
