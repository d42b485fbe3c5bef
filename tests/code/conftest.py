import pytest

from tests.code.shop import Shop
from trinitas import Memory
from trinitas.code import checker


@pytest.fixture
def shop(home, tmp_path, monkeypatch):
    made = Shop(tmp_path / "shop")
    monkeypatch.chdir(made.folder)
    monkeypatch.setattr(checker, "TIMEOUT_SECONDS", 60)  # the machine may be busy
    return made


@pytest.fixture
def memory(shop):
    with Memory() as opened:
        yield opened
