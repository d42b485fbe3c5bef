"""The marks reach the agent by every door: tools, hooks, the command line and a team's server."""

import json
import os
import shutil
import sys
import time

import pytest

from tests.clients import TRINITAS, run
from tests.code.shop import TAX
from tests.hosts.events import HOOK, Session


def eventually(ask, has_it):
    """Ask until git has been read. On a busy machine, the first answers may come without marks."""
    for _ in range(30):
        if has_it(answer := ask()):
            break
    return answer


@pytest.mark.parametrize("on_a_server", [False, True])
@pytest.mark.slow
def test_tools_and_hooks(shop, start, listen, tmp_path, monkeypatch, on_a_server):
    hook, command = HOOK, [TRINITAS, "serve"]
    if on_a_server:
        monkeypatch.chdir(tmp_path)
        team = listen("--http", "0", "--db", "team.db")
        monkeypatch.setenv("TRINITAS_TOKEN", team.token)
        hook, command = f"{HOOK} --url {team.url('http')}", [*command, "--url", team.url("http")]
    agent = start(command=command, cwd=shop.folder)
    text = "Invoice rounding is done by compute_vat, half up."
    stale = agent.call("capture", content=text, type="decision", refs=["src/cart.py"])["id"]
    agent.call("capture", content="Exemptions are checked in src/tax.py.", type="decision")
    sound = agent.call("capture", content="Invoice totals are in euros.", type="decision")["id"]
    commit = shop.commit({"src/tax.py": None})
    reason = f"compute_vat is gone from src/tax.py since {commit}"

    item = eventually(lambda: agent.call("memory_get", id=stale)["item"], lambda item: "stale" in item)
    assert item["stale"] == reason
    assert "anchor" not in item
    for tool, detail in [("search", "brief"), ("search", "full"), ("recall", "brief")]:
        hits = agent.call(tool, query="invoice rounding", detail=detail)["results"]
        assert [(hit["id"], hit.get("stale")) for hit in hits] == [(sound, None), (stale, reason)]
        assert '"anchor"' not in json.dumps(hits)
    assert [item["kind"] for item in agent.call("tidy")["items"]] == ["stale", "stale"]

    briefing = Session(shop.folder, "one", hook).send("SessionStart")
    assert f"(stale: {reason}) {text}" in briefing
    assert "2 notes look stale" in briefing
    assert reason in Session(shop.folder, "two", hook).send("UserPromptSubmit", prompt=text)
    reading = {"tool_name": "Read", "tool_input": {"file_path": str(shop.folder / "src/cart.py")}}
    assert reason in Session(shop.folder, "three", hook).send("PreToolUse", **reading)

    agent.call("tidy", action="confirm", id=stale)
    assert "stale" not in agent.call("memory_get", id=stale)["item"]
    shop.commit({"src/cart.py": None})
    item = eventually(lambda: agent.call("memory_get", id=stale)["item"], lambda item: "stale" in item)
    assert item["stale"].startswith("src/cart.py was deleted")
    assert "compute_vat" not in item["stale"]


@pytest.mark.slow
def test_the_command_line(shop):
    old = run("remember", "VAT is in src/tax.py.").stdout.strip()
    shop.commit({"src/tax.py": None})
    assert "stale: src/tax.py was deleted" in run("tidy").stdout
    assert "! src/tax.py was deleted" in run("search", "VAT").stdout
    run("tidy", "replace", old, "VAT is worked out by the billing service.")
    assert "Nothing needs a look" in run("tidy").stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for git is a shell script")
def test_a_slow_check_goes_on_after_its_hook_has_ended(shop, memory, home, tmp_path, monkeypatch):
    memory.capture("Charities pass is_exempt.", "decision")
    commit = shop.commit({"src/tax.py": TAX[: TAX.index("def is_exempt")]})
    slow = tmp_path / "bin/git"
    slow.parent.mkdir()
    slow.write_text(f'#!/bin/sh\nsleep 0.5\nexec {shutil.which("git")} "$@"\n')
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", f"{slow.parent}:{os.environ['PATH']}")
    assert "(unchecked: git was too slow) Charities" in Session(shop.folder, "one").send("SessionStart")
    while any(home.glob("checkouts/*.reading")):
        time.sleep(0.1)
    assert f"since {commit}) Charities" in Session(shop.folder, "two").send("SessionStart")
