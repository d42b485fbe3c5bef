import pytest

from tests.privacy.test_screening import Chat


@pytest.fixture
def chat(project, send, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return Chat(project, "one", send)
