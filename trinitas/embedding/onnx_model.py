"""Run a transformer from an ONNX file."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from trinitas.arrays import Floats
from trinitas.embedding import tokenizer
from trinitas.embedding.model_files import ModelFiles
from trinitas.errors import ModelError

THREADS = 2

_INPUTS: dict[str, Callable[[Any], Sequence[int]]] = {
    "input_ids": lambda encoding: encoding.ids,
    "attention_mask": lambda encoding: encoding.attention_mask,
    "token_type_ids": lambda encoding: encoding.type_ids,
    "position_ids": lambda encoding: range(len(encoding.ids)),
}
"""The inputs that we can give a network, and how each is made from an encoded text."""


class OnnxModel:
    """A network and its tokenizer.

    It takes one text at a time. On a CPU that is nearly as fast as batches, and keeps memory flat. It also
    gives a text the same vector whatever was embedded beside it, which a quantised model's batches do not.
    """

    def __init__(self, files: ModelFiles) -> None:
        self._session = open_session(str(files.network))
        self._encode = tokenizer.load(files.folder)
        self._inputs = [declared.name for declared in self._session.get_inputs()]
        unknown = [name for name in self._inputs if name not in _INPUTS]
        if unknown:
            raise ModelError(
                f"the model needs the input {unknown[0]}; Trinitas gives only {', '.join(_INPUTS)}"
            )

    def run(self, text: tokenizer.Text) -> Floats:
        """Return the network's first output."""
        encoding = self._encode(text)
        feed = {name: np.array([_INPUTS[name](encoding)], np.int64) for name in self._inputs}
        return np.asarray(self._session.run(None, feed)[0][0], np.float32)


def open_session(network: str | bytes) -> Any:
    """Load a network into ONNX Runtime, from its path or its bytes."""
    # Unless told before it is imported, ONNX Runtime reports to Microsoft and stores a device id.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(THREADS, os.cpu_count() or 1)
    options.add_session_config_entry("session.force_spinning_stop", "1")  # no busy core between calls
    options.enable_cpu_mem_arena = False  # it would keep the peak of every thread for good
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
