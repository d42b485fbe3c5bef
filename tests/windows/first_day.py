"""A user's first day on Windows, through the installed programs. `scripts/suite windows` runs this."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.clients import PROGRAMS, run
from tests.hosts.events import Session
from tests.leader.windows import leaders_pid, offers
from tests.network import TRANSPORTS, eventually
from tests.repositories import repository
from trinitas import Memory

ROOT = Path(__file__).parents[2]
REFUNDS = "Refunds over 500 € need Zoë's approval. 退款"


@pytest.fixture(autouse=True)
def shop(home, tmp_path, monkeypatch):
    assert sys.platform == "win32"
    monkeypatch.chdir(folder := repository(tmp_path / "Zoë's shop"))
    return folder


def output_of(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done
    return done.stdout


def stored(**settings):
    with Memory(use="brief", **settings) as memory:
        return sorted(one.content for one in memory.page())


def test_the_readmes_commands_connect_a_host_and_uninstall_takes_them_out(model, tmp_path, start):
    (block,) = re.findall(r"```powershell\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    set_up, (program, *arguments) = (line.partition("#")[0].split() for line in block.splitlines())
    assert set_up[1] in (ROOT / "tests/windows/wine.sh").read_text("utf-8")  # which has run it
    assert (ROOT / program).parent == PROGRAMS
    for host in (".claude", ".codex", ".cursor", ".gemini"):
        (tmp_path / host).mkdir()
    config, before = tmp_path / ".claude.json", b'{\r\n  "theme": "dark"\r\n}\r\n'
    config.write_bytes(before)

    assert output_of(*arguments).count(" added ") >= 8
    output_of("remember", "Refunds over 500 euros need a second approval.", "--type", "decision")
    eventually(lambda: "meaning" in output_of("search", "who signs off large refunds"))
    entry = json.loads(config.read_bytes())["mcpServers"]["trinitas"]
    server = start(command=[entry["command"], *entry.get("args", ())])
    eventually(lambda: server.call("search", query="who approves repayments?")["mode"] == "hybrid")
    checks = json.loads(run("doctor", "--json").stdout)["checks"]
    # It gives a server only so long to answer.
    assert not [one for one in checks if one["state"] == "fault" and one["name"] != "server"]

    output_of("uninstall")
    assert json.loads(config.read_bytes()) == json.loads(before)


def test_hooks_work_alone_and_through_a_leader(shop, home, tmp_path, start):
    (tmp_path / ".claude").mkdir()
    output_of("install-hooks", "claude-code")
    hooks = json.loads((tmp_path / ".claude/settings.json").read_bytes())["hooks"]
    command = hooks["SessionStart"][0]["hooks"][0]["command"]
    with Memory(use="brief") as memory:
        memory.capture(REFUNDS, "decision")
        memory.capture("Amounts are in cents here.", refs=["src/billing.py"])
    session = Session(shop, "one", command, {"PYTHONPROFILEIMPORTTIME": "1"})

    assert REFUNDS in session.send("SessionStart")
    assert "trinitas.hooks.handler" in session.complaint

    server = start()
    eventually(lambda: leaders_pid(home))
    eventually(lambda: REFUNDS in session.send("SessionStart") and "hooks.handler" not in session.complaint)
    edit = {"tool_name": "Edit", "tool_input": {"file_path": str(shop / "src/billing.py")}}
    assert "in cents" in session.send("PreToolUse", **edit)
    session.say("user", "Port the café's invoices to the new gateway")
    session.say("assistant", "The invoices are ported.")
    session.send("Stop")
    eventually(lambda: "café's invoices" in str(server.call("retrieve_recent_context", session_id="one")))

    assert server.close() == 0
    assert not offers(home)


def test_stdio_and_every_network_transport_share_a_store(server, listen):
    server.call("capture", content=f"{REFUNDS}\r\nAsk \x1a first.")
    listening = listen()
    for transport in TRANSPORTS:
        assert listening.connect(transport).found("refunds") == server.found("refunds") != []
    assert listening.web(token="").post("/mcp", json={}).status_code == 401
    assert server.close() == 0


def test_a_backup_is_restored_while_a_server_has_the_store_open(server, tmp_path):
    server.call("capture", content=REFUNDS)
    backup = json.loads(output_of("backup", tmp_path / "Zoë's backups", "--json"))["path"]
    server.call("capture", content="Staging is reset on Mondays.")
    output_of("restore", backup)
    assert stored() == [REFUNDS]
    assert (server.found("refunds"), server.found("staging")) == ([REFUNDS], [])


def test_two_machines_sync_through_a_folder(tmp_path, monkeypatch):
    (tmp_path / "Notes").mkdir()
    (tmp_path / "Notes/refunds.txt").touch()  # a path alone does not make two folders one
    monkeypatch.chdir(tmp_path / "Notes")  # it takes git to tell that two repositories are one
    cloud, key, laptop = tmp_path / "My Drive", tmp_path / "key.txt", {"TRINITAS_HOME": str(tmp_path / "two")}
    cloud.mkdir()
    id = output_of("remember", REFUNDS).strip()
    output_of("sync", "setup", cloud)
    key.write_text(output_of("sync", "key"), encoding="utf-16")  # as `>` writes it in Windows PowerShell
    output_of("sync", "setup", cloud, "--key-file", key, "--name", "laptop", env=laptop)
    assert REFUNDS in output_of("search", "refunds", env=laptop)
    output_of("forget", id, env=laptop)
    output_of("sync", env=laptop)
    output_of("sync")
    assert stored() == []


def test_a_team_shares_through_the_projects_files(shop, tmp_path):
    output_of("remember", REFUNDS, "--type", "decision")
    output_of("sync-export")
    for file in (shop / ".trinitas").rglob("*.*"):  # as git checks them out there
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    teammate = {"TRINITAS_HOME": str(tmp_path / "two")}
    output_of("sync-import", env=teammate)
    assert REFUNDS in output_of("search", "refunds", env=teammate)
