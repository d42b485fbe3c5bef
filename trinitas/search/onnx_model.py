"""Run a transformer from an ONNX file."""

import os

import numpy as np
import tokenizers

from trinitas.search.arrays import Floats
from trinitas.search.model_files import ModelFiles

MOST_TOKENS = 256
THREADS = 2


class OnnxModel:
    """One text at a time: on a CPU that is nearly as fast as batches, keeps memory flat, and gives a text
    the same vector whatever was embedded beside it, which a quantised model's batches do not."""

    def __init__(self, files: ModelFiles) -> None:
        # Unless told before it is imported, ONNX Runtime reports to Microsoft and stores a device id.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        tokenizer = tokenizers.Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(MOST_TOKENS)
        self._tokenizer = tokenizer.compile()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(THREADS, os.cpu_count() or 1)
        options.add_session_config_entry("session.force_spinning_stop", "1")  # no busy core between calls
        options.enable_cpu_mem_arena = False  # it would keep the peak of every thread for good
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(str(files.network), options, ["CPUExecutionProvider"])
        self._inputs = [declared.name for declared in self._session.get_inputs()]

    def run(self, text: str | tuple[str, str]) -> Floats:
        """The model's first output, for a text or a pair of texts."""
        encoding = self._tokenizer.encode(text)
        columns = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        feed = {name: np.array([columns[name]], np.int64) for name in self._inputs}
        return np.asarray(self._session.run(None, feed)[0][0], np.float32)
