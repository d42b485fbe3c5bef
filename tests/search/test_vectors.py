import shutil
import socket
import time

import pytest

from tests.network import eventually
from trinitas import Memory
from trinitas.search import backlog
from trinitas.search.gathering import Effort
from trinitas.store import embedding_jobs

FACT = "The puppy needs its vaccination before Friday."
PARAPHRASE = "dog shots deadline"


@pytest.fixture
def no_hub(tmp_path):
    """An empty model cache, and a hub that accepts connections but never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield {
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
        }


def test_what_was_just_stored_is_found_by_meaning(model, memory):
    memory.capture("Invoices are sent on the first of the month.")
    memory.capture(FACT)
    hits = memory.search(PARAPHRASE)
    assert ([hit.content for hit in hits], hits.mode, hits[0].why) == ([FACT], "hybrid", "meaning")
    assert memory.search(PARAPHRASE, mode="keyword") == []
    assert memory.search(PARAPHRASE, mode="vector").mode == "vector"


@pytest.mark.slow
def test_the_end_of_a_long_note_is_found_and_shown(model, server):
    filler = "".join(f"Step {number} of the build copies assets into the bundle. " for number in range(400))
    server.call("capture", content=filler + FACT)
    server.call("capture", content="Lunch is at noon.")
    hit = server.call("search", query="when must the young dog be vaccinated")["results"][0]
    assert hit["content"].endswith(FACT)
    assert hit["length"] > 20_000
    assert (filler + FACT)[hit["offset"] :] == hit["content"]


@pytest.mark.slow
def test_without_the_model_it_uses_keywords_says_so_and_catches_up(model, no_hub, start):
    offline = start(env=no_hub)
    offline.call("capture", content=FACT)
    found = offline.call("search", query="puppy")
    assert (found["mode"], len(found["results"])) == ("keyword", 1)
    assert "embedding model is downloading" in found["note"]
    assert offline.call("ping_mcp")["pending_embeddings"] == 1
    assert offline.close() == 0

    online = start()
    eventually(lambda: online.call("ping_mcp")["pending_embeddings"] == 0)
    assert online.found(PARAPHRASE) == [FACT]


@pytest.mark.slow
def test_a_damaged_download_is_not_used_and_a_mended_one_is(model, model_folder, start, tmp_path):
    copy = tmp_path / "hub" / model_folder.relative_to(model_folder.parents[2])
    shutil.copytree(model_folder, copy)
    network = copy / "onnx" / "model_quantized.onnx"
    whole = network.read_bytes()
    network.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    server = start(env={"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"})
    server.call("capture", content=FACT)
    assert server.call("search", query="puppy")["mode"] == "keyword"
    network.write_bytes(whole)
    assert eventually(lambda: server.found(PARAPHRASE)) == [FACT]


def test_a_search_does_not_wait_for_a_large_backlog(model, monkeypatch):
    monkeypatch.setattr(backlog, "QUIET_SECONDS", 60)
    monkeypatch.setattr(backlog, "SMALL_JOBS", 10)
    with Memory() as memory:
        for number in range(11):
            memory.capture(f"entry {number}")
        memory.engine.searcher.effort = Effort(whole_scope=5)
        assert memory.search("absent") == []
        hits = memory.search("entry")
        assert (len(hits), hits.mode, memory.pending_embeddings()) == (11, "keyword", 11)
        assert "0% is embedded" in hits.note


@pytest.mark.slow
def test_another_process_s_writes_are_found(model, start):
    reader, writer = start(), start(env={"TRINITAS_EMBEDDINGS": "off"})
    assert reader.found(PARAPHRASE) == []
    writer.call("capture", content=FACT)
    assert reader.found(PARAPHRASE) == [FACT]


def test_claimed_work_is_left_alone_until_the_claim_expires(memory, monkeypatch):
    memory.capture(FACT)
    with memory.engine.database.write() as tx:
        model = embedding_jobs.add_model(tx, "model", "fingerprint")
        jobs = embedding_jobs.waiting(tx, model, 10, unclaimed=True)
        embedding_jobs.claim(tx, jobs)
        assert (len(jobs), embedding_jobs.waiting(tx, model, 10, unclaimed=True)) == (1, [])
        later = time.time_ns() + 60 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: later)
        assert embedding_jobs.waiting(tx, model, 10, unclaimed=True) == jobs


def test_a_vector_of_text_that_has_since_changed_is_dropped(memory):
    memory.capture(FACT)
    with memory.engine.database.write() as tx:
        model = embedding_jobs.add_model(tx, "model", "fingerprint")
        (job,) = embedding_jobs.waiting(tx, model, 10, unclaimed=True)
        embedding_jobs.restart(tx, job.key, 5)
        assert not embedding_jobs.complete(tx, [job])
        assert len(tx.vectors.codes(model, 384, [job.key]).owners) == 0
        assert embedding_jobs.count_pending(tx, "model") == 1


def test_an_edited_memory_is_found_by_its_new_meaning_and_not_by_its_old(model, memory):
    edited = memory.capture(FACT).id
    other = memory.capture("The cat is due at the vet's next month.").id

    def nearest(query):
        return memory.search(query, mode="vector")[0].id

    assert nearest(PARAPHRASE) == edited
    memory.update(edited, content="Invoices are sent to customers on the first day of each quarter.")
    assert nearest(PARAPHRASE) == other
    assert nearest("billing schedule") == edited


@pytest.mark.slow
def test_the_model_leaves_nothing_in_the_home_folder(model, start, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    server = start(env={"CI": ""})
    assert server.call("search", query="anything")["mode"] == "hybrid"
    server.close()
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["trinitas"]


def test_another_project_s_large_backlog_does_not_keep_a_search_from_meaning(model, monkeypatch):
    monkeypatch.setattr(backlog, "QUIET_SECONDS", 60)
    monkeypatch.setattr(backlog, "SMALL_JOBS", 10)
    with Memory() as memory:
        memory.capture(FACT)
        for number in range(11):
            memory.create(f"entry {number}", ns="learnt")
        assert [hit.content for hit in memory.search(PARAPHRASE, ns=memory.ns)] == [FACT]
