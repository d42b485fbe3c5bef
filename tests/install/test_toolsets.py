"""Which tools and prompts an installed agent gets."""

import json
import re

import pytest

from scripts.manifests import ROOT
from tests.clients import run
from tests.repositories import repository
from tests.tools.test_listing import listed, size
from trinitas import hosts
from trinitas.hooks import learning
from trinitas.install import server_entries
from trinitas.install.installer import Installer
from trinitas.settings import Settings
from trinitas.tools.prompts import PROMPTS
from trinitas.tools.server import INSTRUCTIONS, tools_in

CLAUDE = hosts.get("claude-code")


def names(server, kind="tools"):
    return {one["name"] for one in server.ask(f"{kind}/list")["result"][kind]}


def installed_command():
    entry = server_entries.read(CLAUDE)
    return [entry["command"], *entry["args"]]


@pytest.mark.slow
def test_a_new_install_lists_the_memory_tools_and_names_the_flag_for_more(start):
    flag = re.search(r"`trinitas (install claude-code --tools \S+)`", run("install", "claude-code").stdout)
    agent = start(command=installed_command())
    assert size(listed(agent)) <= 8000
    assert names(agent, "prompts") == {"briefing", "handoff", "learn", "distill"}
    assert learning.has_the_tools(CLAUDE, Settings.load(), [])

    assert "For more" not in run(*flag[1].split()).stdout
    agent = start(command=installed_command())
    assert names(agent) > tools_in("core") | {"route_best_model", "execute_review", "reason_start"}
    assert names(agent, "prompts") == {prompt.name for prompt in PROMPTS}

    before = CLAUDE.servers_file.read_bytes()
    assert "no toolset 'reviews'" in run("install", "--tools", "reviews").stderr
    assert CLAUDE.servers_file.read_bytes() == before


@pytest.mark.parametrize(
    ("entry", "tools"),
    [
        ({"command": "trinitas-mcp"}, None),
        ({"command": "trinitas-mcp", "args": ["--tools=memory,tasks"]}, "memory,tasks"),
        ({"command": "uvx", "args": ["trinitas-mcp", "--tools", "all"]}, "all"),
        ({"type": "http", "url": "http://localhost/mcp"}, None),
    ],
)
def test_an_existing_entry_keeps_its_list(entry, tools):
    host = hosts.get("claude-code")
    host.servers_file.write_text(json.dumps({"mcpServers": {"trinitas": entry}}))
    assert Installer(Settings.load()).apply(host, "server").outcome == "added"
    assert server_entries.read(host)["args"] == (["--tools", tools] if tools else []) + ["--detail", "brief"]


def test_a_new_entry_does_not_override_the_setting():
    assert "--tools" not in Installer(Settings.load(tools="all")).server_entry(CLAUDE)["args"]


def test_an_agent_is_told_to_call_only_what_the_core_has():
    tools = ROOT / "trinitas/tools"
    files = [ROOT / "trinitas/install/SKILL.md", *(ROOT / "trinitas/hooks").glob("*.py")]
    files += [tools / name for name in ("memory.py", "paging.py", "tidy.py")]
    told = INSTRUCTIONS + "".join(file.read_text(encoding="utf-8") for file in files)
    only_hooks_call = {"session_context", "session_record", "ping_mcp"}
    assert set(re.findall(r"\w+", told)) & (tools_in("all") - tools_in("core")) <= only_hooks_call


@pytest.mark.slow
def test_a_teams_server_adds_only_the_tools_for_its_minds(tmp_path, listen, start):
    shop, notes = repository(tmp_path / "shop"), tmp_path / "notes"
    team = listen("--http", "0", "--db", "team.db")
    address = team.url("http")
    run("install", "claude-code", "--url", address, "--token", team.token, cwd=shop)
    agent = start(command=installed_command(), cwd=shop)
    assert names(agent) == tools_in("core")
    assert "review" not in names(agent, "prompts")
    assert names(start(cwd=shop)) == tools_in("default")

    team.close()
    notes.mkdir()
    assert run("mind", "add", notes, "--db", "team.db").returncode == 0
    listen("--http", address, "--db", "team.db")
    assert names(agent) == tools_in("core,minds")
