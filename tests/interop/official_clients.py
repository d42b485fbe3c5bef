"""Run by `scripts/suite interop`, which installs the clients. The test command leaves this file out."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients import PATIENCE, TRINITAS
from tests.repositories import repository

HERE = Path(__file__).parent
CLIENTS = {
    "python 1": [sys.executable, HERE / "python_1.py"],
    "typescript 1": ["node", HERE / "typescript.cjs", "1"],
    "typescript 2": ["node", HERE / "typescript.cjs", "2"],
    "typescript 2, stateless": ["node", HERE / "typescript.cjs", "2-auto"],
}
PAIRS = [
    (client, transport)
    for client in CLIENTS
    for transport in ("stdio", "http", "sse", "ws")
    if transport != "ws" or client.endswith("1")
]


@pytest.mark.parametrize(("client", "transport"), PAIRS)
def test_it_calls_tools_and_answers_questions(listen, tmp_path, client, transport):
    target = [TRINITAS, ""]
    if transport != "stdio":
        server = listen()
        target = [server.url(transport), server.token]
    paths = {
        "PYTHONPATH": os.environ["OLDER_PYTHON_SDK"],
        "NODE_PATH": str(HERE.parents[1] / ".node/node_modules"),
        "ROOT_URI": repository(tmp_path / "shop").as_uri(),
    }
    if transport == "stdio":
        target[1] = json.dumps(dict(os.environ))
    output = subprocess.check_output(
        [*CLIENTS[client], transport, *target], env=os.environ | paths, timeout=PATIENCE
    )
    seen = json.loads(output)
    assert {"capture", "search"} <= set(seen["tools"])
    assert [hit["content"] for hit in seen["found"]["results"]] == ["The client says héllo."]
    assert sorted(seen["asked"]) == ["elicitation/create", "roots/list", "sampling/createMessage"]
    assert seen["removed"] == 4  # the note, with its atom, scenario and persona
