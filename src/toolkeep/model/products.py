"""The products with frozen weights, which are most of the time that LoRA takes on a CPU.

Forward, a long pass goes through oneDNN, which is faster than torch's default on AMD's processors. Backward, most
tokens of a call hold no decision or are already right, and carry almost no gradient; their rows can be left out.
"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor, nn
from transformers import PreTrainedModel

_FEWEST_ROWS, _FEWEST_COLUMNS = 64, 256
"""Smaller products cost less than arranging for them."""
_HAS_ONEDNN = (
    platform.machine().lower() in ("x86_64", "amd64")
    and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_OUTPUT_SHARE = 0.1
"""What the output layer leaves out is lost to every layer, so it may leave out only this much of their share."""


def _forward(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if _HAS_ONEDNN and len(x) >= _FEWEST_ROWS:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return product
    return nn.functional.linear(x, weight, bias)


def rows_that_matter(gradient: Tensor, negligible: float) -> Tensor | slice:
    """All rows but the smallest, which together have at most this share of the sum of squares."""
    if negligible:
        squares, order = torch.linalg.vector_norm(gradient, dim=1).double().square().sort(stable=True)
        totals = squares.cumsum(0)
        # A gradient that is not finite is kept whole, so that the optimizer notices.
        if len(totals) and totals[-1].isfinite():
            return order[totals > negligible * totals[-1]]
    return slice(None)


class _Product(torch.autograd.Function):
    """x W' + bias + scale (x A') B', with W and the bias frozen. A and B may be None."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, a: Any, b: Any, layer: Any, scale: float, negligible: float) -> Tensor:
        y, low = _forward(x, layer.weight, layer.bias), None
        if a is not None:
            y.addmm_(low := (x @ a.T).mul_(scale), b.T)
        ctx.save_for_backward(x, a, b, low, layer.weight)
        ctx.scale, ctx.negligible = scale, negligible
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, a, b, low, weight = ctx.saved_tensors
        rows = rows_that_matter(gradient, ctx.negligible)
        kept, for_x, for_a, for_b = gradient[rows], None, None, None
        if a is not None:
            for_low = (kept @ b).mul_(ctx.scale)
            for_a, for_b = for_low.T @ x[rows], kept.T @ low[rows]
        if ctx.needs_input_grad[0]:
            for_x = kept @ weight if a is None else (kept @ weight).addmm_(for_low, a)
            if isinstance(rows, Tensor):
                for_x = torch.zeros_like(x).index_copy_(0, rows, for_x)
        return for_x, for_a, for_b, None, None, None


class Products:
    def __init__(self) -> None:
        self._negligible = 0.0
        self._output: nn.Module | None = None

    def take_over(self, model: PreTrainedModel) -> None:
        """Compute the wide, frozen linear layers of this float32 model on the CPU, with their adapters."""
        self._output = model.get_output_embeddings()  # type: ignore[no-untyped-call]
        for layer in model.modules():
            base = layer.base_layer if isinstance(layer, LoraLinear) else layer
            wide = type(base) is nn.Linear and base.in_features >= _FEWEST_COLUMNS
            if wide and not any(weight.requires_grad for weight in base.parameters()):
                layer.forward = partial(self._multiply, layer)  # type: ignore[method-assign]

    @contextmanager
    def leaving_out(self, negligible: float) -> Iterator[None]:
        """Within it, each layer's backward pass may leave out this share of its squared gradient."""
        self._negligible = negligible
        try:
            yield
        finally:
            self._negligible = 0.0

    def _multiply(self, layer: Any, x: Tensor) -> Tensor:
        a, b, scale = None, None, 0.0
        if isinstance(layer, LoraLinear):
            a, b = layer.lora_A["default"].weight, layer.lora_B["default"].weight
            layer, scale = layer.base_layer, layer.scaling["default"]
        negligible = self._negligible * (_OUTPUT_SHARE if layer is self._output else 1)
        y: Tensor = _Product.apply(x.flatten(0, -2), a, b, layer, scale, negligible)  # type: ignore[no-untyped-call]
        return y.unflatten(0, x.shape[:-1])
