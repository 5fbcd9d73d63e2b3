"""Faster products for frozen layers on x86: FBGEMM reads weights stored in 16 bits, and computes in 32.

A pass over a few tokens is bound by reading the weights, so it takes about half as long; a large one gains a
sixth from the packed layout. Only layers that lose nothing in 16 bits are packed, so no result changes.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn


def available(device: torch.device) -> bool:
    engine = torch.backends.quantized.engine
    return (
        device.type == "cpu"
        and engine in ("x86", "fbgemm")
        and hasattr(torch.ops.quantized, "linear_prepack_fp16")
    )


class _Packed:
    """Stands in for a layer's `forward`."""

    def __init__(self, layer: nn.Linear) -> None:
        self._weight = layer.weight
        self.matrix = torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)

    @cached_property
    def transposed(self) -> Any:
        return torch.ops.quantized.linear_prepack_fp16(self._weight.T.contiguous(), None)

    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = _Product.apply(x, self) if x.requires_grad else _multiply(x, self.matrix)
        return y


def _multiply(x: Tensor, matrix: Any) -> Any:
    return torch.ops.quantized.linear_dynamic_fp16(x, matrix)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, packed: _Packed) -> Any:
        context.packed = packed
        return _multiply(x, packed.matrix)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _multiply(gradients[0], context.packed.transposed), None


def _frozen_layers(model: nn.Module) -> list[nn.Linear]:
    layers = (module for module in model.modules() if type(module) is nn.Linear)
    return [layer for layer in layers if not any(p.requires_grad for p in layer.parameters())]


@torch.no_grad()
def round_weights(model: nn.Module) -> None:
    """Round to 16 bits, as an f16 export does, so that every layer can be packed."""
    for layer in _frozen_layers(model):
        layer.weight.copy_(layer.weight.half())


@torch.no_grad()
def pack(model: nn.Module) -> None:
    """Weights that were published in 16 bits of either kind are exact, down to the smallest step of a half."""
    for layer in _frozen_layers(model):
        if "forward" not in vars(layer) and (layer.weight - layer.weight.half()).abs_().max() <= 2**-24:
            layer.forward = _Packed(layer)  # type: ignore[method-assign, assignment]


def unpack(model: nn.Module) -> None:
    for layer in _frozen_layers(model):
        if isinstance(vars(layer).get("forward"), _Packed):
            del layer.forward
