"""A merged model as a Hugging Face folder."""

import copy
import shutil
from pathlib import Path
from typing import Any

from transformers import GenerationConfig, PreTrainedModel

from toolkeep.export.chat_templates import MAX_REPLY_TOKENS, response_template
from toolkeep.tools.syntax import SyntaxName


def write_hf(
    model: PreTrainedModel, tokenizer: Any, folder: Path, *, chat_template: str, syntax: SyntaxName
) -> None:
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.chat_template = chat_template
    tokenizer.response_template = response_template(syntax, tokenizer.eos_token)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.save_pretrained(folder)
    # A new one, since the base model's may sample, penalise repetition or end at another token.
    model.generation_config = GenerationConfig(
        do_sample=False,
        max_new_tokens=MAX_REPLY_TOKENS,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    model.config.eos_token_id = tokenizer.eos_token_id
    model.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):
        # safetensors writes for its owner alone, and a runtime often runs as another user.
        shutil.copymode(folder / "config.json", weights)
