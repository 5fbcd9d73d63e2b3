"""Write ibm-granite/granite-4.0-350m as a GGUF file with 8-bit weights, for `bfcl.py --gguf`.

python benchmarks/granite.py OUT.gguf
"""

import sys

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer

from toolkeep.export.gguf_file import _describe, _head_size, _interleave
from toolkeep.export.gguf_vocabulary import Vocabulary

NAME = "ibm-granite/granite-4.0-350m"


def tensors(model):
    """All its layers attend and none has experts, so it is llama.cpp's plain Granite with two matrices fused."""
    for name, parameter in model.named_parameters():
        weights = parameter.detach().float().numpy()
        if "input_linear" in name:
            for part, own in zip(
                ("gate_proj", "up_proj"), weights.reshape(2, -1, weights.shape[1]), strict=True
            ):
                yield name.replace("shared_mlp.input_linear", f"mlp.{part}"), own
        elif ".q_proj." in name or ".k_proj." in name:
            yield name, _interleave(weights, _head_size(model.config))
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weights


model, tokenizer = AutoModelForCausalLM.from_pretrained(NAME), AutoTokenizer.from_pretrained(NAME)
config, writer = model.config, gguf.GGUFWriter(sys.argv[1], "granite")
_describe(writer, config)
writer.add_attention_scale(config.attention_multiplier)
writer.add_embedding_scale(float(config.embedding_multiplier))
writer.add_residual_scale(config.residual_multiplier)
writer.add_logit_scale(float(config.logits_scaling))
Vocabulary.of(tokenizer).write(writer, config.vocab_size)
writer.add_chat_template(tokenizer.chat_template)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config.num_hidden_layers)
for name, weights in tensors(model):
    kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
    writer.add_tensor(
        names.get_name(name, try_suffixes=(".weight",)), gguf.quantize(weights, kind), raw_dtype=kind
    )
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
