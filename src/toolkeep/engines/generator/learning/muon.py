"""Muon (Jordan et al., 2024) for LoRA's factors, in whitened coordinates.

A step moves each factor equally far along every direction of its gradient, where AdamW's step is dominated by
a few. A layer's inputs are dominated by a few directions too, so the factor that reads them is updated as if
they had been whitened.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from toolkeep.engines.generator.learning.objective import target_logits
from toolkeep.engines.generator.learning.task import Batch
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.parallel import laid_out_like, whole

_DAMPING = 0.1
_LARGE_WEIGHTS = 0.08
_WIDEST = 1024
"""Wider inputs are only rescaled, since a whitening matrix costs the square of the width."""


class Muon(torch.optim.Optimizer):
    def __init__(
        self,
        weights: Iterable[nn.Parameter],
        whiteners: Mapping[Tensor, Tensor],
        shares: Mapping[Tensor, float],
        lr: float,
        momentum: float,
        weight_decay: float,
    ) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self._whiteners, self._shares = whiteners, shares

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        gradients = {weight: whole(weight.grad) for weight in group["params"] if weight.grad is not None}
        by_shape: dict[torch.Size, dict[Tensor, Tensor]] = defaultdict(dict)
        for weight, gradient in self._whitened(gradients, transposed=True).items():
            if "mean" not in (state := self.state[weight]):
                state["mean"] = torch.zeros_like(gradient)
            state["mean"].lerp_(gradient, 1 - group["momentum"])
            by_shape[weight.shape][weight] = gradient.lerp(state["mean"], group["momentum"])
        # The matrices are small and many, so those of one shape are worked on as one tensor.
        for directions in by_shape.values():
            updates = dict(zip(directions, _orthogonal(torch.stack([*directions.values()])), strict=True))
            for weight, update in self._whitened(updates).items():
                if group["weight_decay"]:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(laid_out_like(update, weight), alpha=group["lr"] * self._shares.get(weight, 1))

    def _whitened(self, matrices: dict[Tensor, Tensor], *, transposed: bool = False) -> dict[Tensor, Tensor]:
        """Reading a whitener is most of its cost, so the weights that share one are multiplied together."""
        sharing = defaultdict(list)
        for weight in filter(self._whiteners.__contains__, matrices):
            sharing[self._whiteners[weight]].append(weight)
        result = dict(matrices)
        for whitener, weights in sharing.items():
            product = _apply(torch.cat([matrices[w] for w in weights]), whitener, transposed=transposed)
            result.update(zip(weights, product.split([len(weight) for weight in weights]), strict=True))
        return result


def rate_shares(model: LanguageModel) -> dict[Tensor, float]:
    """A step's length does not depend on the model, so one that suits large weights would wreck small ones.

    B starts at zero, so a share of its rate scales the whole adapter by that share. It is the square of
    the sizes' ratio, since at the ratio itself Granite's loss still jumps.
    """
    share = min(1.0, model.weight_size / _LARGE_WEIGHTS) ** 2
    return {weight: share for name, weight in model.trainable().items() if "lora_B" in name}


def _orthogonal(matrices: Tensor) -> Tensor:
    """Nearly the same matrices with all singular values equal, and entries of size 1, by Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x.div(x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    x = x * math.sqrt(x.shape[2])
    return x.mT if tall else x


def _apply(matrix: Tensor, whitener: Tensor, *, transposed: bool = False) -> Tensor:
    return matrix * whitener if whitener.ndim == 1 else matrix @ (whitener.T if transposed else whitener)


@torch.no_grad()
def whiten(model: LanguageModel, batches: Iterable[Batch]) -> dict[Tensor, Tensor]:
    """For each LoRA A, what whitens its inputs on these batches. An untrained adapter starts out whitened."""
    readers = {
        name: module for name, module in model.model.named_modules() if name.endswith("lora_A.default")
    }
    moments: dict[str, Tensor] = {}
    source: dict[str, str] = {}
    previous: list[Any] = [None, ""]

    def observe(name: str, module: nn.Module, inputs: tuple[Tensor]) -> None:
        # Query, key and value read the same tensor.
        if inputs[0] is not previous[0]:
            previous[:] = inputs[0], name
            # The first token's activations are many times the others', and carry nothing.
            x = inputs[0].flatten(0, -2)[1:].float()
            with torch.autocast(x.device.type, enabled=False):
                moment = x.T @ x if x.shape[1] <= _WIDEST else x.square().sum(0)
            moments[name] = moments[name].add_(moment) if name in moments else moment
        source[name] = previous[1]

    hooks = [module.register_forward_pre_hook(partial(observe, name)) for name, module in readers.items()]
    try:
        for batch in batches:
            target_logits(model, batch)
    finally:
        for hook in hooks:
            hook.remove()
    shared = {name: _whitener(moments.pop(name)) for name in list(moments)}
    whiteners: dict[Tensor, Tensor] = {
        readers[name].weight: shared[origin] for name, origin in source.items()
    }
    if not any(whole(weight).any() for name, weight in model.trainable().items() if "lora_B" in name):
        for weight, whitener in whiteners.items():
            weight.copy_(laid_out_like(_apply(whole(weight), whitener), weight))
    return whiteners


def _whitener(moment: Tensor) -> Tensor:
    """W such that W x is as large as x, and about equally so in every direction."""
    width = len(moment)
    if moment.ndim == 1:
        whitener = (moment / (moment.mean() + 1e-30) + _DAMPING).rsqrt()
    else:
        # Apple's GPUs have no Cholesky factorisation.
        where = "cpu" if moment.device.type == "mps" else moment.device
        identity = torch.eye(width, device=where)
        damped = moment.to(where) / (moment.diagonal().mean().item() + 1e-30) + _DAMPING * identity
        factor, failed = torch.linalg.cholesky_ex(damped)
        if failed:
            return _whitener(moment.diagonal())
        whitener = torch.linalg.solve_triangular(factor, identity, upper=False).to(moment.device)
    return whitener / (1 - _DAMPING * whitener.square().sum() / width).clamp(min=1e-3).sqrt()
