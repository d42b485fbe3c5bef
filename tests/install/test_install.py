import contextlib
import json
import os
import sys
import tomllib
from pathlib import Path

import apsw
import pytest

from tests.clients import PROGRAMS, run
from tests.hosts.events import Session
from tests.repositories import repository
from trinitas import Memory, hosts
from trinitas.install import server_entries

THEIRS = {"other": {"command": "npx", "args": ["é"]}}
THEIR_HOOK = {"matcher": "x", "hooks": [{"type": "command", "command": "notify trinitas hook"}]}


@pytest.fixture(autouse=True)
def no_real_hosts(monkeypatch):
    if sys.platform != "win32":
        monkeypatch.setenv("PATH", "/usr/bin:/bin")


@pytest.fixture
def configs(tmp_path):
    """Every host, each with another tool's entries, saved in its own way."""
    by_id = {host.id: host for host in hosts.every()}
    servers = json.dumps({"mcpServers": THEIRS, "theme": 1.5}, indent="\t")
    files = {host.servers_file: servers.encode() for host in by_id.values()} | {
        by_id["claude-code"].hooks_file: json.dumps({"hooks": {"Stop": [THEIR_HOOK], "Idle": []}}).encode(),
        by_id["cursor"].hooks_file: b'{"version": 1, "hooks": {"preCompact": [{"command": "./audit.sh"}]}}',
        by_id["cursor"].servers_file: servers.replace("\n", "\r\n").encode("utf-8-sig"),
        by_id["vscode"].servers_file: '{"servers": {}, "inputs": []}'.encode("utf-16"),
        by_id["codex"].servers_file: b'# mine\nmodel = "o"\n\n[mcp_servers.other]\ncommand = "npx"  # keep\n',
    }
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return by_id


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "trinitas" not in path.relative_to(folder).parts[:1]
    }


def parsed(path):
    return tomllib.loads(path.read_text()) if path.suffix == ".toml" else json.loads(path.read_bytes())


