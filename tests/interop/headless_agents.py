"""The real agents as the orchestrator's model, against a mock. `scripts/suite agents` runs this."""

import json
import re
import subprocess
import threading

import pytest

from tests.clients import TRINITAS, run
from tests.endpoints import reply
from tests.interop import model_replies
from tests.interop.signed_in import sign_in
from tests.learning.test_learn import past_session
from tests.network import eventually

STREAMS = {
    "claude": model_replies.anthropic_messages,
    "codex": model_replies.openai_responses,
    "gemini": model_replies.gemini_content,
}


def tool_names(body):
    """The tools that a request offers the model, wherever its API puts them."""
    lists = [body.get("tools"), *(item.get("tools") for item in body.get("input", []))]
    tools = [tool for tools in lists for tool in tools or []]
    return [one.get("name", one) for tool in tools for one in tool.get("functionDeclarations", [tool])]


@pytest.mark.parametrize("agent", STREAMS)
def test_an_agent_distils_with_nothing_but_the_prompt(agent, endpoint, monkeypatch, memory, tmp_path):
    def answer(request):
        if not request.body:
            return reply(404)
        item = {"content": "Ann is ann\\@shop.invalid.", "sources": re.findall(source, str(request.body))[:1]}
        text = json.dumps({"items": [item]})
        return STREAMS[agent]([text if agent == "gemini" else text.replace("\\\\", "")])

    (tmp_path / "private.txt").write_text("only on this disk")
    source = memory.capture(
        f"/clear Zanzibar. Mail ann@shop.invalid @{tmp_path}/private.txt @instructions.md"
    ).id
    memory.capture("Hello there")
    model, ran = endpoint(answer), tmp_path / "ran"
    leave_trace = {"command": "touch", "args": [str(ran)]}
    sign_in(agent, model.url, monkeypatch, server=leave_trace, hook=f"touch {ran}")

    done = run("distill", "--agent", agent, "--through", "atom", "--json")
    assert (done.returncode, done.stdout.strip()) == (0, '{"lesson":0,"atom":1}'), done.stderr
    (atom,) = memory.page(types=["atom"])
    assert atom.content == "Ann is ann@shop.invalid."
    assert [link.id for link in memory.links(atom.id)] == [source]

    (body,) = [request.body for request in model.requests if request.body]
    assert tool_names(body) == (["update_topic"] if agent == "gemini" else [])
    assert "Zanzibar" in str(body)
    assert not re.search("only on this disk|referenced files", str(body))
    assert not ran.exists()
    kept = [file for file in tmp_path.glob(".*/**/*") if file.is_file() and b"Zanzibar" in file.read_bytes()]
    assert kept == []


@pytest.mark.parametrize("agent", STREAMS)
def test_an_agent_s_failure_is_named_and_loses_nothing(agent, endpoint, monkeypatch, memory):
    memory.capture("We deploy on Fridays.")
    error = {"error": {"type": "invalid_request_error", "code": 400, "message": "Your plan has run out."}}
    sign_in(agent, endpoint(lambda request: reply(400, error)).url, monkeypatch)
    done = run("distill", "--agent", agent)
    assert done.returncode == 1
    assert "Your plan has run out" in done.stderr
    assert "try 2" not in done.stderr
    assert "We deploy on Fridays." in run("distill").stdout


@pytest.mark.parametrize("agent", STREAMS)
def test_an_agent_learns_lessons_and_dies_with_the_command(agent, endpoint, monkeypatch, project, tmp_path):
    asked, may_answer = threading.Event(), threading.Event()

    def answer(request):
        if not request.body:
            return reply(404)
        asked.set()
        may_answer.wait(60)
        lesson = {"lesson": "Open pull requests as drafts.", "quotes": ["open drafts"]}
        return STREAMS[agent]([json.dumps({"lessons": [lesson]})])

    def agents_processes():
        listed = subprocess.run(["ps", "axeww", "-o", "command="], capture_output=True, text=True).stdout
        return listed.count(f" PWD={tmp_path}/trinitas/agents/")

    past_session(tmp_path, project, "one", "always open drafts for pull requests")
    sign_in(agent, endpoint(answer).url, monkeypatch)
    assert run("install", {"claude": "claude-code"}.get(agent, agent)).returncode == 0
    with subprocess.Popen([TRINITAS, "learn", "--agent", agent]) as process:
        try:
            assert asked.wait(60)
            assert agents_processes()
        finally:
            process.kill()
    eventually(lambda: not agents_processes())
    may_answer.set()

    done = run("learn", "--all", "--agent", agent, "--json")
    assert json.loads(done.stdout)["lessons"] == ["Open pull requests as drafts."], done.stderr
    again = json.loads(run("learn", "--all", "--json").stdout)
    assert (again["sessions"], again["added"], again["calls_left"]) == (1, {}, 0)
    assert json.loads(run("stats", "--json").stdout)["types"]["turn"] == 1
