"""An agent whose program is only a launcher, as npm's are. This runs on Windows too."""

import os
import sys
import time

import pytest

from trinitas.orchestrator.agents.claude_code import ClaudeCode
from trinitas.orchestrator.completions import AttemptFailed
from trinitas.settings import Settings

HELLO = [{"role": "user", "content": "Hello"}]
STALLS = """\
import pathlib, time
for _ in range(600):
    with pathlib.Path(__file__).with_name("beats").open("a") as beats:
        beats.write(".")
    time.sleep(0.1)
"""


def agent_that_runs(code, folder):
    script = folder / "agent.py"
    script.write_text(code)
    launcher = folder / ("agent.cmd" if os.name == "nt" else "agent")
    start = "@chcp 65001 >nul\n@" if os.name == "nt" else "#!/bin/sh\n"
    launcher.write_text(f'{start}"{sys.executable}" "{script}" || exit 1\n', encoding="utf-8")
    launcher.chmod(0o700)
    return ClaudeCode(Settings.load(orchestrator_agent_program=str(launcher)), (0, 0))


@pytest.mark.slow
def test_the_time_limit_ends_the_launchers_child_too(tmp_path):
    started = time.monotonic()
    with pytest.raises(AttemptFailed, match="no answer in 4 s"):
        agent_that_runs(STALLS, tmp_path).request(HELLO, 4)
    assert time.monotonic() - started < 40
    time.sleep(0.3)
    beats = (tmp_path / "beats").read_text()
    time.sleep(0.5)
    assert (tmp_path / "beats").read_text() == beats


def test_an_old_claude_code_is_named(tmp_path):
    agent = agent_that_runs("raise SystemExit(\"error: unknown option '--safe-mode'\")", tmp_path)
    with pytest.raises(AttemptFailed, match=r"needs Claude Code 2\.1\.169 or later"):
        agent.request(HELLO, 60)
