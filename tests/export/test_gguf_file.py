import pytest
import torch
from tokenizers import pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from toolkeep.errors import InputError
from toolkeep.export.gguf_file import write_gguf
from toolkeep.export.llama_server import llama_server

LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 10000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}


def random_model(family, vocabulary, **settings):
    """Its weights are large, so that a wrong layout of any of them changes the output."""
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "head_dim": 16}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, vocab_size=vocabulary, **sizes | settings)
    model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) * 0.15
    return model


@pytest.mark.parametrize(
    ("family", "precision", "settings"),
    [
        ("llama", "q8_0", {"tie_word_embeddings": True}),
        ("llama", "f16", {"rope_parameters": LLAMA3, "attention_bias": True, "mlp_bias": True}),
        ("qwen2", "f16", {}),
        ("qwen3", "f16", {"head_dim": 32}),
    ],
)
def test_llama_server_computes_what_transformers_does(
    needs_llama_server, tiny_model, tmp_path, family, precision, settings
):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model(family))
    model, path = random_model(family, len(tokenizer) + 5, **settings), tmp_path / "model.gguf"
    write_gguf(model, tokenizer, path, chat_template="{{ messages[0].content }}", precision=precision)
    text = "User: What's 123 + 45 in  Zürich, I'd ask?\n"
    tokens = tokenizer.encode(text)
    with llama_server(path, "--threads", "1") as server:
        assert server.send("/tokenize", {"content": text, "add_special": True})["tokens"] == tokens
        body = {"prompt": tokens, "n_predict": 1, "n_probs": 10, "temperature": 0, "grammar": 'root ::= "a"'}
        top = server.send("/completion", body)["completion_probabilities"][0]["top_logprobs"]
    expected = model(torch.tensor([tokens])).logits[0, -1].log_softmax(-1)[[item["id"] for item in top]]
    tolerance = 0.15 if precision == "q8_0" else 0.02
    assert [item["logprob"] for item in top] == pytest.approx(expected.tolist(), abs=tolerance)


def test_what_the_file_cannot_describe_is_refused(tiny_model, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model())
    linear = {"rope_type": "linear", "rope_theta": 10000.0, "factor": 2.0}
    for model, words in [
        (AutoModelForCausalLM.from_pretrained(tiny_model("gpt2")), 'architecture "gpt2"'),
        (random_model("llama", len(tokenizer), rope_parameters=linear), '"linear" scaling'),
        (random_model("llama", len(tokenizer), hidden_act="gelu"), "activation"),
    ]:
        with pytest.raises(InputError, match=f"{words}.*--format hf"):
            write_gguf(model, tokenizer, tmp_path / "model.gguf", chat_template="")
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    with pytest.raises(InputError, match="byte-level BPE"):
        write_gguf(
            random_model("llama", len(tokenizer)), tokenizer, tmp_path / "model.gguf", chat_template=""
        )
    assert not list(tmp_path.iterdir())
