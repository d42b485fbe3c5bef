import http.server
import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest

from tests import bert_to_onnx
from tests.clients import run
from tests.network import eventually
from trinitas import Memory
from trinitas.embedding import embedders, model_files
from trinitas.errors import ModelError
from trinitas.search import backlog, indexing
from trinitas.search.searcher import DEFAULT_RERANKER
from trinitas.settings import Settings

FACT, OTHER, PARAPHRASE = "The puppy needs its vaccination.", "Invoices go out monthly.", "dog shots"


@pytest.fixture
def endpoint(model):
    """An OpenAI-compatible service. Its vectors are the real model's, narrower and crowded together."""
    real = embedders.load(Settings.load(), lambda: None)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            service.seen.append((self.path, self.headers["Authorization"], asked))
            if len(asked["input"]) > service.most_texts:
                self.send_error(400, explain="too many")
                return
            rows = enumerate((real.documents(asked["input"])[:, :300] + 0.1).tolist())
            body = json.dumps({"data": [{"index": index, "embedding": row} for index, row in rows][::-1]})
            self.send_response(service.status)
            self.end_headers()
            self.wfile.write((service.error or body).encode())

        def log_message(self, *arguments): ...

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as service:
        service.seen, service.status, service.url = [], 200, f"http://127.0.0.1:{service.server_port}/v1"
        service.most_texts, service.error = 32, None
        threading.Thread(target=service.serve_forever, daemon=True).start()
        yield service
        service.shutdown()


def found(memory, query=PARAPHRASE):
    return [hit.content for hit in memory.search(query)]


def count(memory, table):
    with memory.engine.database.read() as tx:
        return tx.value(f"SELECT count(*) FROM {table}")


def test_an_endpoint_embeds_and_its_outage_falls_back_to_keywords(endpoint):
    with Memory(embeddings=endpoint.url, embeddings_model="small", embeddings_api_key="key") as memory:
        memory.capture(FACT)
        memory.capture(OTHER)
        assert found(memory) == [FACT]
        assert {(path, key, asked["model"]) for path, key, asked in endpoint.seen} == {
            ("/v1/embeddings", "Bearer key", "small")
        }
        endpoint.status = 500
        memory.capture("A kitten arrived.")
        hits = memory.search("kitten")
        assert (len(hits), hits.mode) == (1, "keyword")
        assert "answered 500" in hits.note
        endpoint.status = 200
        assert eventually(lambda: found(memory, "baby cat"))[0] == "A kitten arrived."


def test_an_endpoint_gets_batches_that_it_takes_and_no_secrets(endpoint):
    endpoint.most_texts = 5
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    with Memory(embeddings=endpoint.url, embeddings_api_key="hunter-two") as memory:
        for number in range(11):
            memory.create(f"Invoice {number} was paid.")
        memory.capture(FACT)
        assert found(memory) == [FACT]
        assert sum(len(asked["input"]) > 5 for _, _, asked in endpoint.seen) <= 2
        assert memory.search(f"puppy {secret}").mode == "hybrid"
        assert secret not in str(endpoint.seen)

        endpoint.status, endpoint.error = 401, f"Wrong key hunter-two, or {secret}"
        note = memory.search("puppy").note
        assert "answered 401: Wrong key" in note
        assert "hunter-two" not in note
        assert secret not in note


@pytest.mark.slow
def test_two_models_keep_their_own_vectors_until_a_reindex(endpoint):
    with Memory() as default:
        default.capture(FACT)
        assert found(default) == [FACT]
        with Memory(embeddings=endpoint.url) as other:
            assert other.search("puppy", mode="keyword")
            other.capture(OTHER)
            assert found(other) == found(default) == [FACT]
        embedded = [text for _, _, asked in endpoint.seen for text in asked["input"]]
        assert (embedded.count(FACT), count(default, "vectors")) == (1, 4)

        done = run("reindex")
        assert done.returncode == 0
        assert "keywords: 100%" in done.stderr
        assert (count(default, "vectors"), count(default, "models"), found(default)) == (2, 1, [FACT])
        default.reindex(all_vectors=True)
        assert (count(default, "vectors"), found(default)) == (2, [FACT])


