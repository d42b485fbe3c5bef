"""Find a model's files in a folder or the Hugging Face cache, and download them on first use."""

import hashlib
import importlib.util
import os
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from trinitas import environment
from trinitas.embedding.models import OnDownload
from trinitas.errors import ModelError, NoRuntime
from trinitas.settings import DEFAULT_MODEL, MULTILINGUAL_MODEL

NO_RUNTIME = "ONNX Runtime is not installed, as on systems that it has no build for"
WITHOUT_RUNTIME = "To search by meaning too, point TRINITAS_EMBEDDINGS at a service such as Ollama."

_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_DESCRIPTIONS = ("1_Pooling/config.json", "config_sentence_transformers.json", "config.json")
_WEIGHTS_SUFFIX = "_data"
"""A large model keeps its weights beside its network, in `model.onnx_data`."""
_LARGEST_BARE_NETWORK_BYTES = 16 << 20


class _Pin(NamedTuple):
    """The exact files of a model that we have tested."""

    revision: str
    digests: dict[str, str]
    """Each file's SHA-256. The network comes first."""


_PINS = {
    DEFAULT_MODEL: _Pin(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        {
            "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
            "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        },
    ),
    MULTILINGUAL_MODEL: _Pin(
        "d0638e6c9b1f30388df3fd3187951b547c422883",
        {
            "model.safetensors": "f3ea88b230492811046145513710e76b4cc8c2ad49e8708da0e7247e548903be",
            "tokenizer.json": "4f2842d568e2724370aec203652a42ac783c7937f8347a1a2cc7506d71f1582f",
            "config.json": "de948b0bdc6f356afad7a84b276d8dd7e7fe10fb9add1bb5e610621c28e41ebc",
        },
    ),
}


class ModelFiles(NamedTuple):
    """Where a model is on this disk."""

    folder: Path
    network: Path
    digest: str
    """Of the network and its weights."""


def has_runtime() -> bool:
    """Return whether a model can run on this machine."""
    return importlib.util.find_spec("onnxruntime") is not None


def locate(name: str, on_download: OnDownload) -> ModelFiles:
    """Return the files of a model in a folder or on the hub. `on_download` is called before any download."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not has_runtime():
        raise NoRuntime(NO_RUNTIME)
    if name == MULTILINGUAL_MODEL:
        _require_onnx()
    if name in _PINS:
        return _pinned_files(name, on_download)
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise ModelError(f"the folder {folder} does not exist")
        folder = _from_hub(name, on_download)
    network = _network_in(folder)
    if network is None or not (folder / "tokenizer.json").exists():
        raise ModelError(f"{name} needs a tokenizer.json and one of {', '.join(_NETWORKS)}")
    weights = _weights_of(network)
    if _lacks_weights(network):
        raise ModelError(f"{name} keeps its weights in {weights.name}, which is missing")
    digest = _sha256(network) + (_sha256(weights) if weights.exists() else "")
    return ModelFiles(folder, network, digest)


def _require_onnx() -> None:
    """Raise `ModelError`, with the command to run, unless the package that builds the network is there."""
    if importlib.util.find_spec("onnx"):
        return
    command = environment.install_command("onnx")
    raise ModelError(f"the multilingual model needs the `multilingual` extra; add it with `{command}`")


def _pinned_files(name: str, on_download: OnDownload) -> ModelFiles:
    """Return a pinned model's files. Any that is missing or fails its checksum is downloaded."""
    from huggingface_hub import constants

    revision, digests = _PINS[name]
    # The cache's layout is documented, and asking the library would load its whole HTTP client.
    folder = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots", revision)
    wanted = [file for file, digest in digests.items() if not _is_intact(folder / file, digest)]
    if wanted:
        on_download()
    for file in wanted:
        fetched = _download(name, file, revision, again=(folder / file).exists())
        if fetched is None or not _is_intact(folder / file, digests[file]):
            raise ModelError(f"{file} of {name} is refused by the hub, or has the wrong checksum")
    network = next(iter(digests))
    return ModelFiles(folder, folder / network, digests[network])


def _from_hub(name: str, on_download: OnDownload) -> Path:
    """Return the folder of a model in the cache, after downloading it if it is not all there."""
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(name, "tokenizer.json")
    if isinstance(cached, str):
        network = _network_in(Path(cached).parent)
        if network and not _lacks_weights(network):
            return Path(cached).parent
    on_download()
    # The network comes last, so that a cache which holds it holds everything.
    tokenizer, *_ = [_download(name, file) for file in ("tokenizer.json", *_DESCRIPTIONS)]
    if tokenizer is not None:
        for file in _NETWORKS:
            _download(name, file + _WEIGHTS_SUFFIX)
            if _download(name, file):
                return tokenizer.parent
    raise ModelError(f"the hub has no tokenizer.json and ONNX file for {name}")


def _download(name: str, file: str, revision: str | None = None, *, again: bool = False) -> Path | None:
    """Download one file, with a progress bar on a terminal. Return None if the repository lacks it."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision, force_download=again))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:
        response = getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        if status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):  # how mirrors say it
            return None
        raise ModelError(f"{name} could not be downloaded: {type(error).__name__}") from error


def _network_in(folder: Path) -> Path | None:
    return next((folder / file for file in _NETWORKS if (folder / file).exists()), None)


def _weights_of(network: Path) -> Path:
    return network.with_name(network.name + _WEIGHTS_SUFFIX)


def _lacks_weights(network: Path) -> bool:
    """Whether a network names a file of weights that is not there."""
    weights = _weights_of(network)
    if weights.exists() or network.stat().st_size > _LARGEST_BARE_NETWORK_BYTES:
        return False
    return weights.name.encode() in network.read_bytes()


def _is_intact(path: Path, digest: str) -> bool:
    return path.exists() and _sha256(path) == digest


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
