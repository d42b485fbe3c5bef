"""What `install` writes for each host and leaves to the user, and what `doctor` makes of it."""

import json
import os
import shutil
import subprocess
import time

import pytest

from tests.clients import TRINITAS, run
from tests.hosts import histories
from trinitas import hosts
from trinitas.hooks.paths import last_run_file
from trinitas.install import command_lines, hook_entries, host_checks, next_steps, opencode_plugin
from trinitas.install.installer import Installer
from trinitas.settings import Settings

THEIRS = {"hooks": [{"type": "command", "command": "notify"}]}


def install(host_id, **settings):
    host, installer = hosts.get(host_id), Installer(Settings.load(**settings))
    assert all(installer.apply(host, part).outcome != "failed" for part in ("server", "hooks"))
    return host


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def read(path):
    return json.loads(path.read_bytes())


def findings(host):
    checks, _ = host_checks.check(host, Settings.load())
    return [f"{check.state} {check.finding}" for check in checks if check.state != "note"]


def test_install_names_the_steps_and_takes_none_of_them(tmp_path):
    for name in (".codex", ".gemini", ".claude"):
        (tmp_path / name).mkdir()
    said = run("install", env={"PATH": os.defpath}).stdout
    assert "/hooks" in said
    assert "policies" in said
    assert "--allowedTools mcp__trinitas__recall" in said
    assert "mcp_optional_startup_grace_ms" in said
    assert "forget" not in said
    assert not (tmp_path / ".gemini/policies").exists()
    written = [(tmp_path / name).read_text() for name in (".codex/config.toml", ".gemini/settings.json")]
    assert not any(
        word in text for text in written for word in ("trusted_hash", '"trust"', "required", "approv")
    )


def test_a_step_that_was_taken_is_not_named_again():
    host = install("gemini")
    write(host.servers_file.with_name("trustedFolders.json"), {"/work": "TRUST_FOLDER"})
    (step,) = next_steps.for_host(host)
    host.servers_file.with_name("policies").mkdir()
    (host.servers_file.with_name("policies") / "mine.toml").write_text(step.action.partition("\n")[2])
    assert next_steps.for_host(host) == []
    write(host.hooks_file, read(host.hooks_file) | {"hooksConfig": {"enabled": False}})
    assert findings(host)[1] == "warning All its hooks are turned off."


@pytest.mark.parametrize(("host_id", "flag"), [("claude-code", ""), ("devin", " --host devin")])
def test_an_entry_from_the_first_release_is_upgraded(host_id, flag):
    host = hosts.get(host_id)
    old = {"hooks": [{"type": "command", "command": f"{TRINITAS} hook{flag} --db /a.db", "timeout": 10}]}
    events = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
    write(host.hooks_file, {"hooks": {event: [old, THEIRS] for event in events}})
    write(
        host.servers_file,
        {"mcpServers": {"trinitas": {"command": f"{TRINITAS}-mcp", "args": ["--db", "/a.db"]}}},
    )
    assert "from an earlier version" in findings(host)[0]
    install(host_id)
    entries = list(hook_entries.entries(read(host.hooks_file)))
    assert sorted(entry.event for entry in entries) == sorted(host.hook_protocol.installed_events)
    assert all("--db /a.db" in entry.hook["command"] for entry in entries)
    assert read(host.hooks_file)["hooks"]["Stop"][1] == THEIRS  # Codex would distrust a hook that moved
    assert findings(host) == ["ok It has the server and the hooks, which have not fired yet."]


def test_an_upgrade_is_called_an_update_and_uninstalling_leaves_the_hosts_folder():
    host = hosts.get("opencode")
    write(host.servers_file, {"mcp": {"trinitas": {"type": "local", "command": ["/old/trinitas-mcp"]}}})
    outcomes = [line.split()[1:3] for line in run("install", "opencode").stdout.splitlines()[:3]]
    assert ["server", "updated"] in outcomes
    assert ["hooks", "added"] in outcomes
    host.servers_file.unlink()
    run("uninstall", "opencode")
    assert list(host.servers_file.parent.iterdir()) == []


def test_the_doctor_says_when_hooks_fired_and_notices_a_session_without_them(project, tmp_path, send):
    host = install("gemini")
    chat = histories.write_lines(tmp_path / ".gemini/tmp/shop/chats/session-1.jsonl", [])
    os.utime(chat, (time.time() + 5,) * 2)
    assert findings(host) == ["warning It was used just now, but its hooks have not fired yet."]
    send("gemini", {"hook_event_name": "SessionStart", "cwd": str(project)})
    assert findings(host)[0].startswith("ok It has the server and the hooks, which last fired")
    os.utime(last_run_file(Settings.load(), "gemini"), (histories.START,) * 2)
    assert "but its hooks last fired on 2026-03-1" in findings(host)[0]


