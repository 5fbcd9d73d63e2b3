"""A Llama or Qwen model and its tokenizer as one GGUF file."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from toolkeep.errors import InputError
from toolkeep.export.gguf_vocabulary import Vocabulary

if TYPE_CHECKING:
    from gguf import GGUFWriter
    from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

log = logging.getLogger(__name__)

Precision = Literal["q8_0", "f16"]
Weights = NDArray[np.float32]

_FAMILIES = ("llama", "qwen2", "qwen3")
_Q8_BLOCK = 32


def check_architecture(config: "PreTrainedConfig") -> None:
    """Refuse a model that the file would describe wrongly."""
    if config.model_type not in _FAMILIES:
        problem = f'the architecture "{config.model_type}" (only {", ".join(_FAMILIES)})'
    elif (rope := config.rope_parameters["rope_type"]) not in ("default", "llama3"):
        problem = f'"{rope}" scaling of positions'
    elif config.hidden_act != "silu":
        problem = f'the activation "{config.hidden_act}"'
    elif getattr(config, "use_sliding_window", False):
        problem = "sliding-window attention"
    elif config.model_type == "qwen3" and config.attention_bias:
        problem = "Qwen3 with attention biases"
    else:
        return
    raise InputError(f"GGUF export does not support {problem}; use --format hf")


def write_gguf(
    model: "PreTrainedModel",
    tokenizer: "PreTrainedTokenizerBase",
    path: Path,
    *,
    chat_template: str,
    precision: Precision = "q8_0",
) -> None:
    import gguf

    check_architecture(model.config)
    vocabulary = Vocabulary.of(tokenizer)
    writer = gguf.GGUFWriter(path, model.config.model_type)
    writer.add_name(path.stem)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{precision.upper()}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _describe(writer, model.config)
    vocabulary.write(writer, model.config.vocab_size)
    writer.add_chat_template(chat_template)
    uneven = 0
    for name, weights in _tensors(model):
        kind = precision.upper() if weights.ndim == 2 else "F32"
        if kind == "Q8_0" and weights.shape[-1] % _Q8_BLOCK:
            kind, uneven = "F16", uneven + 1
        stored = gguf.GGMLQuantizationType[kind]
        writer.add_tensor(name, gguf.quantize(weights, stored), raw_dtype=stored)
    if uneven:
        log.warning("%d matrices are kept as f16: q8_0 needs rows in multiples of %d", uneven, _Q8_BLOCK)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _head_size(config: Any) -> int:
    return int(getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads)


def _describe(writer: "GGUFWriter", config: Any) -> None:
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(float(config.rope_parameters["rope_theta"]))
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)


def _tensors(model: Any) -> Iterator[tuple[str, Weights]]:
    import gguf

    config = model.config
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config.model_type.upper()], config.num_hidden_layers)
    # A tied output layer is not listed twice, and llama.cpp uses the embeddings when it is absent.
    for name, parameter in model.named_parameters():
        if (target := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
            raise InputError(f'GGUF export does not know the weights "{name}"; use --format hf')
        weights = parameter.detach().float().cpu().numpy()
        if config.model_type == "llama" and (".q_proj." in name or ".k_proj." in name):
            weights = _interleave(weights, _head_size(config))
        yield target, weights
    if config.rope_parameters["rope_type"] == "llama3":
        size = _head_size(config)
        plain = config.rope_parameters["rope_theta"] ** (-np.arange(0, size, 2) / size)
        scaled = model.model.rotary_emb.inv_freq.float().cpu().numpy()
        yield "rope_freqs.weight", (plain / scaled).astype(np.float32)


def _interleave(weights: Weights, head_size: int) -> Weights:
    """transformers rotates a head's first half against its second; llama.cpp's Llama rotates neighbours."""
    halves = weights.reshape(-1, 2, head_size // 2, *weights.shape[1:])
    return halves.swapaxes(1, 2).reshape(weights.shape)