@pytest.mark.slow
def test_install_twice_then_uninstall_restores_every_byte(configs, tmp_path, start):
    before = snapshot(tmp_path)
    assert "would be added" in run("install", "--dry-run").stdout
    assert snapshot(tmp_path) == before
    assert run("install").returncode == 0
    installed = snapshot(tmp_path)
    assert "added" not in run("install").stdout
    assert snapshot(tmp_path) == installed

    for host in configs.values():
        assert Path(server_entries.read(host)["command"]).parent == PROGRAMS
        if host.id not in ("vscode", "opencode"):
            assert "other" in parsed(host.servers_file)[host.servers_key]
    assert installed[configs["cursor"].servers_file].startswith(b'\xef\xbb\xbf{\r\n\t"mcpServers"')
    assert b"# keep" in installed[configs["codex"].servers_file]
    assert parsed(configs["claude-code"].hooks_file)["hooks"]["Stop"][0] == THEIR_HOOK
    assert (
        "--host devin"
        in parsed(configs["devin"].hooks_file)["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    )
    assert "supersedes" in (tmp_path / ".agents/skills/trinitas-memory/SKILL.md").read_text()
    checked = run("doctor")
    (warning,) = [line for line in checked.stdout.splitlines() if line.startswith("warning")]
    assert checked.returncode == 0
    assert "It answered" in checked.stdout
    assert "until you trust them" in warning

    assert run("uninstall").returncode == 0
    assert snapshot(tmp_path) == before


def test_what_changed_since_the_install_stays(configs, tmp_path):
    settings, codex = configs["claude-code"].hooks_file, configs["codex"].servers_file
    real = settings.rename(tmp_path / "dotfile.json")
    settings.symlink_to(real)
    real.chmod(0o640)
    run("install")
    real.write_text(json.dumps(parsed(real) | {"model": "new"}))
    codex.write_text("# later\n" + codex.read_text())
    run("uninstall-hooks")
    assert parsed(settings) == {"hooks": {"Stop": [THEIR_HOOK], "Idle": []}, "model": "new"}
    assert settings.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    run("uninstall", "codex")
    assert codex.read_text().startswith("# later\n# mine")
    assert "trinitas" not in codex.read_text()
    assert "trinitas" in parsed(configs["claude-code"].servers_file)["mcpServers"]


@pytest.mark.parametrize("text", ['{"servers": {} /* mine\n}', '{"servers": []}'])
def test_a_file_that_cannot_be_parsed_is_left_alone(configs, text):
    configs["vscode"].servers_file.write_text(text)
    done = run("install")
    assert done.returncode == 1
    assert "left alone" in done.stderr
    assert '"servers": {' in done.stdout
    assert configs["vscode"].servers_file.read_text() == text
    assert "trinitas" in parsed(configs["gemini"].servers_file)["mcpServers"]


def test_a_project_and_an_unknown_host(tmp_path):
    project = repository(tmp_path / "shop")
    run("install", "claude-code", "--project", cwd=project)
    assert "trinitas" in parsed(project / ".mcp.json")["mcpServers"]
    assert not (tmp_path / ".claude.json").exists()
    run("uninstall", "--project", cwd=project)
    assert [path for path in snapshot(project) if ".git" not in path.parts] == []
    assert "trinitas-mcp" in run("install", "trae").stdout


@pytest.mark.slow
def test_a_teams_server_keeps_each_project_apart(tmp_path, listen, start):
    team = listen("--http", "0", "--db", "team.db")
    shop, blog = repository(tmp_path / "café"), repository(tmp_path / "blog")
    folders = ("--folder", shop, "--folder", blog)
    done = run("install", "claude-code", "--url", team.url("http"), "--token", team.token, *folders)
    assert done.stderr == ""
    assert team.token not in (tmp_path / ".claude.json").read_text()
    entry = parsed(tmp_path / ".claude.json")["mcpServers"]["trinitas"]
    hook = parsed(tmp_path / ".claude/settings.json")["hooks"]["Stop"][0]["hooks"][0]["command"]
    agent = start(command=[entry["command"], *entry["args"]], cwd=shop)
    agent.call("capture", content="Refunds need a second approval.", type="decision")
    assert "score" not in agent.call("search", query="refunds")["results"][0]  # brief, as installed
    assert start(command=[entry["command"], *entry["args"]], cwd=blog).found("refunds") == []

    reader = start("--read-only", command=[entry["command"], *entry["args"]], cwd=shop)
    assert reader.found("refunds")
    assert "read-only" in reader.refusal("capture", content="x")
    batch = b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]'
    framed = run("serve", *entry["args"], stdin=b"Content-Length: %d\r\n\r\n%b" % (len(batch), batch)).stdout
    assert framed.startswith("Content-Length")
    assert '"result"' in framed

    session = Session(shop, "one", hook)
    session.say("user", "Port the walrus gateway")
    session.send("Stop")
    assert "second approval" in session.send("UserPromptSubmit", prompt="Which approval do refunds need?")
    assert "walrus" in Session(shop, "two", hook).send("SessionStart")
    assert Session(blog, "three", hook).send("SessionStart") == ""

    address = team.url("http")
    team.close()
    assert "Try again" in agent.ask("tools/call", {"name": "ping_mcp"})["error"]["message"]
    session.say("user", "Said while it was down")
    session.send("Stop")
    assert "waiting to be stored" in run("doctor").stdout
    listen("--http", address, "--db", "team.db")
    session.send("SessionEnd")
    assert agent.call("get_session_stats", session_id="one")["turn_count"] == 2
    assert agent.call("ping_mcp")["ns"].startswith("café-")


def test_the_doctor_names_each_fault_and_its_fix(configs, tmp_path, home):
    run("install", "cursor")
    configs["cursor"].servers_file.write_text(
        json.dumps({"mcpServers": {"trinitas": {"command": str(tmp_path / "gone")}}})
    )
    path = tmp_path / "Dropbox" / "memory.db"
    with Memory(path) as memory:
        memory.capture("text")
        with memory.engine.database.write() as tx:
            tx.execute("DELETE FROM words")

    def checks():
        done = run("doctor", "--json", "--db", path, env={"TRINITAS_EMBEDDINGS": os.fspath(tmp_path)})
        assert done.returncode == 1
        return {
            check["name"]: f"{check['state']} {check.get('fix')}"
            for check in json.loads(done.stdout)["checks"]
        }

    found = checks()
    assert "fault Run `trinitas reindex" in found["indexes"]
    assert "fault Run `trinitas install cursor" in found["Cursor"]
    assert found["folder"].startswith("warning")
    assert found["model"].startswith("fault")
    path.write_bytes(b"rubbish" * 1000)
    assert "restore" in checks()["database"]


def test_the_doctor_reports_an_error_that_names_no_fix_as_its_finding(tmp_path):
    path = tmp_path / "memory.db"
    Memory(path).close()
    with contextlib.closing(apsw.Connection(str(path))) as connection:
        connection.pragma("user_version", 1)  # its tables are today's, so the migration fails
    done = run("doctor", "--json", "--db", path)
    (check,) = [check for check in json.loads(done.stdout)["checks"] if check["name"] == "database"]
    assert check["state"] == "fault"
    assert "could not be migrated" in check["finding"]
    assert "fix" not in check


def test_codex_keeps_dotted_keys_and_comments(configs):
    path, theirs = configs["codex"].servers_file, 'mcp_servers.a.command="a"\nmodel="x"\n[tui]\nx=1\n'
    path.write_text(theirs)
    run("install", "codex")
    path.write_text(path.read_text() + '# my notes\n[profiles.a]\nmodel="y"\n')
    run("install", "codex", "--db", "other.db")
    assert parsed(path)["model"] == "x"
    assert parsed(path)["mcp_servers"]["trinitas"]["args"][0] == "--db"
    run("uninstall")
    assert path.read_text().split() == (theirs + '# my notes\n[profiles.a]\nmodel="y"\n').split()


def test_installing_again_keeps_the_store_and_the_users_arguments(configs):
    host, url = configs["claude-code"], "http://127.0.0.1:1/mcp"
    run("install", "claude-code")
    earlier = f'"--read-only", "--url", "{url}", "--detail"'
    host.servers_file.write_text(host.servers_file.read_text().replace('"--detail"', earlier))
    run("install", "claude-code")
    arguments = parsed(host.servers_file)["mcpServers"]["trinitas"]["args"]
    assert arguments == ["--url", url, "--tools", "core", "--read-only", "--detail", "brief"]
    assert url in host.hooks_file.read_text()
    run("install", "claude-code", "--local")
    assert url not in host.hooks_file.read_text() + host.servers_file.read_text()


def test_a_project_that_a_token_may_not_write_holds_up_no_other(tmp_path, listen):
    shop, blog = repository(tmp_path / "shop"), repository(tmp_path / "blog")
    ns = json.loads(run("ns", "list", "--json", cwd=shop).stdout)["current"]
    url = listen().url("http")
    joining = ("install-hooks", "--url", url, "--folder", shop, "--folder", blog)
    assert "not accept" in run(*joining, "--token", "wrong").stderr
    run(*joining, "--token", run("token", "create", "t", "--ns", ns).stdout.strip())
    for folder in (blog, shop):
        session = Session(folder, folder.name)
        session.say("user", f"said in the {folder.name}")
        session.send("Stop")
    with Memory() as memory:
        assert memory.session_ids() == ["shop"]


def test_a_projects_hooks_take_the_place_of_the_users(tmp_path):
    session = Session(repository(tmp_path / "shop"), "one")
    run("install-hooks", "claude-code", "--project", "--db", tmp_path / "own.db", cwd=session.folder)
    session.say("user", "hello")
    session.send("Stop")
    session.command = parsed(session.folder / ".claude/settings.local.json")["hooks"]["Stop"][0]["hooks"][0][
        "command"
    ]
    session.send("Stop")
    with Memory() as users, Memory(tmp_path / "own.db") as projects:
        assert (users.session_ids(), projects.session_ids()) == ([], ["one"])


@pytest.mark.slow
def test_a_wrong_token_changes_no_file_and_commands_follow_the_project(tmp_path, listen, project):
    team = listen("--http", "0", "--db", "team.db")
    refused = run("install", "claude-code", "--url", team.url("http"), "--token", "wrong")
    assert refused.returncode == 1
    assert not (tmp_path / ".claude.json").exists()
    run("install", "claude-code", "--url", team.url("http"), "--token", team.token)
    assert team.url("http") in run("remember", "It is the team's.").stderr
    run("install", "claude-code", "--local")
    assert not run("list").stdout
