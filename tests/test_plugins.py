"""The plugin's files and its launcher. `scripts/suite plugins` tries them in the real hosts."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from scripts import manifests
from tests.clients import PROGRAMS, run
from tests.repositories import repository

LAUNCH = ["sh", str(manifests.ROOT / "plugin/launch"), "claude-code"]
PROMPT = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": "Lower the tax on books"}
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="the launcher needs a POSIX shell")


def test_the_manifests_are_current():
    made = manifests.files()
    kept = {name: (manifests.ROOT / name).read_text(encoding="utf-8") for name in made}
    assert kept == made, "run .venv/bin/python -m scripts.manifests"


@needs_sh
@pytest.mark.parametrize("scope", [[], ["--project"]])
@pytest.mark.slow
def test_the_plugin_steps_aside_for_an_install(start, memory, tmp_path, monkeypatch, scope):
    monkeypatch.chdir(repository(tmp_path / "shop"))
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")

    def tools_and_turns(session_id):
        event = json.dumps(PROMPT | {"session_id": session_id}).encode()
        subprocess.run([*LAUNCH, "hook"], input=event, check=True)
        tools = start(command=[*LAUNCH, "serve"]).ask("tools/list")["result"]["tools"]
        return bool(tools), len(memory.page(types=["turn"]))

    assert tools_and_turns("alone") == (True, 1)
    assert run("install", "claude-code", "--db", tmp_path / "other.db", *scope).returncode == 0
    assert tools_and_turns("beside") == (False, 1)


@needs_sh
def test_without_trinitas_a_hook_is_silent_and_the_server_says_what_to_do(tmp_path):
    launch = [shutil.which("sh"), shutil.copy(LAUNCH[1], tmp_path), "claude-code"]
    env = {"PATH": os.defpath}
    hook = subprocess.run([*launch, "hook"], env=env, capture_output=True)
    server = subprocess.run([*launch, "serve"], env=env, capture_output=True)
    assert (hook.returncode, hook.stdout + hook.stderr) == (0, b"")
    assert server.returncode == 1
    assert b"pip install ." in server.stderr
