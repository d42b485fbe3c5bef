import json
import os

import pytest

from tests.repositories import repository
from trinitas.hooks import handler


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty git project, which is the working folder."""
    monkeypatch.chdir(repository(tmp_path / "shop"))
    return tmp_path / "shop"


@pytest.fixture
def send(project):
    """Answers an event in this process, as the hook for a host would. Returns the decoded output, or None."""

    def answer(host_id, event, *, scope=None):
        options = {"--host": host_id} | ({"--scope": scope} if scope else {})
        call = {"input": json.dumps(event).encode(), "options": options, "variables": dict(os.environ)}
        printed = []
        handler.answer(call | {"id": os.urandom(8).hex()}, printed.append)
        return json.loads(printed[0] or "null")

    return answer
