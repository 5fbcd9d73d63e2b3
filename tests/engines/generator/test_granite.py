"""Granite 4.0's architecture: a hybrid class whose layers all attend, with scaled embeddings and logits."""

import loaded
import pytest
import tiny
import torch
import transformers

import toolkeep
from toolkeep.engines.generator.learning import strategies
from toolkeep.engines.generator.learning.recipe import Recipe
from toolkeep.engines.generator.learning.trainer import train
from toolkeep.engines.generator.model import forward
from toolkeep.engines.generator.model.packing import Span


@pytest.fixture(scope="module")
def granite(tiny_model, tmp_path_factory):
    """As published: in bfloat16, with tied embeddings, a chat template, and one token to begin and end."""
    folder = tmp_path_factory.mktemp("granite")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model("llama"))
    tokenizer.bos_token = tokenizer.eos_token
    tokenizer.chat_template = (
        "{% for m in messages %}<|start_of_role|>{{ m.role }}{{ m.content }}{% endfor %}"
    )
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    scales = {"logits_scaling": 4, "embedding_multiplier": 12, "residual_multiplier": 0.263}
    config = transformers.GraniteMoeHybridConfig(
        **shape | scales | {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 1},
        vocab_size=len(tokenizer),
        layer_types=["attention"] * 2,
        position_embedding_type="rope",
        attention_multiplier=1 / 16,
        shared_intermediate_size=128,
        num_local_experts=0,
        num_experts_per_tok=0,
        mamba_n_heads=8,
        tie_word_embeddings=True,
        initializer_range=0.1,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config)
    model.model.norm.weight.data *= 12  # LoRA leaves it frozen, and it must allow a confident choice.
    model.bfloat16().save_pretrained(folder)
    return folder


@torch.no_grad()
def test_packed_passes_with_a_cache_give_transformers_own_logits(granite):
    model, memory = loaded.load(granite), forward.Memory()
    targets = {name.rpartition(".")[2] for name in model.adapter_config()["target_modules"]}
    assert targets == {"q_proj", "k_proj", "v_proj", "o_proj", "input_linear", "output_linear"}
    assert model.packs
    plain = transformers.AutoModelForCausalLM.from_pretrained(granite, dtype=torch.float32)
    for extra in (0, 14):
        spans = [Span([7, *range(n, 2 * n + extra)], [n]) for n in range(10, 22)]
        expected = torch.cat([plain(torch.tensor([s.tokens])).logits[0, s.wanted] for s in spans])
        torch.testing.assert_close(model.logits(spans, memory), expected, rtol=1e-4, atol=1e-4)
        assert memory.cache.get_seq_length() == len(memory.tree)


def test_a_store_learns_and_its_export_writes_the_call_and_ends(granite, tmp_path):
    toolkeep.init(tmp_path / "store", model=granite)
    tiny.teach(tmp_path / "store", "lamp", settings={"recipe.learning_rate": 1e-2})
    calls = toolkeep.Caller(tmp_path / "store", floor=0).call("light the attic").calls
    assert calls == (toolkeep.Call("lamp", {"room": "attic"}),)

    toolkeep.export_model(tmp_path / "store", tmp_path / "hf")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")
    messages = [{"role": "user", "content": "light the attic"}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    written = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "hf").generate(**prompt)
    call = '<tool_call>{"name":"lamp","arguments":{"room":"attic"}}</tool_call>'
    assert tokenizer.decode(written[0]) == f"User: light the attic\n{call}<|endoftext|>"


def test_a_step_shrinks_with_the_size_of_the_weights(granite, tmp_path):
    def first_step(scale):
        base = transformers.AutoModelForCausalLM.from_pretrained(granite, dtype=torch.float32)
        for layer in base.model.layers.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.weight.data *= scale
        base.save_pretrained(folder := tmp_path / str(scale))
        transformers.AutoTokenizer.from_pretrained(granite).save_pretrained(folder)
        model = loaded.load(folder)
        train(model, loaded.task(model, "lamp"), strategies.create("sequential"), Recipe(steps=1))
        return torch.cat([w.flatten() for name, w in model.weights().items() if "lora_B" in name]).norm()

    usual = first_step(1)
    assert first_step(2) / usual == pytest.approx(1, rel=0.2)
    assert first_step(0.2) / usual == pytest.approx(1 / 16, rel=0.2)
