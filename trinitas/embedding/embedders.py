"""Turn text into unit vectors, with a local model or an OpenAI-compatible endpoint."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trinitas.arrays import Floats, unit
from trinitas.embedding import calibration, model_files
from trinitas.embedding.calibration import Encode
from trinitas.embedding.models import OnDownload, building
from trinitas.errors import ModelError
from trinitas.settings import DEFAULT_MODEL, MULTILINGUAL_MODEL, Settings
from trinitas.text import passages
from trinitas.text.query import LONGEST_QUERY

Redact = Callable[[str], str]
"""Hides the secrets in a text."""

_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
"""How the vectors of a text's tokens become one."""
# The other names that sentence-transformers has for them. A mean's scale is lost in a unit vector.
_POOLING_ALIASES = {"cls_token": "cls", "mean_tokens": "mean", "mean_sqrt_len_tokens": "mean"}


class Prefixes(NamedTuple):
    """What a model expects before each text."""

    query: str
    document: str


class Embedder:
    """A loaded model. Its `fingerprint` changes with anything that would change its vectors."""

    def __init__(
        self,
        encode: Encode,
        identity: str,
        prefixes: Prefixes,
        *,
        is_default: bool,
        mask: Redact | None = None,
    ) -> None:
        """`mask` is applied to queries. It is for a model that runs on another machine."""
        self._encode = encode
        self._prefixes = prefixes
        self._mask = mask
        self.english_only = is_default
        self._centre: Floats = np.zeros(1, np.float32)
        if not is_default:  # whose vectors are known to be spread out
            self._centre = calibration.find_centre(self._encode_documents)
        self.dimensions = len(self.query("width"))
        self.scale = calibration.find_scale(self._queries, self.documents)
        recipe = json.dumps([identity, prefixes, len(self._centre), passages.PASSAGE_BYTES])
        self.fingerprint = hashlib.sha256(recipe.encode()).hexdigest()

    def query(self, text: str) -> Floats:
        """Return the vector of a query."""
        if self._mask:
            text = self._mask(text)  # before the cut, since half of a secret might not be recognised
        return self._queries([text[:LONGEST_QUERY]])[0]

    def documents(self, texts: Sequence[str]) -> Floats:
        """Return a vector for each passage."""
        return self._centred(self._encode_documents(texts))

    def _queries(self, texts: Sequence[str]) -> Floats:
        return self._centred(self._encode([self._prefixes.query + text for text in texts]))

    def _encode_documents(self, texts: Sequence[str]) -> Floats:
        return self._encode([self._prefixes.document + text for text in texts])

    def _centred(self, vectors: Floats) -> Floats:
        return unit(unit(vectors) - self._centre)


def load(settings: Settings, on_download: OnDownload, mask: Redact = str) -> Embedder:
    """Load the model that the settings name. Raise `ModelError` if it cannot be used."""
    name = settings.embeddings
    if settings.embeds_remotely:
        from trinitas.embedding.endpoint import Endpoint

        identity = f"{name} {settings.embeddings_model}"
        endpoint = Endpoint(settings, mask)
        return Embedder(endpoint.encode, identity, _prefixes(settings, {}), is_default=False, mask=mask)

    files = model_files.locate(name, on_download)
    pooling: str = settings.embeddings_pooling
    if pooling == "auto":
        pooling = "cls" if name == MULTILINGUAL_MODEL else _pooling_of(files.folder)
    prompts = _read_json(files.folder / "config_sentence_transformers.json").get("prompts") or {}
    identity = f"{files.digest} {pooling}"
    with building:
        encode = _pooled(_network(files), pooling)
        return Embedder(encode, identity, _prefixes(settings, prompts), is_default=name == DEFAULT_MODEL)


def _network(files: model_files.ModelFiles) -> Callable[[str], Floats]:
    """Return a function that gives the vectors of a text's tokens."""
    if files.network.suffix == ".safetensors":
        from trinitas.embedding.modernbert import ModernBert

        return ModernBert(files).run
    from trinitas.embedding.onnx_model import OnnxModel

    return OnnxModel(files).run


def _pooled(network: Callable[[str], Floats], pooling: str) -> Encode:
    """Return a function that gives one vector for each text."""
    pool = _POOLINGS[pooling]
    # A network may have pooled already, and then gives a single row.
    return lambda texts: np.stack([pool(np.atleast_2d(network(text))) for text in texts])


def _pooling_of(folder: Path) -> str:
    """Read a model's pooling from its sentence-transformers file, in the new form or the old."""
    config = _read_json(folder / "1_Pooling/config.json")
    switched_on = [
        key.removeprefix("pooling_mode_") for key in config if key.startswith("pooling_mode_") and config[key]
    ]
    named = config.get("pooling_mode") or switched_on or "mean"
    modes = [named] if isinstance(named, str) else named
    pooling = "+".join(_POOLING_ALIASES.get(mode, mode) for mode in modes)
    if pooling not in _POOLINGS:
        raise ModelError(f"the model pools by {pooling}; Trinitas knows only {', '.join(_POOLINGS)}")
    return pooling


def _prefixes(settings: Settings, prompts: dict[str, str]) -> Prefixes:
    """Choose the prefixes: those in the settings, or else the model's own `prompts`."""
    name = Path(settings.embeddings_model or settings.embeddings).name.lower()
    if "e5-" in name and not any(prompts.values()):  # this family needs them, and does not say so
        prompts = {"query": "query: ", "passage": "passage: "}
    return Prefixes(
        settings.embeddings_query_prefix or prompts.get("query", ""),
        settings.embeddings_document_prefix or prompts.get("document") or prompts.get("passage", ""),
    )


def _read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
