"""The reader as the folder that the package ships: three ONNX graphs with 8-bit weights, and the tokenizer."""

from pathlib import Path

import torch
from model import HEADS, WIDTH, Layer, Reader, Trunk
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from toolkeep.engines.tagger.graph import Peaks, to_onnx
from toolkeep.engines.tagger.reader.inputs import SHAPES, WINDOW, in_request


def _attend(
    layer: Layer, states: Tensor, mask: Tensor | None, past: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`Layer.forward` for one sequence, which may also attend to the keys and values of `past`."""
    queries, keys, values = layer.project(states).unbind()
    queries = queries * (WIDTH // HEADS) ** -0.5
    both = (
        (keys, values) if past is None else (torch.cat([past[0], keys], 1), torch.cat([past[1], values], 1))
    )
    weights = queries @ both[0].transpose(1, 2)
    attended = (weights if mask is None else weights + mask).softmax(-1) @ both[1]
    return layer.finish(states, attended), torch.stack([keys, values])


class _Trunk(nn.Module):
    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, ids: Tensor, positions: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        states = self.trunk.embed(ids, positions)
        lower = layer_norm(states, [WIDTH])
        for number, layer in enumerate(self.trunk.layers):
            states, _ = _attend(layer, states, mask)
            lower = lower + layer_norm(states, [WIDTH]) if number % 2 else lower
        return states, lower


class _Upper(nn.Module):
    """The rest of the sentence encoder, with the outputs of a converted one."""

    def __init__(self, layers: nn.ModuleList) -> None:
        super().__init__()
        self.layers, self.peaks = layers, Peaks(WIDTH)

    def forward(self, trunk: Tensor, lower: Tensor) -> tuple[Tensor, Tensor]:
        middle, normed = layer_norm(trunk, [WIDTH]), []
        for number, layer in enumerate(self.layers):
            trunk, _ = _attend(layer, trunk, None)
            normed += [layer_norm(trunk, [WIDTH])] if number % 2 else []
        mean = sum(normed, lower) / 7
        return torch.stack([mean, middle, normed[-1]], 1), self.peaks(mean[None])[0]


class _Reader(nn.Module):
    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader

    def forward(
        self,
        trunk: Tensor,
        shapes: Tensor,
        mask: Tensor,
        pool: Tensor,
        row_shapes: Tensor,
        markers: Tensor,
        *past: Tensor,
    ) -> tuple[Tensor, ...]:
        reader, present = self.reader, []
        states = trunk + reader.shapes(shapes)
        for layer, own in zip(reader.layers, past, strict=True):
            states, new = _attend(layer, states, mask, own.float())
            present.append(new)
        rows = reader.rows(states, pool, row_shapes)
        scores = reader.score(rows, markers)
        acts = reader.acts(reader.summary(rows, scores.hidden, in_request(row_shapes), markers[0])[None])[0]
        return rows, torch.stack(scores[:3]), scores.roles, scores.opens, acts, torch.stack(present)


def export(tokenizer: Tokenizer, trunk: Trunk, upper: nn.ModuleList, reader: Reader, out: Path) -> None:
    states, ids, tokens = torch.randn(5, WIDTH), torch.arange(5), {0: "tokens"}
    past = {
        f"past{n}": (torch.randn(2, HEADS, 3, WIDTH // HEADS).half(), {2: "past"})
        for n in range(len(reader.layers))
    }
    graphs = {
        "trunk": to_onnx(
            _Trunk(trunk),
            {
                "ids": (ids, tokens),
                "positions": (ids + 1, tokens),
                "mask": (torch.zeros(5, 5), {0: "a", 1: "b"}),
            },
            ["trunk", "lower"],
        ),
        "upper": to_onnx(
            _Upper(upper), {"trunk": (states, tokens), "lower": (states + 1, tokens)}, ["states", "peaks"]
        ),
        "reader": to_onnx(
            _Reader(reader),
            {
                "trunk": (states, tokens),
                "shapes": (torch.zeros(5, SHAPES), tokens),
                "mask": (torch.zeros(5, 8), {0: "a", 1: "b"}),
                "pool": (torch.ones(4, 5), {0: "rows", 1: "tokens"}),
                "row_shapes": (torch.ones(4, SHAPES), {0: "rows"}),
                "markers": (torch.randn(6, WIDTH), {0: "markers"}),
                **past,
            },
            ["rows", "tags", "roles", "opens", "acts", "present"],
        ),
    }
    out.mkdir(exist_ok=True)
    for name, graph in graphs.items():
        (out / f"{name}.onnx").write_bytes(graph)
    windowed = Tokenizer.from_str(tokenizer.to_str())
    windowed.enable_truncation(WINDOW)
    windowed.save(str(out / "tokenizer.json"), pretty=False)
