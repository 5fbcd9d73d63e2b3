"""A whole conversation as one text: rendered by a chat template, or with a label before each turn."""

import re

from toolkeep.data.reading.forms import Row, without

KEYS = ("text", "chat")
_TEMPLATES = (
    re.compile(r"<start_of_turn>(\w+)\n"),
    re.compile(r"<\|im_start\|>(\w+)\n"),
    re.compile(r"<\|start_header_id\|>(\w+)<\|end_header_id\|>"),
    re.compile(r"^(SYSTEM|USER|ASSISTANT|FUNCTION RESPONSE):", re.MULTILINE),
)
_BEGINNINGS = ("", "<s>", "<bos>", "<|begin_of_text|>")
_END = re.compile(r"<end_of_turn>|<eos>|</s>|<\|(im_end|eot_id|eom_id|endoftext|end_of_text)\|>")


def translate(row: Row) -> Row | None:
    text = row.get("text") or row.get("chat")
    if not isinstance(text, str):
        return None
    for template in _TEMPLATES:
        before, *parts = template.split(text.replace("\r\n", "\n"))
        if len(parts) > 2 and before.strip() in _BEGINNINGS:
            messages = [
                {"role": role.replace(" ", "_"), "content": _END.sub("", content).strip()}
                for role, content in zip(parts[::2], parts[1::2], strict=True)
            ]
            return {**without(row, *KEYS), "messages": messages}
    return None
