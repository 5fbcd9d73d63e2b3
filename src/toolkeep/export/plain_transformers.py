"""An exported folder run as a stranger would run it. This file must import nothing of toolkeep's."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

Message = dict[str, Any]

_BATCH = 32


class Plain:
    def __init__(self, folder: Path) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, padding_side="left")
        self.model: Any = AutoModelForCausalLM.from_pretrained(folder)
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")
        self._longest = self.model.generation_config.max_new_tokens
        self._room = getattr(self.model.config, "max_position_embeddings", None) or 2048

    def replies(self, conversations: list[list[Message]]) -> list[Message]:
        """The assistant's message for each conversation. One that cannot be parsed is returned as text."""
        batches = (conversations[start : start + _BATCH] for start in range(0, len(conversations), _BATCH))
        return [self._parse(tokens) for batch in batches for tokens in self._generate(batch)]

    def _generate(self, conversations: list[list[Message]]) -> list[list[int]]:
        inputs = self.tokenizer.apply_chat_template(
            conversations, add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(self.model.device)
        width = inputs["input_ids"].shape[1]
        self.model.generation_config.max_new_tokens = min(self._longest, self._room - width)
        return list(self.model.generate(**inputs)[:, width:].tolist())

    def _parse(self, tokens: list[int]) -> Message:
        if (end := self.tokenizer.eos_token_id) in tokens:
            tokens = tokens[: tokens.index(end) + 1]
        try:
            return dict(self.tokenizer.parse_response(tokens, prefix=[]))
        except ValueError:
            return {"role": "assistant", "content": self.tokenizer.decode(tokens)}
