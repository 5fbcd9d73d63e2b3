"""A Hugging Face tokenizer as GGUF metadata."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from toolkeep.errors import InputError

if TYPE_CHECKING:
    from gguf import GGUFWriter
    from transformers import PreTrainedTokenizerBase

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"

# llama.cpp does not read a tokenizer's rules for splitting text: it has a fixed list of them, by name.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS + r"\p{N}" + _REST,): "qwen2",
    (_WORDS + r"\p{N}{1,3}" + _REST,): "llama-bpe",
}


def _rules(step: dict[str, Any]) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": steps}:
            return tuple(rule for inner in steps for rule in _rules(inner))
        case {"type": "ByteLevel", "add_prefix_space": False, "use_regex": splits}:
            return ("ByteLevel",) if splits else ()
        case {"type": "Digits", "individual_digits": True}:
            return ("Digits",)
        case {"type": "Split", "pattern": {"Regex": pattern}}:
            return (pattern,)
    return ("unknown",)


def adds_bos(tokenizer: "PreTrainedTokenizerBase") -> bool:
    """Whether the tokenizer puts its start token before a text when not told otherwise."""
    bos = tokenizer.bos_token_id
    return bos is not None and tokenizer.encode("a")[0] == bos


@dataclass(frozen=True)
class Vocabulary:
    """A byte-level BPE tokenizer that llama.cpp can reproduce."""

    tokenizer: "PreTrainedTokenizerBase"
    splitter: str
    merges: list[str]

    @classmethod
    def of(cls, tokenizer: "PreTrainedTokenizerBase") -> "Vocabulary":
        backend = getattr(tokenizer, "backend_tokenizer", None)
        spec = json.loads(backend.to_str()) if backend else {}
        splitter = _SPLITTERS.get(_rules(spec.get("pre_tokenizer") or {}))
        if splitter is None or spec["model"]["type"] != "BPE":
            raise InputError(
                "GGUF export needs a byte-level BPE tokenizer like that of SmolLM2, Llama 3 or Qwen, and "
                "this model has another kind; use --format hf, then llama.cpp's convert_hf_to_gguf.py"
            )
        merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in spec["model"]["merges"]]
        return cls(tokenizer, splitter, merges)

    def write(self, writer: "GGUFWriter", size: int) -> None:
        """`size` is the number of embeddings, which some models round up beyond their vocabulary."""
        from gguf import TokenType

        tokenizer = self.tokenizer
        tokens, kinds = [f"[PAD{index}]" for index in range(size)], [TokenType.UNUSED] * size
        added = tokenizer.added_tokens_decoder
        for token, index in tokenizer.get_vocab().items():
            if index >= size:
                continue  # The model can neither read nor write it.
            tokens[index], kinds[index] = token, TokenType.NORMAL
            if index in added:
                kinds[index] = TokenType.CONTROL if added[index].special else TokenType.USER_DEFINED
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self.splitter)
        writer.add_token_list(tokens)
        writer.add_token_types(kinds)
        writer.add_token_merges(self.merges)
        writer.add_eos_token_id(tokenizer.eos_token_id)
        # Without one, llama.cpp takes token 11 for the start token.
        bos = tokenizer.bos_token_id
        writer.add_bos_token_id(tokenizer.eos_token_id if bos is None else bos)
        writer.add_add_bos_token(adds_bos(tokenizer))
        writer.add_add_eos_token(False)
