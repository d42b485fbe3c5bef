import pytest

from tests.repositories import git, repository
from trinitas import Memory


@pytest.fixture
def clones(tmp_path, monkeypatch):
    """Two people, each with a clone and a store."""
    origin, opened = repository(tmp_path / "origin", "https://example.invalid/shop.git"), []
    for name in ("one", "two"):
        git(tmp_path, "clone", origin, name)
        monkeypatch.chdir(tmp_path / name)
        opened.append(Memory(tmp_path / f"{name}.db"))
    yield opened
    for memory in opened:
        memory.close()
