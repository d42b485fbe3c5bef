"""Services that give models or embeddings, each played by a mock."""

import hashlib

import pytest
from huggingface_hub import constants

from tests.endpoints import reply
from trinitas.embedding import model_files
from trinitas.embedding.endpoint import Endpoint
from trinitas.errors import ModelError
from trinitas.settings import Settings


def test_a_large_model_s_weights_are_fetched_before_its_network(endpoint, tmp_path, monkeypatch):
    files = {"tokenizer.json": b"{}", "onnx/model.onnx": b"see model.onnx_data", "onnx/model.onnx_data": b"1"}
    fetched = []

    def hub(request):
        name = request.path.partition("/resolve/main/")[2]
        if name not in files:
            return reply(404, x_error_code="EntryNotFound")
        fetched.append(name)
        return reply(body=files[name], etag=hashlib.sha1(files[name]).hexdigest(), x_repo_commit="a" * 40)

    url = endpoint(hub).url
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    network = model_files.locate("someone/large", lambda: None).network
    assert list(dict.fromkeys(fetched))[-2:] == ["onnx/model.onnx_data", "onnx/model.onnx"]

    weights = network.with_name("model.onnx_data")
    weights.unlink()  # as in a cache that an earlier release filled
    model_files.locate("someone/large", lambda: None)
    assert weights.read_bytes() == b"1"


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_service_that_takes_ten_texts_gets_smaller_batches(endpoint, status):
    def service(request):
        texts = request.body["input"]
        if len(texts) > 10 or "" in texts:
            return reply(status, {"error": {"message": "Send 1 to 10 texts, none of them empty"}})
        return reply(body={"data": [{"embedding": [float(text)]} for text in texts]})

    site = endpoint(service)
    client = Endpoint(Settings.load(embeddings=site.url), str)
    texts = [str(number) for number in range(40)]
    assert client.encode(texts).ravel().tolist() == list(range(40))
    with pytest.raises(ModelError, match=f"answered {status}.*none of them empty"):
        client.encode(["1", ""])
    site.requests.clear()
    client.encode(texts)
    assert [len(request.body["input"]) for request in site.requests] == [8] * 5
