import os

import pytest

from tests.postgres.servers import Postgres


@pytest.fixture
def url(home):
    """The URL of this test's store, which does not exist yet."""
    return os.environ["TRINITAS_DB"]


@pytest.fixture
def own_server(home, monkeypatch):
    """A server that the test may stop. The test's store is in it."""
    with Postgres(fsync="off") as server:
        monkeypatch.setenv("TRINITAS_DB", server.url)
        yield server
