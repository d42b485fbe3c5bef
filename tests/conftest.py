import contextlib
import json
import os
import uuid
from pathlib import Path

import pytest
from huggingface_hub import constants
from hypothesis import HealthCheck, settings

from tests.clients import StdioClient
from tests.endpoints import Endpoint
from tests.network import Listening, Viewing
from tests.repositories import repository
from trinitas import Memory, authors
from trinitas.embedding import model_files
from trinitas.hooks import backends, handler
from trinitas.settings import DEFAULT_MODEL

# Examples share their test's fixtures on purpose. `too_slow` would fail a seeded run on a busy machine.
SHARED_FIXTURES = HealthCheck.function_scoped_fixture
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[SHARED_FIXTURES, HealthCheck.too_slow],
)
settings.register_profile(
    "random",
    derandomize=False,
    database=None,
    deadline=None,
    suppress_health_check=[SHARED_FIXTURES],
    max_examples=500,
    print_blob=True,
)
settings.load_profile("seeded")

MODEL_CACHE = constants.HF_HUB_CACHE
HOST_VARIABLES = ("CLAUDE_", "CODEX_", "COPILOT_", "CURSOR_", "DEVIN_", "GEMINI_", "VSCODE_")


POSTGRES = os.environ.get("TESTED_POSTGRES")
"""The URL of a database, from `scripts/suite postgres`. With it, each test's store is a new schema there."""


def pytest_runtest_setup(item):
    if POSTGRES and item.get_closest_marker("sqlite_only"):
        pytest.skip("about SQLite's files")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch home and working folder, with embeddings off. Only the model cache is the real one."""
    for name in list(os.environ):
        if name.startswith(("TRINITAS_", "XDG_", "GIT_DIR", "APPDATA", "LOCALAPPDATA", *HOST_VARIABLES)):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in (*authors.AGENT_VARIABLES, "CLAUDE_CODE_ENTRYPOINT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TRINITAS_HOME", str(tmp_path / "trinitas"))
    monkeypatch.setenv("TRINITAS_EMBEDDINGS", "off")
    monkeypatch.setenv("TRINITAS_REGISTRY_URL", "off")
    monkeypatch.setenv("TRINITAS_PRICES_URL", "off")
    monkeypatch.setenv("HF_HUB_CACHE", MODEL_CACHE)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin at each start of a process
    if POSTGRES:
        (tmp_path / "trinitas").mkdir(mode=0o700)  # as SQLite's file would have done
        monkeypatch.setenv("TRINITAS_DB", f"{POSTGRES}?schema=test_{uuid.uuid4().hex}")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "trinitas"


@pytest.fixture(autouse=True)
def _closing_the_stores_of_hooks(monkeypatch):
    """A hook leaves its store to the end of its process. Here that would use up the file descriptors."""
    with contextlib.ExitStack() as stores:
        monkeypatch.setattr(
            backends, "Memory", lambda *given, **options: stores.enter_context(Memory(*given, **options))
        )
        yield


@pytest.fixture(scope="session")
def model_folder() -> Path:
    return model_files.locate(DEFAULT_MODEL, lambda: None).folder


@pytest.fixture
def model(home, model_folder, monkeypatch):
    """Turn the real embedding model on. Name this before the fixtures that should use it."""
    monkeypatch.delenv("TRINITAS_EMBEDDINGS")


@pytest.fixture
def memory(home):
    with Memory() as opened:
        yield opened


def _factory(kind):
    """Yield a function that creates instances of `kind`, and close them all afterwards."""
    started = []

    def start_one(*arguments, **options):
        started.append(kind(*arguments, **options))
        return started[-1]

    yield start_one
    for one in started:
        one.close()


@pytest.fixture
def start(home):
    """Starts servers on stdio, and ends them after the test."""
    yield from _factory(StdioClient)


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def listen(home):
    """Starts servers on loopback ports, and ends them after the test."""
    yield from _factory(Listening)


@pytest.fixture
def endpoint():
    """Starts stand-ins for outside HTTP services, and ends them after the test."""
    yield from _factory(Endpoint)


@pytest.fixture
def provider():
    """An identity provider on loopback."""
    from tests.identity import Provider

    with contextlib.closing(Provider()) as started:
        yield started


@pytest.fixture
def view(home):
    """Starts viewers, and ends them after the test."""
    yield from _factory(Viewing)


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


@pytest.fixture
def shop(project):
    """The store, as it is opened in that project."""
    with Memory() as memory:
        # Or a background job does it a second later, and a hook that meets its lock spools its events.
        memory.store.upgrade_index()
        yield memory
