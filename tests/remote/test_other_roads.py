"""What leaves the machine for a model's service, and what a killed import leaves behind."""

import os
import subprocess

from tests.clients import TRINITAS
from tests.endpoints import completion, reply
from tests.orchestrator.test_orchestrator import host
from trinitas import Memory
from trinitas.embedding import calibration

SECRET = "password=hunter2-blue"


def vectors(request):
    """Answer as an embedding service. It is given no model, so no vector means anything."""
    return reply(body={"data": [{"embedding": [len(text), 1]} for text in request.body["input"]]})


def test_an_embedding_service_gets_masked_queries_and_memories(endpoint, monkeypatch):
    monkeypatch.setattr(calibration, "find_scale", lambda *_: calibration.Scale(0, 1, 0.1))
    with Memory(redact_secrets=False) as earlier:
        earlier.capture(f"The walrus login is {SECRET}")
    service = endpoint(vectors)
    with Memory(embeddings=service.url) as memory:
        memory.reindex()
        memory.search(f"otter <private>Elm Street {'and more ' * 3000}</private> {SECRET}")
    sent = str([request.body for request in service.requests])
    assert [word for word in ("walrus", "otter", "hunter2", "Elm") if word in sent] == ["walrus", "otter"]


def test_the_orchestrator_masks_whatever_it_is_asked_to_send(endpoint):
    service = endpoint(lambda request: completion("fine"))
    with host(service) as orchestrator:
        orchestrator.ask([{"role": "user", "content": f"Use {SECRET}"}])
    assert service.requests[0].body["messages"][0]["content"] == "Use password=[REDACTED:password]"


def test_a_killed_import_leaves_no_copy_of_its_pipe(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    variables = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))
    with subprocess.Popen([TRINITAS, "import", "-"], stdin=subprocess.PIPE, env=variables) as process:
        process.stdin.write(SECRET.encode() * 100_000)  # more than a pipe holds, so it has begun to copy
        process.stdin.flush()
        process.kill()
    assert list(scratch.iterdir()) == []
