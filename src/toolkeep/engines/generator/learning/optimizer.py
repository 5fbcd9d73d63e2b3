"""One update of the weights: unscaling, clipping, the rate, and state that outlives the process."""

import math
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from toolkeep.engines.generator.learning.muon import Muon, rate_shares, whiten
from toolkeep.engines.generator.learning.recipe import Recipe
from toolkeep.engines.generator.learning.task import Batch
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.parallel import laid_out_like, whole
from toolkeep.errors import InputError

_SMALL_LOSS = 0.08
_FIRST_SCALE = 2.0**12
_STEPS_TO_GROW = 500


class Optimizer:
    def __init__(self, model: LanguageModel, recipe: Recipe, typical: Iterable[Batch]) -> None:
        """`typical` is a few batches like those to come; only Muon reads them."""
        lora = model.tuning.method == "lora"
        self._weights, self._clip = model.trainable(), recipe.clip
        self._peak = recipe.peak_rate(model.tuning)
        weights = list(self._weights.values())
        self._inner: torch.optim.Optimizer
        if recipe.optimizer == "adamw" or (recipe.optimizer is None and not lora):
            self._inner = torch.optim.AdamW(
                weights, self._peak, recipe.betas, recipe.epsilon, recipe.weight_decay, fused=True
            )
        elif lora:
            self._inner = Muon(
                weights,
                whiten(model, typical),
                rate_shares(model),
                self._peak,
                recipe.momentum,
                recipe.weight_decay,
            )
        else:
            raise InputError("recipe.optimizer=muon is for LoRA; use adamw with full fine-tuning")
        # fp16 needs its loss scaled. torch's GradScaler would do, but does not clip or shard the same way on
        # every device, and the gradient's norm, which all processes agree on, already tells of an overflow.
        self._scaled = model.runtime.chosen_precision == "fp16"
        self._recent_loss = 0.0
        self._scale, self._good_steps = _FIRST_SCALE if self._scaled else 1.0, 0

    def scale(self, loss: Tensor) -> Tensor:
        return loss * self._scale

    @torch.no_grad()
    def step(self, rate: float, loss: float) -> bool:
        """Update at this share of the peak rate. False if the gradient is not finite and scaling cannot cure it."""
        gradients = [weight.grad for weight in self._weights.values() if weight.grad is not None]
        norm = whole(torch.nn.utils.get_total_norm(gradients)) / self._scale
        if finite := bool(norm.isfinite()):
            factor = min(1.0, self._clip / (float(norm) + 1e-6)) if self._clip else 1.0
            if factor != self._scale:
                torch._foreach_mul_(gradients, factor / self._scale)
            self._inner.param_groups[0]["lr"] = self._peak * rate * self._damping(loss)
            self._inner.step()
        self._inner.zero_grad()
        if self._scaled:
            self._good_steps = (self._good_steps + 1) * finite
            self._scale *= 0.5 if not finite else 2 if self._good_steps % _STEPS_TO_GROW == 0 else 1
        return finite or (self._scaled and self._scale >= 1)

    def _damping(self, loss: float) -> float:
        """Muon's steps are as long for a tiny gradient as for a large one, and would wander off a good fit."""
        self._recent_loss = (self._recent_loss + loss) / 2
        return (
            min(1.0, math.sqrt(max(self._recent_loss, 0) / _SMALL_LOSS))
            if isinstance(self._inner, Muon)
            else 1.0
        )

    def state(self) -> dict[str, Tensor]:
        """Whole tensors, so that any number of processes can go on from them."""
        state = {
            "scalars": torch.tensor([self._scale, self._good_steps, self._recent_loss], dtype=torch.float64)
        }
        for name, weight in self._weights.items():
            state |= {f"{key}/{name}": whole(value).cpu() for key, value in self._inner.state[weight].items()}
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for entry, tensor in state.items():
            key, _, name = entry.partition("/")
            if key == "scalars":
                self._scale, self._good_steps, self._recent_loss = (
                    float(tensor[0]),
                    int(tensor[1]),
                    float(tensor[2]),
                )
                continue
            weight = self._weights[name]
            sharded = key.startswith("exp_avg")
            self._inner.state[weight][key] = (
                laid_out_like(tensor, weight) if sharded else tensor.to(weight.device)
            )
