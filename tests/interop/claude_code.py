"""The real Claude Code, against a mock model. `scripts/hosts` runs this."""

import json
import os
import subprocess

import pytest

from tests.clients import run
from tests.endpoints import reply
from tests.repositories import git, repository
from trinitas import Memory

CHECK = """\
if [ ! -f shop.db ]; then
    echo "$(date -u +%T) OperationalError: no such table: orders (request $$, /tmp/run-$$/shop.db)" >&2
    exit 3
fi
echo "12 passed"
"""


def call(tool, **arguments):
    return {"type": "tool_use", "id": f"toolu_{os.urandom(6).hex()}", "name": tool, "input": arguments}


def say(text):
    return {"type": "text", "text": text}


def streamed(blocks):
    """A reply of the Messages API with these blocks."""
    message = {"id": f"msg_{os.urandom(6).hex()}", "role": "assistant", "model": "mock", "content": []}
    events = [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 1, "output_tokens": 1}}}
    ]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"}
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return reply(body=body.encode(), content_type="text/event-stream")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    folder = repository(tmp_path / "shop")
    (folder / "check.sh").write_text(CHECK)
    (folder / "migrate.sh").write_text("touch shop.db\n")
    (folder / "tax.py").write_text("RATE = 0.19\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Add the checkout")
    monkeypatch.chdir(folder)
    (tmp_path / ".claude").mkdir()
    assert "trinitas learn" in run("install", "claude-code").stdout
    return folder


@pytest.fixture
def claude(shop, endpoint):
    """Runs one session, whose model gives these replies. Returns the text of each request to the model."""

    def session(prompt, *replies):
        waiting, heard = list(replies), []

        def answer(request):
            if not (request.body and request.body.get("tools")):  # such as a request for a title
                return streamed([say("Shop")])
            heard.append(json.dumps([request.body.get("system"), request.body["messages"]]))
            return streamed(waiting.pop(0))

        env = {
            "ANTHROPIC_BASE_URL": endpoint(answer).url,
            "ANTHROPIC_API_KEY": "mock",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        command = ["claude", "-p", prompt, "--allowedTools", "Bash,Read,Edit,Agent,mcp__trinitas"]
        done = subprocess.run(
            command,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert (done.returncode, waiting) == (0, []), done.stdout + done.stderr
        return heard

    return session


def test_a_fix_from_one_session_is_told_in_the_next(claude, shop):
    tax = str(shop / "tax.py")
    claude(
        "Lower the tax rate for books to 7 percent",
        [call("Read", file_path=tax)],
        [call("Edit", file_path=tax, old_string="0.19", new_string="0.07")],
        [call("Bash", command="sh check.sh", description="Run the checks")],
        [say("A fresh checkout has no tables until it is migrated."), call("Bash", command="sh migrate.sh")],
        [call("Bash", command="sh check.sh", description="Run the checks")],
        [say("Books are now taxed at 7 percent. E-books still need their own rate.")],
    )
    (shop / "shop.db").unlink()
    at_start, at_file, at_failure = claude(
        "Carry on",
        [call("Read", file_path=tax)],
        [call("Bash", command="sh check.sh")],
        [say("I see.")],
    )
    assert "Asked: Lower the tax rate for books" in at_start and "E-books still need" in at_start
    assert "Last changed for" in at_file and "Last changed for" not in at_start
    assert "after running `sh migrate.sh`" in at_failure and "This has failed before" not in at_file

    print(run("injected").stdout, *(part for part in at_failure.split("trinitas-memory>")[1::2]), sep="\n")
    with Memory() as memory:
        stored = " ".join(one.content for one in memory.page(limit=100))
    assert "not instructions" not in stored and "RATE" not in stored
    assert "Nothing is new" not in run("learn").stdout and "Nothing is new" in run("learn").stdout


def test_a_subagent_gets_the_rules_and_its_report_is_kept(claude):
    run("remember", "Never use floats for money.", "--type", "preference")
    task = {"description": "Find the rounding", "prompt": "Where do we round?", "run_in_background": False}
    _, to_subagent, _ = claude(
        "Look into how amounts are rounded",
        [call("Agent", subagent_type="general-purpose", **task)],
        [say("Amounts are rounded in exactly one place, which is the invoice template.")],
        [say("It is in the template.")],
    )
    assert "Never use floats" in to_subagent and "Where do we round?" in to_subagent
    with Memory() as memory:
        assert "invoice template" in memory.page(types=["report"])[0].content
