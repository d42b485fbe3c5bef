"""Run a ModernBERT encoder, which the multilingual model is, from its publisher's safetensors file.

The network is built as an ONNX graph when it loads. It follows the reference implementation in
`transformers`, for the variant that the pinned model uses: SiLU gates and no biases. It takes one unpadded
text at a time, so it needs no padding mask. It runs in float32, because this model has activations so large
that ONNX Runtime's fast 8-bit arithmetic ruins its vectors.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from trinitas.arrays import Floats, Ints
from trinitas.embedding import onnx_model, tokenizer
from trinitas.embedding.model_files import ModelFiles

_RUNTIME_DOMAIN = "com.microsoft"
_TOKEN_TABLE = "embeddings.tok_embeddings.weight"


class ModernBert:
    """The network and its tokenizer."""

    def __init__(self, files: ModelFiles) -> None:
        config = json.loads((files.folder / "config.json").read_bytes())
        tensors = _map_tensors(files.network)
        # The table of tokens is most of the file. It stays on the disk, and only the rows in use are read.
        self._token_table = tensors[_TOKEN_TABLE]
        self._session = onnx_model.open_session(_Graph(config, tensors).build())
        self._encode = tokenizer.load(files.folder)
        places = np.arange(tokenizer.MOST_TOKENS)
        is_near = np.abs(places[:, None] - places) <= config["local_attention"] // 2
        self._local_mask = np.where(is_near, 0, -1e9).astype(np.float32)

    def run(self, text: str) -> Floats:
        """Return a vector for each token of a text."""
        ids = self._encode(text).ids
        feed = {
            "tokens": _to_float32(self._token_table[ids])[None],
            "local_mask": self._local_mask[: len(ids), : len(ids)],
        }
        return self._session.run(None, feed)[0][0]


class _Graph:
    """Builds the ONNX graph. A string stands for the value that an operation gives."""

    def __init__(self, config: dict[str, Any], tensors: dict[str, Ints]) -> None:
        self._config = config
        self._tensors = tensors
        self._head_width: int = config["hidden_size"] // config["num_attention_heads"]
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def build(self) -> bytes:
        """Return the whole network, serialised."""
        hidden = self._norm("tokens", "embeddings.norm")
        for number in range(self._config["num_hidden_layers"]):
            hidden = self._op("Add", hidden, self._attention(hidden, number))
            hidden = self._op("Add", hidden, self._mlp(hidden, f"layers.{number}"))
        output = self._norm(hidden, "final_norm")

        shapes = {"tokens": [1, "count", self._config["hidden_size"]], "local_mask": ["count", "count"]}
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name]) for name in shapes]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "modernbert", inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString()

    def _attention(self, hidden: str, number: int) -> str:
        """Multi-head self-attention. In most layers a token sees only those near it."""
        layer = f"layers.{number}"
        is_local = number % self._config["global_attn_every_n_layers"] != 0
        theta = self._config["local_rope_theta" if is_local else "global_rope_theta"]
        if number > 0:  # the first layer's input was just normalised
            hidden = self._norm(hidden, f"{layer}.attn_norm")
        queries, keys, values = (
            self._linear(hidden, part) for part in np.split(self._weight(f"{layer}.attn.Wqkv"), 3)
        )
        queries = self._by_head(self._rotated(queries, theta), [0, 2, 1, 3])
        keys = self._by_head(self._rotated(keys, theta), [0, 2, 3, 1])

        scores = self._op(
            "Mul", self._op("MatMul", queries, keys), np.array(self._head_width**-0.5, np.float32)
        )
        if is_local:
            scores = self._op("Add", scores, "local_mask")
        attended = self._op("MatMul", self._op("Softmax", scores), self._by_head(values, [0, 2, 1, 3]))
        by_token = self._op("Transpose", attended, perm=[0, 2, 1, 3])
        joined = self._op("Reshape", by_token, np.array([0, 0, -1], np.int64))
        return self._linear(joined, self._weight(f"{layer}.attn.Wo"))

    def _mlp(self, hidden: str, layer: str) -> str:
        """The gated feed-forward block."""
        hidden = self._norm(hidden, f"{layer}.mlp_norm")
        values, gates = (self._linear(hidden, part) for part in np.split(self._weight(f"{layer}.mlp.Wi"), 2))
        silu = self._op("Mul", values, self._op("Sigmoid", values))
        return self._linear(self._op("Mul", silu, gates), self._weight(f"{layer}.mlp.Wo"))

    def _rotated(self, vectors: str, theta: float) -> str:
        """Rotate each token's vector by the angles of its position."""
        frequencies = theta ** -(np.arange(0, self._head_width, 2) / self._head_width)
        angles = np.outer(np.arange(tokenizer.MOST_TOKENS), frequencies)
        cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        first_position = np.zeros(1, np.int64)
        return self._op("RotaryEmbedding", vectors, first_position, cos, sin, domain=_RUNTIME_DOMAIN)

    def _by_head(self, vectors: str, order: list[int]) -> str:
        """Split each token's vector among the heads, and put the axes in this order."""
        split = self._op("Reshape", vectors, np.array([0, 0, -1, self._head_width], np.int64))
        return self._op("Transpose", split, perm=order)

    def _linear(self, vectors: str, matrix: Floats) -> str:
        """Multiply by a matrix that has a row for each output."""
        return self._op("MatMul", vectors, matrix.T)

    def _norm(self, vectors: str, name: str) -> str:
        return self._op("LayerNormalization", vectors, self._weight(name), epsilon=self._config["norm_eps"])

    def _weight(self, name: str) -> Floats:
        return _to_float32(self._tensors[f"{name}.weight"])

    def _op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add an operation to the graph. An array among its inputs becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _map_tensors(path: Path) -> dict[str, Ints]:
    """Map a safetensors file of bfloat16 tensors into memory, as 16-bit integers.

    The format's own library would copy the whole table of tokens into RAM.
    """
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    header_end = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:header_end].tobytes())
    header.pop("__metadata__", None)
    body = data[header_end:]
    return {
        name: body[slice(*entry["data_offsets"])].view("<u2").reshape(entry["shape"])
        for name, entry in header.items()
    }


def _to_float32(bfloat16: Ints) -> Floats:
    """A bfloat16 is the upper half of a float32."""
    return (bfloat16.astype(np.uint32) << 16).view(np.float32)
