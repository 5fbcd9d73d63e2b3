"""Long products with frozen weights go through oneDNN, which is a little faster than torch's default on AMD."""

import platform
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_FEWEST_ROWS, _FEWEST_COLUMNS = 128, 256
"""Smaller products cost less than arranging for them."""


def available(device: torch.device) -> bool:
    on_x86 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    return on_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class _Product(torch.autograd.Function):
    """torch has no derivative for this operation."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        ctx.save_for_backward(weight)
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient @ ctx.saved_tensors[0], None, None


def _multiply(layer: nn.Linear, x: Tensor) -> Any:
    if x.numel() < _FEWEST_ROWS * layer.in_features:
        return nn.functional.linear(x, layer.weight, layer.bias)
    return _Product.apply(x, layer.weight, layer.bias)  # type: ignore[no-untyped-call]


def wide_frozen_layers(model: nn.Module) -> list[nn.Linear]:
    linear = [layer for layer in model.modules() if type(layer) is nn.Linear]
    wide = [layer for layer in linear if layer.in_features >= _FEWEST_COLUMNS]
    return [layer for layer in wide if not any(weight.requires_grad for weight in layer.parameters())]


def install(model: nn.Module) -> None:
    """Use it in a float32 model."""
    for layer in wide_frozen_layers(model):
        layer.forward = partial(_multiply, layer)  # type: ignore[method-assign]
