"""Convert a BERT model's safetensors to ONNX without torch, for models whose ONNX file cannot be had.

Usage: python -m tests.bert_to_onnx NAME FOLDER
"""

import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

INPUTS = ("input_ids", "token_type_ids")


class Graph:
    """It takes one unpadded text at a time, so it needs no attention mask."""

    def __init__(self, weights, config):
        self.weights = {name.removeprefix("bert."): value for name, value in weights.items()}
        self.config, self.nodes, self.constants = config, [], []
        self._names = (f"v{number}" for number in itertools.count())

    def op(self, kind, *inputs, **attributes):
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [output := next(self._names)], **attributes))
        return output

    def _constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), name := next(self._names)))
        return name

    def dense(self, x, name):
        return self.op(
            "Add", self.op("MatMul", x, self.weights[f"{name}.weight"].T), self.weights[f"{name}.bias"]
        )

    def normalised(self, x, residual, name):
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.op(
            "LayerNormalization",
            self.op("Add", x, residual),
            scale,
            bias,
            epsilon=self.config["layer_norm_eps"],
        )

    def embeddings(self):
        words, types, places = (
            self.weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "token_type", "position")
        )
        tokens = self.op("Add", self.op("Gather", words, INPUTS[0]), self.op("Gather", types, INPUTS[1]))
        return self.normalised(
            tokens, self.op("Slice", places, [0], self.op("Shape", INPUTS[0], start=1)), "embeddings"
        )

    def layer(self, x, name):
        heads, width = self.config["num_attention_heads"], self.config["hidden_size"]

        def split(part, order):
            by_head = self.op(
                "Reshape", self.dense(x, f"{name}.attention.self.{part}"), [1, -1, heads, width // heads]
            )
            return self.op("Transpose", by_head, perm=order)

        scores = self.op("MatMul", split("query", [0, 2, 1, 3]), split("key", [0, 2, 3, 1]))
        attention = self.op("Softmax", self.op("Mul", scores, np.float32((width // heads) ** -0.5)))
        attended = self.op(
            "Transpose", self.op("MatMul", attention, split("value", [0, 2, 1, 3])), perm=[0, 2, 1, 3]
        )
        attended = self.dense(self.op("Reshape", attended, [1, -1, width]), f"{name}.attention.output.dense")
        x = self.normalised(attended, x, f"{name}.attention.output")
        inner = self.op("Gelu", self.dense(x, f"{name}.intermediate.dense"))
        return self.normalised(self.dense(inner, f"{name}.output.dense"), x, f"{name}.output")


def convert(name, folder):
    config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
    graph = Graph(load_file(hf_hub_download(name, "model.safetensors")), config)
    x = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        x = graph.layer(x, f"encoder.layer.{number}")
    if "classifier.weight" in graph.weights:
        x = graph.dense(
            graph.op("Tanh", graph.dense(graph.op("Gather", x, 0, axis=1), "pooler.dense")), "classifier"
        )
    inputs = [helper.make_tensor_value_info(one, TensorProto.INT64, [1, "tokens"]) for one in INPUTS]
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    whole = helper.make_graph(graph.nodes, name, inputs, [output], graph.constants)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(whole, opset_imports=[helper.make_opsetid("", 20)], ir_version=9),
        folder / "model.onnx",
    )
    shutil.copy(hf_hub_download(name, "tokenizer.json"), folder / "tokenizer.json")
    return folder


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
