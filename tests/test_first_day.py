"""The README's commands, as a new user types them. `scripts/suite wheel` runs them on an installed wheel."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import httpx
import pytest

from tests.clients import PROGRAMS, run
from tests.hosts.events import Session
from tests.repositories import repository

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
LINES = [
    shlex.split(line, comments=True)
    for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
    for line in block.splitlines()
]


@pytest.mark.slow
def test_the_readmes_commands(model, tmp_path, monkeypatch, start, view):
    monkeypatch.chdir(project := repository(tmp_path / "shop"))
    monkeypatch.setenv("PATH", os.defpath)
    (tmp_path / ".claude").mkdir()
    outputs = {}
    for program, *arguments in LINES:
        if program in ("trinitas", "scripts/run") and arguments[0] not in ("serve", "viewer"):
            done = run(*arguments)
            assert done.returncode == 0, done
            outputs[arguments[0]] = done.stdout
    assert "Refunds over 500 euros" in outputs["search"]
    assert "It answered" in outputs["doctor"]

    entry = json.loads((tmp_path / ".claude.json").read_bytes())["mcpServers"]["trinitas"]
    assert Path(entry["command"]).parent == PROGRAMS
    assert (tmp_path / ".claude/skills/trinitas-memory/SKILL.md").exists()
    assert (
        start(command=[entry["command"]]).call("search", query="who approves paying money back?")["mode"]
        == "hybrid"
    )
    hook = json.loads((tmp_path / ".claude/settings.json").read_bytes())["hooks"]["SessionStart"][0]["hooks"][
        0
    ]
    assert "Refunds over" in Session(project, "one", hook["command"]).send("SessionStart")
    viewer = view()
    with httpx.Client(base_url=viewer.base) as browser:
        assert browser.get(viewer.link).is_success
        assert browser.get("/app.js").is_success
        for file in (ROOT / "trinitas/viewer/page").rglob("*.*"):  # with the libraries and their licences
            assert browser.get(file.as_posix().rpartition("/viewer/page")[2]).content == file.read_bytes()


@pytest.mark.skipif(
    os.name != "posix" or PROGRAMS.parents[1] != ROOT, reason="it is about the checkout's own"
)
def test_the_readmes_command_to_serve(listen, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)  # another would make the script set up the environment anew
    program, command, *flags = next(line for line in LINES if "serve" in line)
    assert listen(*flags, "0", command=(ROOT / program, command)).connect("http").call("ping_mcp")["ok"]
