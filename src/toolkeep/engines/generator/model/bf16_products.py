"""Faster training on x86 processors that multiply in bfloat16 at twice the speed of float32.

Only the wide layers' products are rounded. Weights, adapters, attention and the residual stream stay in float32,
which is both closer to float32's results and faster than autocasting the whole model.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from toolkeep.engines.generator.model import products

_MOST_WEIGHTS = 500_000_000
"""The copies double the weights' memory, which a larger model may not have to spare."""
_USUAL_ROWS = 512
_ROW_STEP = 32
"""oneDNN keeps a kernel for each shape that it meets. New ones at every step would fragment the heap."""


def available(device: torch.device) -> bool:
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return products.available(device) and bool(native())


def _rounded(x: Tensor) -> Tensor:
    rows = x.flatten(0, -2)
    count = len(rows)
    padded = rows.new_empty(count + -count % _ROW_STEP, rows.shape[1], dtype=torch.bfloat16)
    padded[:count], padded[count:] = rows, 0
    return padded


def _times(rows: Tensor, matrix: Tensor, shape: torch.Size) -> Any:
    """In float32 and without the padding, laid out like a tensor of this `shape`."""
    return products.linear(rows, matrix)[: shape[:-1].numel()].unflatten(0, shape[:-1]).float()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor, transposed: Tensor) -> Any:
        ctx.transposed = transposed
        return _times(_rounded(x), matrix, x.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _times(_rounded(gradient), ctx.transposed, gradient.shape), None, None


class _TrainedProduct(torch.autograd.Function):
    """The weights change at every step, so they are rounded in every pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor) -> Any:
        rows, matrix = _rounded(x), matrix.bfloat16()
        ctx.save_for_backward(rows, matrix)
        return _times(rows, matrix, x.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (rows, matrix), outputs = ctx.saved_tensors, _rounded(gradient)
        return _times(outputs, matrix.T, gradient.shape), products.of_matrix(outputs, rows, matrix).float()


def _multiply_trained(layer: products.Layer, x: Tensor) -> Any:
    y = _TrainedProduct.apply(x, products.matrix_of(layer))  # type: ignore[no-untyped-call]
    return y if layer.bias is None else y + layer.bias


def _multiply(matrix: Tensor, transposed: Tensor, bias: Tensor | None, x: Tensor) -> Any:
    y = _Product.apply(x, matrix, transposed)  # type: ignore[no-untyped-call]
    return y if bias is None else y + bias


def _arranged(weight: Tensor) -> Any:
    return torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16().contiguous(), _USUAL_ROWS)


def _layers(model: nn.Module) -> tuple[list[products.Layer], list[products.Layer]]:
    """The frozen and the trained ones."""
    wide = products.wide_layers(model)
    if sum(layer.weight.numel() for layer in wide) > _MOST_WEIGHTS:
        return [], []
    trained = [layer for layer in wide if any(w.requires_grad for w in layer.parameters())]
    return [layer for layer in wide if layer not in trained], trained


def extra_bytes(model: nn.Module) -> int:
    frozen, trained = (sum(layer.weight.nbytes for layer in layers) for layers in _layers(model))
    return frozen + trained // 2


@contextmanager
def installed(model: nn.Module) -> Iterator[None]:
    """Use it in the wide layers, and free the frozen ones' copies afterwards."""
    frozen, trained = _layers(model)
    before = {layer: layer.forward for layer in frozen + trained}
    try:
        for layer in frozen:
            matrix = products.matrix_of(layer)
            copies = _arranged(matrix), _arranged(matrix.T)
            layer.forward = partial(_multiply, *copies, layer.bias)  # type: ignore[method-assign]
        for layer in trained:
            layer.forward = partial(_multiply_trained, layer)  # type: ignore[method-assign]
        yield
    finally:
        for layer, forward in before.items():
            layer.forward = forward  # type: ignore[method-assign]
