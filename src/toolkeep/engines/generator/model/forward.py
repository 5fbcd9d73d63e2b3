"""Logits for spans: packed into one tree, or padded for the architectures that need it."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel

from toolkeep.engines.generator.model import attention
from toolkeep.engines.generator.model.packing import Span, Tree


class Memory:
    """The keys and values of the last pass, so that the next one computes only what is new."""

    def __init__(self) -> None:
        self.tree, self.cache = Tree(), DynamicCache()

    def keep(self, spans: Sequence[Span], device: torch.device) -> Tree:
        """Drop all but the prefixes that these spans can reuse, and return those as a new tree."""
        tree, source = Tree(), dict[int, int]()
        for span in spans:
            known = self.tree.follow(span.tokens[: span.wanted[0]])
            source.update(zip(tree.add(span.tokens[: len(known)]), known, strict=True))
        kept = [source[node] for node in range(len(tree))]
        if not kept:
            self.cache = DynamicCache()
        index = slice(len(kept)) if kept == list(range(len(kept))) else torch.tensor(kept, device=device)
        layer: Any
        for layer in self.cache.layers:
            layer.keys, layer.values = layer.keys[:, :, index], layer.values[:, :, index]
        self.tree = tree
        return tree


def packed(
    net: nn.Module,
    model: PreTrainedModel,
    spans: Sequence[Span],
    memory: Memory | None = None,
    by_path: bool = False,
) -> Tensor:
    """The wanted logits of all spans, one row each, from one pass without padding."""
    tree = memory.keep(spans, model.device) if memory else Tree()
    cached, device = len(tree), model.device
    paths = [tree.add(span.tokens, cached=cached, needed_from=span.wanted[0]) for span in spans]
    rows = [path[at] - cached for span, path in zip(spans, paths, strict=True) for at in span.wanted]
    wanted = torch.tensor(rows, device=device)
    accepted = inspect.signature(model.forward).parameters
    selects = "logits_to_keep" in accepted
    extra: dict[str, Any] = {"logits_to_keep": wanted} if selects else {}
    if memory:  # Transformers is renaming this argument.
        extra["cache" if "cache" in accepted else "past_key_values"] = memory.cache
    mask = tree.mask(paths, cached, _mask_type(model)).to(device)
    if attention.installed(model):
        extra["tree_paths"] = attention.Paths.of(paths, cached, mask, always=by_path)
    logits: Tensor = net(
        input_ids=torch.tensor([tree.tokens[cached:]], device=device),
        position_ids=torch.tensor([tree.positions[cached:]], device=device),
        attention_mask=mask,
        use_cache=memory is not None,
        **extra,
    ).logits[0]
    return logits if selects else logits[wanted]


def padded(net: nn.Module, model: PreTrainedModel, spans: Sequence[Span]) -> Tensor:
    """The same logits from an ordinary right-padded batch."""
    tokens = torch.zeros(len(spans), max(len(span.tokens) for span in spans), dtype=torch.long)
    present = torch.zeros_like(tokens)
    for row, span in enumerate(spans):
        tokens[row, : len(span.tokens)] = torch.tensor(span.tokens)
        present[row, : len(span.tokens)] = 1
    logits = net(
        input_ids=tokens.to(model.device), attention_mask=present.to(model.device), use_cache=False
    ).logits
    return torch.cat([logits[row, list(span.wanted)] for row, span in enumerate(spans)])


@torch.no_grad()
def can_pack(model: PreTrainedModel) -> bool:
    """Try it: models with ALiBi or recurrent layers ignore positions or masks, some without an error."""
    first = [Span([5, 6, 7, 8, 9, 10], [5]), Span([5, 6, 11], [2])]
    second = [Span([5, 6, 11, 12, 13], [3, 4])]
    plain = padded(model, model, first + second).float()
    try:
        memory = Memory()
        parts = packed(model, model, first, memory, by_path=True), packed(model, model, second, memory)
        tree = torch.cat(parts).float()
    except Exception:  # Each architecture has its own way to refuse a 4-D mask.
        return False
    tolerance = 1e-4 if model.dtype == torch.float32 and model.device.type == "cpu" else 5e-2
    return bool((tree - plain).abs().max() <= tolerance * plain.abs().max())


def _mask_type(model: PreTrainedModel) -> torch.dtype:
    # float32's minimum would round to minus infinity in a half-precision attention.
    kind = model.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else model.dtype
