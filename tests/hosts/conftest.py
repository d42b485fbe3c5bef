import json

import pytest

from tests.repositories import repository
from trinitas.cli import hook


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty git project, which is the working folder."""
    monkeypatch.chdir(repository(tmp_path / "shop"))
    return tmp_path / "shop"


@pytest.fixture
def send(project, monkeypatch):
    """Answers an event in this process, as the hook for a host would. Returns the decoded output, or None."""

    def answer(host_id, event, *, scope=None):
        options = {"--host": host_id} | ({"--scope": scope} if scope else {})
        with monkeypatch.context() as inner:
            inner.setenv("CLAUDE_PROJECT_DIR", "")  # the hook sets it
            return json.loads(hook._answer(json.dumps(event).encode(), options) or "null")

    return answer