def test_opencode_gets_its_own_shape_and_keeps_the_users_part(tmp_path):
    database = str(tmp_path / 'a "b" \\1 $c.db')
    host = install("opencode", db=database)
    config = read(host.servers_file)
    config["mcp"]["trinitas"]["command"].append("--read-only")
    config["mcp"]["trinitas"]["environment"]["MINE"] = "1"
    write(host.servers_file, config)
    entry = read(install("opencode").servers_file)["mcp"]["trinitas"]
    assert set(entry) == {"type", "command", "environment"}
    assert entry["environment"]["MINE"] == "1"
    assert entry["command"][1:] == ["--db", database, "--tools", "core", "--detail", "brief", "--read-only"]
    assert opencode_plugin.command_in(host.hooks_file)[-1] == database


def test_hooks_that_cannot_be_written_are_printed():
    path = histories.write_lines(hosts.get("gemini").hooks_file, [])
    path.write_text("{ unfinished")
    done = run("install", "gemini")
    assert done.returncode == 1
    assert '"mcpServers"' in done.stdout
    assert '"BeforeAgent"' in done.stdout


def test_the_packaged_claude_desktop_is_preferred(tmp_path, monkeypatch):
    folder = tmp_path / "Packages/Claude_abc/LocalCache/Roaming/Claude"
    folder.mkdir(parents=True)
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    assert hosts.get("claude-desktop").servers_file.parent == folder


@pytest.mark.skipif(os.name == "nt", reason="it needs a POSIX shell")
@pytest.mark.parametrize("on_windows", [False, True])
@pytest.mark.parametrize("name", ["plain", "José O'Neil (work)", "a $b; `c`"])
def test_a_shell_gets_a_hooks_words_as_they_are(tmp_path, name, on_windows):
    (tmp_path / name).mkdir()
    program = tmp_path / name / "trinitas"
    program.write_text('#!/bin/sh\nprintf "%s|" "$@"')
    program.chmod(0o700)
    line = command_lines.join([str(program), "hook", name], on_windows=on_windows)
    assert subprocess.check_output([shutil.which("sh"), "-c", line], text=True) == f"hook|{name}|"
    assert command_lines.program_of(line) == str(program)
    if on_windows:
        assert line[0] == "/"
    assert any(hook_entries.entries({"hooks": {"Stop": [{"command": line}]}}))


def test_learning_is_announced_and_only_the_users_yes_allows_its_tools():
    host, theirs = hosts.get("claude-code"), b'{"permissions": {"allow": [], "deny": ["Bash(rm *)"]}}'
    host.hooks_file.parent.mkdir()
    host.hooks_file.write_bytes(theirs)
    printed = run("install", "claude-code").stdout
    assert '"learn_in_session": false' in printed
    assert "mcp__trinitas__layer_submit" in printed
    assert read(host.hooks_file)["permissions"]["allow"] == []
    Installer(Settings.load()).allow_learning(host)
    assert len(read(host.hooks_file)["permissions"]["allow"]) == 2
    assert ["-p" in step.why for step in next_steps.for_host(host)] == [True]
    for part in ("hooks", "server"):
        Installer(Settings.load(), uninstall=True).apply(host, part)
    assert host.hooks_file.read_bytes() == theirs


def test_a_hook_for_too_few_tools_is_out_of_date():
    host = install("gemini")
    config = read(host.hooks_file)
    config["hooks"]["BeforeTool"][0]["matcher"] = "^invoke_agent$"
    write(host.hooks_file, config)
    assert "from an earlier version" in findings(host)[0]
    assert "run_shell_command" in read(install("gemini").hooks_file)["hooks"]["BeforeTool"][0]["matcher"]


@pytest.mark.parametrize(
    ("own", "is_added"),
    [
        (None, True),
        ({}, True),
        ({"*": "allow", "bash": "ask"}, True),
        ({"*": "deny"}, False),
        ({"trinitas_*": "allow"}, False),
        ("allow", False),
    ],
)
def test_opencode_asks_before_forget_unless_the_user_has_chosen(own, is_added):
    host = hosts.get("opencode")
    before = json.dumps({"theme": "dark"} | ({} if own is None else {"permission": own}), indent=2)
    host.servers_file.parent.mkdir(parents=True)
    host.servers_file.write_text(before)
    rules = read(install("opencode").servers_file)["permission"]
    assert list(rules.items())[-1] == ("trinitas_forget", "ask") if is_added else rules == own
    Installer(Settings.load(), uninstall=True).apply(host, "server")
    assert host.servers_file.read_text() == before


def test_few_copies_of_a_config_are_kept_and_the_original_is_one(home, tmp_path):
    file = hosts.get("codex").servers_file
    file.parent.mkdir(parents=True)
    file.write_text('model = "o5"')
    for number in range(7):
        install("codex", db=str(tmp_path / f"{number}.db"))
    copies = [copy.read_text() for copy in home.glob("config-backups/config.toml-*")]
    assert len(copies) == 4
    assert 'model = "o5"' in copies
