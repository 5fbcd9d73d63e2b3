"""A BERT-like model as an ONNX graph with 8-bit weights, which is all that a store keeps of its encoder."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn.functional import layer_norm
from transformers import AutoModel, AutoTokenizer

from toolkeep.engines import hub
from toolkeep.engines.tagger.files import Array
from toolkeep.store.version import Base

_OPSET = 17
_WINDOW = 256
_RANDOM_FEATURES = 1024
_SMALL = 10_000
"""Weights of fewer numbers are not worth rounding."""
_STEPS = 63
"""Weights use 7 bits. With 8, processors without VNNI overflow their 16-bit sums, and would answer otherwise."""


class Peaks(torch.nn.Module):
    """A mean over the tokens drowns the one word that tells "pause" from "resume". A maximum keeps it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # NumPy promises that this generator's stream never changes.
        directions = np.random.RandomState(0).randn(width, _RANDOM_FEATURES) / width**0.5
        self.directions = torch.nn.Parameter(torch.tensor(directions, dtype=torch.float32))
        self.width = width

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return (layer_norm(states, [self.width]) @ self.directions - 1.5).relu().amax(1)


class _States(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.peaks = model, Peaks(model.config.hidden_size)

    def forward(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        layers = self.model(input_ids=ids, output_hidden_states=True).hidden_states
        normed = [layer_norm(layer, [self.peaks.width]) for layer in layers]
        spaced = normed[:: max(1, len(normed) // 6)]
        mean = sum(spaced[1:], spaced[0]) / len(spaced)
        return torch.stack([mean, normed[len(normed) // 2], normed[-1]], 2), self.peaks(mean)


def convert(encoder: Base) -> tuple[bytes, bytes]:
    """The graph, and the tokenizer as JSON. The tokenizer's truncation says how many tokens the graph reads."""
    with hub.explained(encoder.model, hub.ENCODER):
        tokenizer = hub.load(AutoTokenizer, encoder.model, encoder.revision)
        model = hub.load(AutoModel, encoder.model, encoder.revision, attn_implementation="eager", quiet=True)
        plain = tokenizer.backend_tokenizer
        plain.no_padding()
        # RoBERTa and its kin keep their first two positions for padding.
        plain.enable_truncation(min(model.config.max_position_embeddings - 2, _WINDOW))
        sample = torch.tensor([plain.encode("What is the time?").ids] * 2)
        inputs = {"ids": (sample, {0: "requests", 1: "tokens"})}
        return to_onnx(_States(model.float()), inputs, ["states", "peaks"]), plain.to_str().encode()


def to_onnx(
    module: torch.nn.Module, inputs: Mapping[str, tuple[torch.Tensor, dict[int, str]]], outputs: list[str]
) -> bytes:
    """Each input comes with a sample of it, and the axes whose length varies."""
    traced = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracer takes a third of the newer exporter's time, and needs no further package.
        torch.onnx.export(
            module.eval(),
            tuple(sample for sample, _ in inputs.values()),
            traced,  # type: ignore[arg-type]
            dynamo=False,
            # The weights join the graph once they are small. Copying them about would take most of the time.
            export_params=False,
            do_constant_folding=False,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
            opset_version=_OPSET,
        )
    floats = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    floats |= {name: tensor.numpy() for name, tensor in module.named_buffers()}
    return bytes(_quantized(onnx.load_from_string(traced.getvalue()), floats).SerializeToString())


def _quantized(model: onnx.ModelProto, floats: dict[str, Array]) -> onnx.ModelProto:
    """Each token is scaled by itself. ONNX Runtime's own quantizer scales a whole batch at once, so that an
    answer would depend on the requests beside it.
    """
    graph = model.graph
    added: dict[str, Any] = {"one": np.float32(1), "middle": np.uint8(128), "step": np.float32(1 / 127)}
    added["tiny"] = np.float32(1e-12)
    nodes: list[onnx.NodeProto] = []
    scaled: set[str] = set()

    def add(kind: str, inputs: list[str], output: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def rounded(name: str, axis: int, steps: int) -> tuple[str, str]:
        weights = floats[name]
        scale = np.abs(weights).max(axis, keepdims=True) / steps + np.float32(1e-12)
        added[f"{name}.int8"] = np.rint(weights / scale).astype(np.int8)
        added[f"{name}.scale"] = scale if axis else scale[0]
        return f"{name}.int8", f"{name}.scale"

    def product(x: str, name: str, out: str, bias: str | None = None) -> None:
        if floats[name].size < _SMALL:
            add("MatMul", [x, name], f"{out}.product" if bias else out)
        else:
            if x not in scaled:
                scaled.add(x)
                top = add("ReduceMax", [add("Abs", [x], f"{x}.abs")], f"{x}.top", axes=[-1])
                scale = add("Mul", [add("Max", [top, "tiny"], f"{x}.max"), "step"], f"{x}.scale")
                add("QuantizeLinear", [add("Div", [x, scale], f"{x}.unit"), "one", "middle"], f"{x}.uint8")
            weights, scale = rounded(name, 0, _STEPS)
            inputs = [f"{x}.uint8", weights, "one", scale, "middle"]
            add("MatMulIntegerToFloat", inputs, f"{out}.unit", domain="com.microsoft")
            add("Mul", [f"{out}.unit", f"{x}.scale"], f"{out}.product" if bias else out)
        if bias:
            add("Add", [f"{out}.product", bias], out)

    for node in graph.node:
        out = node.output[0]
        if out in floats:  # The exporter makes equal weights copies of one another.
            continue
        if node.op_type == "Gemm" and node.input[1] in floats:  # A linear layer, on an input of two axes.
            floats[f"{node.input[1]}.T"] = floats[node.input[1]].T
            product(node.input[0], f"{node.input[1]}.T", out, *node.input[2:])
        elif node.op_type == "Transpose" and node.input[0] in floats and floats[node.input[0]].ndim == 2:
            floats[out] = floats[node.input[0]].T
        elif node.op_type == "MatMul" and node.input[1] in floats:
            product(node.input[0], node.input[1], out)
        elif node.op_type == "Gather" and node.input[0] in floats and node.input[1] in ("ids", "positions"):
            weights, scale = rounded(node.input[0], 1, 127)
            rows = add("Gather", [weights, node.input[1]], f"{out}.int8")
            rows = add("Cast", [rows], f"{out}.unit", to=onnx.TensorProto.FLOAT)
            add("Mul", [rows, add("Gather", [scale, node.input[1]], f"{out}.rows")], out)
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    tensors = [
        numpy_helper.from_array(np.array(v), name) for name, v in (floats | added).items() if name in used
    ]
    given = [one for one in graph.input if one.name not in floats]
    # The tracer takes the sample's lengths for those of every output.
    outputs = [helper.make_tensor_value_info(one.name, onnx.TensorProto.FLOAT, None) for one in graph.output]
    return helper.make_model(
        helper.make_graph(nodes, "encoder", given, outputs, tensors),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)],
        ir_version=model.ir_version,
    )
