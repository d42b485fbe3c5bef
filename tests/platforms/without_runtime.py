"""Trinitas on a machine for which ONNX Runtime has no build. `scripts/suite platforms` runs this.

It is installed by a Python that declares, as PEP 600 provides, that it cannot run wheels for glibc 2.28.
"""

import json
import subprocess
import sys

import pytest

from scripts.manifests import ROOT
from tests import clients
from tests.clients import run
from tests.endpoints import reply
from tests.hosts.events import Session

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a way to declare that")
REFUNDS = "Refunds over 500 euros need a second approval."
SAID = "ONNX Runtime is not installed"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    uv, python = [sys.executable, "-m", "uv", "--quiet"], folder / "env/bin/python"
    (folder / "_manylinux.py").write_text("def manylinux_compatible(*version):\n    return False\n")
    # `-c` puts the working folder on the path, so only the build finds that file.
    build = "import _manylinux, os, sys; from hatchling.build import build_wheel; "
    build += "os.chdir(sys.argv[1]); build_wheel(sys.argv[2])"
    subprocess.run([sys.executable, "-c", build, ROOT, folder], cwd=folder, check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "env"], check=True)
    install = [*uv, "pip", "install", "--python", python, "--constraint", "constraints.txt"]
    subprocess.run([*install, *folder.glob("*.whl")], cwd=ROOT, check=True)
    subprocess.run([*uv, "pip", "uninstall", "--python", python, "pyrage"], check=True)  # as on musl
    assert not list(folder.glob("env/lib/*/site-packages/onnxruntime*"))
    return python.parent


@pytest.fixture(autouse=True)
def hub(programs, project, endpoint, tmp_path, monkeypatch):
    """The default model, an empty cache, and a hub that nobody may ask."""
    stand_in = endpoint(reply(404))
    monkeypatch.setattr(clients, "TRINITAS", str(programs / "trinitas"))
    monkeypatch.delenv("TRINITAS_EMBEDDINGS")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "models"))
    monkeypatch.setenv("HF_ENDPOINT", stand_in.url)
    yield
    assert not stand_in.requests
    assert not (tmp_path / "models").exists()


def words_of(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done
    return done.stdout + done.stderr


def test_each_command_says_it_once(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")  # which would bring the advice to get another model
    (tmp_path / ".claude").mkdir()
    assert SAID not in words_of("remember", REFUNDS)
    outputs = [words_of("install"), words_of("doctor"), words_of("search", "refunds")]
    assert [text.count(SAID) for text in outputs] == [1, 1, 1]
    assert not [word for word in ("Fetching", "again", "multilingual") if word in " ".join(outputs)]
    assert REFUNDS in outputs[-1]


def test_a_server_and_its_hooks_search_by_keywords(programs, project, start):
    server = start(command=[programs / "trinitas", "serve"])
    server.call("capture", content=REFUNDS, type="decision")
    for more in ({}, {"rerank": True}):
        found = server.call("search", query="refunds", **more)
        assert (found["mode"], SAID in found["note"]) == ("keyword", True)
        assert REFUNDS in json.dumps(found["results"])
    assert REFUNDS in Session(project, "one", f"{programs}/trinitas hook").send("SessionStart")
    assert server.close() == 0
    assert "again" not in server.log()


def test_sync_names_the_package_that_it_lacks(tmp_path):
    done = run("sync", "setup", tmp_path / "cloud")
    assert (done.returncode, "pip install pyrage" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr
