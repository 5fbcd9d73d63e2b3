"""Tiny models and a tiny domain, built on the spot."""

import itertools
import json
import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import toolkeep
from toolkeep.data.example import Example, words
from toolkeep.data.reading.chat import to_chat
from toolkeep.data.small_talk import small_talk
from toolkeep.tools.call import Call
from toolkeep.tools.syntax import get_syntax
from toolkeep.tools.tool import Catalog, Tool

ROOMS = ["hall", "attic", "cellar", "garage"]
PLEASE = ["", "please", "now", "thanks", "quickly", "today", "again", "soon", "if you can", "at once"]


def tool(name, argument="room", **schema):
    parameters = {
        "type": "object",
        "properties": {argument: {"type": "string", **schema}},
        "required": [argument],
    }
    return Tool(name, f"Works the {name}.", parameters)


LAMP, FAN, DOOR = tool("lamp"), tool("fan"), tool("door")
_PHRASES = {
    "lamp": ["light the", "brighten the"],
    "fan": ["cool the", "air the"],
    "door": ["lock the", "shut the"],
}


def examples(name, calling=None, argument="room"):
    """80 requests for one of the three tools, labelled with that tool or with another."""
    return [
        Example(f"{phrase} {room} {please}".strip(), (Call(calling or name, {argument: room}),))
        for phrase, room, please in itertools.product(_PHRASES[name], ROOMS, PLEASE)
    ]


SETTINGS = {"recipe.learning_rate": 3e-3}
"""A random model needs larger steps than a pretrained one."""


def teach(store, name, **options):
    options = {"tools": [tool(name)], "examples": examples(name), "settings": SETTINGS, **options}
    return toolkeep.learn(store, **options)


QUICK = {"tagger.effort": 0.4, "tagger.width": 24, "tagger.learning_rate": 0.01}


def tag(store, name, **options):
    return teach(store, name, **{"settings": QUICK, **options})


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(to_chat(row)) + "\n" for row in rows))
    return path


def _tokenizer(markers):
    rows = [example for name in _PHRASES for example in examples(name)]
    texts = [
        f"User: {row.request}\n{get_syntax(syntax).write(row.calls, Catalog())}"
        for row in rows
        for syntax in ("hermes", "compact")
    ]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=384, special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    if markers:
        tokenizer.add_tokens(["<tool_call>", "</tool_call>"])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|endoftext|>")


def _build_encoder(architecture, folder):
    """Its positions count for little, so that it knows requests by their words, as a trained one would."""
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = (
        normalizers.BertNormalizer(),
        pre_tokenizers.BertPreTokenizer(),
    )
    texts = [row.request for row in (*small_talk(), *(row for name in _PHRASES for row in examples(name)))]
    known = {word for text in texts for word in words(text)} | {*string.ascii_lowercase, *string.digits}
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        *sorted(known),
        *(f"##{c}" for c in string.ascii_lowercase + string.digits),
    ]
    tokenizer.model = models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token="[UNK]")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    shape = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        settings = {"vocab_size": len(pieces), "max_position_embeddings": 42, "pad_token_id": 0, **shape}
        model = transformers.AutoModel.from_config(
            transformers.AutoConfig.for_model(architecture, **settings)
        )
    model.get_input_embeddings().weight.data *= 10
    model.save_pretrained(folder)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return folder


def build(architecture, folder):
    """Save a random two-layer model. Like the real Qwen, the tiny ones have a token for each call marker."""
    if architecture in ("bert", "roberta", "distilbert", "modernbert"):
        return _build_encoder(architecture, folder)
    tokenizer = _tokenizer(markers=architecture.startswith("qwen"))
    common = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    shape = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 512,
    }
    llama = {
        **shape,
        "intermediate_size": 128,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "initializer_range": 0.1,
    }
    settings = {
        "gpt2": {"n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 512, "initializer_range": 0.1},
        "opt": {**shape, "ffn_dim": 128, "word_embed_proj_dim": 64, "init_std": 0.1},
        "bloom": {"hidden_size": 64, "n_layer": 2, "n_head": 4, "initializer_range": 0.1},
        "mistral": {**llama, "sliding_window": 8},
    }.get(architecture, llama)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(architecture, **common, **settings)
        model = transformers.AutoModelForCausalLM.from_config(config)
    if architecture in ("llama", "qwen2", "qwen3"):
        # LoRA leaves the output layer frozen, so it must be able to express a confident choice as it is.
        model.lm_head.weight.data *= 3
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