@pytest.mark.slow
def test_a_folder_s_own_pooling_and_prefixes_are_used(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")

    def vector(text, **settings):
        embedder = embedders.load(Settings.load(embeddings=str(folder), **settings), lambda: None)
        return embedder.query(text), embedder.fingerprint

    plain, by_setting = (
        vector("dog"),
        vector("dog", embeddings_pooling="cls", embeddings_query_prefix="ask: "),
    )
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    (folder / "config_sentence_transformers.json").write_text('{"prompts": {"query": "ask: "}}')
    by_files = vector("dog")
    assert np.allclose(by_files[0], by_setting[0])
    assert by_files[1] == by_setting[1] != plain[1]
    assert plain[0] @ by_files[0] < 0.9


def load(folder):
    return embedders.load(Settings.load(embeddings=str(folder)), lambda: None)


@pytest.mark.slow
def test_pooling_is_read_in_its_newer_form_or_refused_by_name(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    (folder / "1_Pooling").mkdir()

    def pooled_by(**config):
        (folder / "1_Pooling/config.json").write_text(json.dumps(config))
        return load(folder).query("a dog barks")

    last = pooled_by(pooling_mode=["lasttoken"])
    assert np.allclose(last, pooled_by(pooling_mode_lasttoken=True, pooling_mode_mean_tokens=False))
    assert last @ pooled_by(pooling_mode="cls") < 0.99
    with pytest.raises(ModelError, match=r"pools by mean\+max"):
        pooled_by(pooling_mode=["mean", "max"])


def test_a_network_s_inputs_and_outside_weights(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    path, weights = folder / "onnx/model_quantized.onnx", folder / "onnx/model_quantized.onnx_data"
    network = onnx.load(path)

    def add_input(name):
        network.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [1, "n"]))
        onnx.save(network, path, save_as_external_data=True, location=weights.name)

    add_input("position_ids")
    embedder = load(folder)
    assert embedder.query(PARAPHRASE) @ embedder.query(FACT) > embedder.query(PARAPHRASE) @ embedder.query(
        OTHER
    )
    digest = model_files.locate(str(folder), lambda: None).digest
    with weights.open("ab") as file:
        file.write(b"\0")
    assert model_files.locate(str(folder), lambda: None).digest != digest

    add_input("past_key_values.0.key")
    with pytest.raises(ModelError, match=r"needs the input past_key_values\.0\.key"):
        load(folder)
    weights.unlink()
    with pytest.raises(ModelError, match="onnx_data, which is missing"):
        load(folder)


@pytest.mark.slow
def test_the_multilingual_model_crosses_languages_and_knows_what_is_unrelated():
    with Memory(embeddings="multilingual", download_patience=600) as memory:
        memory.capture(FACT)
        memory.capture("Счета отправляются клиентам каждый месяц.")
        assert found(memory, "Wann wird der Welpe geimpft?") == found(memory, "小狗需要打疫苗吗") == [FACT]
        assert found(memory, "How often do we send invoices?")[0].startswith("Счета")
        assert found(memory, "Какая высота у Эвереста?") == []


def test_a_missing_model_is_named(memory):
    with Memory(embeddings="./nowhere") as lacking:
        lacking.capture(FACT)
        assert "nowhere does not exist" in lacking.search("puppy").note
    done = run("reindex", env={"TRINITAS_EMBEDDINGS": "./nowhere"})
    assert done.returncode == 1
    assert "nowhere does not exist" in done.stderr


@pytest.mark.parametrize("stage", ["keywords", "vectors"])
def test_an_interrupted_reindex_resumes(model, monkeypatch, stage):
    monkeypatch.setattr(indexing, "REBUILD_BATCH", 32)
    monkeypatch.setattr(backlog, "QUIET_SECONDS", 60)

    def interrupt(at, left):
        if at == stage and left < 50:
            raise KeyboardInterrupt

    with Memory() as memory:
        for number in range(50):
            memory.capture(f"entry {number}")
        with pytest.raises(KeyboardInterrupt):
            memory.reindex(progress=interrupt)
        reported = []
        memory.reindex(progress=lambda at, left: at == stage and reported.append(left))
        assert (reported[0], reported[-1], len(memory.search("entry", limit=100))) == (18, 0, 50)


@pytest.mark.slow
def test_reranking_is_opt_in_and_puts_the_answer_first(start, tmp_path):
    folder = bert_to_onnx.convert(DEFAULT_RERANKER, tmp_path / "reranker")
    server = start(env={"TRINITAS_RERANKER": str(folder)})
    answer = "The backup runs every night at two, when the shop is quiet."
    for text in ("Time for a run? Backup singers say no.", answer):
        server.call("capture", content=text)
    query = "What time does the backup run?"
    assert server.found(query, rerank=False)[0] != answer
    (hit,) = server.call("search", query=query, limit=1)["results"]
    assert hit["content"] == answer
    assert "reranked" in hit["why"]

    lacking = start(env={"TRINITAS_RERANKER": "./nowhere"}).call("search", query=query)
    assert lacking["results"]
    assert "not reranked" in lacking["note"]


EXIT_AFTER_A_DOWNLOAD = """
import threading, time
from trinitas import Memory
from trinitas.embedding import model_files, onnx_model

locate, open_session, has_begun = model_files.locate, onnx_model.open_session, threading.Event()

def downloaded(name, on_download):
    on_download()
    return locate(name, on_download)

def opened_slowly(network):
    has_begun.set()
    time.sleep(0.5)
    session = open_session(network)
    print("built", flush=True)
    return session

model_files.locate, onnx_model.open_session = downloaded, opened_slowly
with Memory() as memory:
    memory.store.backlog.loader.start()
    has_begun.wait()
"""


@pytest.mark.slow
def test_an_exit_waits_for_a_model_that_is_being_built_after_its_download(model):
    done = subprocess.run([sys.executable, "-c", EXIT_AFTER_A_DOWNLOAD], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"built", b"")
