"""Find a model's files in a folder or the Hugging Face cache, and download them on first use."""

import hashlib
import os
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from trinitas.errors import ModelError
from trinitas.search.models import OnDownload
from trinitas.settings import DEFAULT_MODEL

_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_DESCRIPTIONS = ("1_Pooling/config.json", "config_sentence_transformers.json", "config.json")
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_DEFAULT_DIGESTS = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    network: Path
    digest: str


def locate(name: str, on_download: OnDownload) -> ModelFiles:
    """`name` is a folder, or a repository on the hub."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if name == DEFAULT_MODEL:
        network, _ = (_pinned(file, on_download) for file in _DEFAULT_DIGESTS)
        return ModelFiles(network.parents[1], network, _DEFAULT_DIGESTS[_NETWORKS[0]])
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise ModelError(f"the folder {folder} does not exist")
        folder = _from_hub(name, on_download)
    found = _network_in(folder)
    if found is None or not (folder / "tokenizer.json").exists():
        raise ModelError(f"{name} needs a tokenizer.json and one of {', '.join(_NETWORKS)}")
    return ModelFiles(folder, found, _sha256(found))


def _pinned(file: str, on_download: OnDownload) -> Path:
    cached = _cached(DEFAULT_MODEL, file, _DEFAULT_REVISION)
    if cached and _sha256(cached) == _DEFAULT_DIGESTS[file]:
        return cached
    on_download()
    fetched = _download(DEFAULT_MODEL, file, _DEFAULT_REVISION, again=cached is not None)
    if fetched is None or _sha256(fetched) != _DEFAULT_DIGESTS[file]:
        raise ModelError(f"{file} of {DEFAULT_MODEL} is refused by the hub, or has the wrong checksum")
    return fetched


def _from_hub(name: str, on_download: OnDownload) -> Path:
    tokenizer = _cached(name, "tokenizer.json")
    if tokenizer and _network_in(tokenizer.parent):
        return tokenizer.parent
    on_download()
    # The network comes last, so that a cache which holds it holds everything.
    tokenizer, *_ = [_download(name, file) for file in ("tokenizer.json", *_DESCRIPTIONS)]
    if tokenizer is None or not any(_download(name, file) for file in _NETWORKS):
        raise ModelError(f"the hub has no tokenizer.json and ONNX file for {name}")
    return tokenizer.parent


def _cached(name: str, file: str, revision: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def _download(name: str, file: str, revision: str | None = None, *, again: bool = False) -> Path | None:
    """None if the repository has no such file."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision, force_download=again))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:
        response = getattr(error.__cause__, "response", None)
        if getattr(response, "status_code", None) in (
            HTTPStatus.FORBIDDEN,
            HTTPStatus.NOT_FOUND,
        ):  # as mirrors say it
            return None
        raise ModelError(f"{name} could not be downloaded: {type(error).__name__}") from error


def _network_in(folder: Path) -> Path | None:
    return next((folder / file for file in _NETWORKS if (folder / file).exists()), None)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
