import os

import pytest

from tests.postgres.servers import PASSWORD, Postgres


@pytest.fixture
def url(home, monkeypatch):
    """The URL of this test's store, with its password. The store does not exist yet."""
    monkeypatch.setenv("TRINITAS_DB", os.environ["TRINITAS_DB"].replace("@", f":{PASSWORD}@"))
    return os.environ["TRINITAS_DB"]


@pytest.fixture
def own_server(home, monkeypatch):
    """A server that the test may stop. The test's store is in it."""
    with Postgres(fsync="off") as server:
        monkeypatch.setenv("TRINITAS_DB", server.url)
        yield server
