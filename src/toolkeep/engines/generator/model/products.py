"""With AVX-512, long float32 products go through oneDNN, which is faster than torch's default on AMD.

The operator is private to torch, so it is used only where it gains clearly. `benchmarks/products.py` measures that.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

Layer = nn.Linear | Conv1D

_FEWEST_ROWS, _FEWEST_COLUMNS = 128, 256
"""Smaller products cost less than arranging for them."""


def available(device: torch.device) -> bool:
    wide = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def matrix_of(layer: Layer) -> Tensor:
    """The weights with one row for each output. GPT-2 stores them the other way round."""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


def linear(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(x, matrix, bias, "none", [], "")


def of_matrix(gradient: Tensor, x: Tensor, matrix: Tensor) -> Any:
    """The matrix's gradient, laid out like the matrix, since autograd would copy it otherwise."""
    outputs, inputs = (rows.flatten(0, -2).contiguous().T for rows in (gradient, x))
    return linear(outputs, inputs) if matrix.is_contiguous() else linear(inputs, outputs).T


class _Product(torch.autograd.Function):
    """torch has no derivative for this operation."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor, bias: Tensor | None) -> Any:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, matrix)
        return linear(x, matrix, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        x, matrix = ctx.saved_tensors
        of_x = of_weights = of_bias = None
        if ctx.needs_input_grad[0]:
            of_x = linear(gradient, matrix.T)
        if ctx.needs_input_grad[1]:
            of_weights = of_matrix(gradient, x, matrix)
        if ctx.needs_input_grad[2]:
            of_bias = gradient.flatten(0, -2).sum(0)
        return of_x, of_weights, of_bias


def _multiply(layer: Layer, x: Tensor) -> Any:
    if x.numel() < _FEWEST_ROWS * x.shape[-1]:
        return type(layer).forward(layer, x)  # type: ignore[arg-type]
    return _Product.apply(x, matrix_of(layer), layer.bias)  # type: ignore[no-untyped-call]


def wide_layers(model: nn.Module) -> list[Layer]:
    """LoRA's factors are narrow on one side, and are left out."""
    plain: list[Any] = [
        layer
        for name, layer in model.named_modules()
        if type(layer) in (nn.Linear, Conv1D) and "lora_" not in name
    ]
    return [layer for layer in plain if matrix_of(layer).shape[1] >= _FEWEST_COLUMNS]


def install(model: nn.Module) -> None:
    """Use it in a float32 model."""
    for layer in wide_layers(model):
        layer.forward = partial(_multiply, layer)  # type: ignore[method-assign]
