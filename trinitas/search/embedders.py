"""Turn text into unit vectors, with an ONNX model or an OpenAI-compatible endpoint."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trinitas.errors import ModelError
from trinitas.search import model_files, passages
from trinitas.search.arrays import Floats, unit
from trinitas.search.models import OnDownload
from trinitas.search.onnx_model import OnnxModel
from trinitas.settings import DEFAULT_MODEL, Settings

Encode = Callable[[Sequence[str]], Floats]

ENDPOINT_TIMEOUT_SECONDS = 20.0
CROWDED_COSINE = 0.3
_UNRELATED = (
    "The ferry leaves the harbour at dawn.",
    "How do I reset a forgotten password?",
    "Whisk two eggs with a pinch of salt.",
    "The committee postponed its vote on the budget.",
    "def parse(line): return line.split()",
    "My sister has adopted a grey kitten!",
    "Volcanic soil is rich in minerals.",
    "Who won the final last season?",
    "The tenant must give a month's notice.",
    "A fever usually passes within three days.",
    "She practises the cello every evening.",
    "Connection refused while calling the service",
)


class Embedder:
    def __init__(self, encode: Encode, identity: str, prefixes: tuple[str, str], *, is_default: bool) -> None:
        self._encode = encode
        self._query_prefix, self._document_prefix = prefixes
        self.english_only = is_default
        self._centre = np.float32(0) if is_default else self._find_centre()
        recipe = json.dumps([identity, prefixes, np.size(self._centre), passages.PASSAGE_BYTES])
        self.fingerprint = hashlib.sha256(recipe.encode()).hexdigest()

    def query(self, text: str) -> Floats:
        return self._embed([self._query_prefix + text]).reshape(-1)

    def documents(self, texts: Sequence[str]) -> Floats:
        return self._embed([self._document_prefix + text for text in texts])

    def _embed(self, texts: Sequence[str]) -> Floats:
        return unit(unit(self._encode(texts)) - self._centre)

    def _find_centre(self) -> Floats:
        """Some models put all texts close together. Moving their common direction to the origin makes
        unrelated texts score near zero, which the floors of relevance and one-bit sketches both rely on."""
        vectors = unit(self._encode([self._document_prefix + text for text in _UNRELATED]))
        cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        centre: Floats = vectors.mean(axis=0)
        return centre if cosines.mean() > CROWDED_COSINE else np.zeros_like(centre)


def load(settings: Settings, on_download: OnDownload) -> Embedder:
    name = settings.embeddings
    prompts: dict[str, str] = {}
    if name.startswith(("http://", "https://")):
        encode, identity = _endpoint(settings), f"{name} {settings.embeddings_model}"
    else:
        files = model_files.locate(name, on_download)
        pooling: str = settings.embeddings_pooling
        if pooling == "auto":
            by_first_token = _read(files.folder / "1_Pooling/config.json").get("pooling_mode_cls_token")
            pooling = "cls" if by_first_token else "mean"
        encode, identity = _pooled(OnnxModel(files), pooling), f"{files.digest} {pooling}"
        prompts = _read(files.folder / "config_sentence_transformers.json").get("prompts") or {}
    if not any(prompts.values()) and "e5-" in Path(settings.embeddings_model or name).name.lower():
        prompts = {"query": "query: ", "passage": "passage: "}  # this family needs them, and does not say so
    prefixes = (
        settings.embeddings_query_prefix or prompts.get("query", ""),
        settings.embeddings_document_prefix or prompts.get("document") or prompts.get("passage", ""),
    )
    return Embedder(encode, identity, prefixes, is_default=name == DEFAULT_MODEL)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def _pooled(model: OnnxModel, pooling: str) -> Encode:
    def encode(texts: Sequence[str]) -> Floats:
        outputs = (np.atleast_2d(model.run(text)) for text in texts)  # a model may have pooled already
        return np.stack([tokens[0] if pooling == "cls" else tokens.mean(axis=0) for tokens in outputs])

    return encode


def _endpoint(settings: Settings) -> Encode:
    import httpx

    url = httpx.URL(settings.embeddings)
    url = url.copy_with(path=url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
    key = settings.embeddings_api_key
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    client = httpx.Client(headers=headers, timeout=ENDPOINT_TIMEOUT_SECONDS)
    model = {"model": settings.embeddings_model} if settings.embeddings_model else {}

    def encode(texts: Sequence[str]) -> Floats:
        try:
            answer = client.post(url, json={**model, "input": list(texts)}).raise_for_status().json()
            rows = sorted(answer["data"], key=lambda row: row.get("index", 0))
            vectors = np.array([row["embedding"] for row in rows], np.float32)
        except httpx.HTTPStatusError as error:
            raise ModelError(f"{url.host} answered {error.response.status_code}") from None
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(f"{url.host} gave no embeddings: {type(error).__name__}") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ModelError(f"{url.host} did not give one vector for each text")
        return vectors

    return encode
