"""Drafts, forced tokens, the cache and batching must never change what is decoded."""

import functools
import json
import random

import pytest
import tiny
import torch

from toolkeep.data.example import Example
from toolkeep.engines.generator.learning import strategies
from toolkeep.engines.generator.learning.recipe import Recipe
from toolkeep.engines.generator.learning.task import Task
from toolkeep.engines.generator.learning.trainer import train
from toolkeep.engines.generator.model.decoding import Decoder, Job
from toolkeep.engines.generator.model.encoder import Encoder
from toolkeep.engines.generator.model.grammar import Rules
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.settings import Runtime, Tuning
from toolkeep.tools.syntax import get_syntax
from toolkeep.tools.tool import Catalog

CATALOG = Catalog([tiny.LAMP, tiny.FAN, tiny.DOOR])
CASES = [
    *tiny.examples("lamp")[::14],
    *tiny.examples("fan")[::14],
    *tiny.examples("door")[::30],
    Example("hi"),
]
SETUPS = [
    ("llama", "hermes"),
    ("gpt2", "compact"),
    ("opt", "hermes"),
    ("qwen3", "hermes"),
    ("bloom", "compact"),
]


@pytest.fixture(scope="module")
def half_trained(tiny_model):
    """It knows two tools of three, so that some of its answers are right and some wrong."""

    @functools.cache
    def make(architecture, syntax):
        tuning, runtime = Tuning(method="full"), Runtime(pass_tokens=200)
        model = LanguageModel.load(str(tiny_model(architecture)), tuning=tuning, runtime=runtime)
        encoder = Encoder(model.tokenizer, get_syntax(syntax), CATALOG, "request", model.max_length)
        task = Task("two", [encoder.sample(row) for row in tiny.examples("lamp") + tiny.examples("fan")])
        train(model, task, strategies.create("sequential"), Recipe(steps=60, learning_rate=5e-3))
        return Decoder(model, encoder)

    return make


@torch.no_grad()
def token_by_token(decoder, prompt, rules, limit=60):
    matcher, written = rules and decoder.grammar.matcher(rules), []
    while len(written) < limit:
        tokens = torch.tensor([[*prompt, *written]], device=decoder.model.device)
        logits = decoder.model.model(tokens).logits[0, -1].cpu()
        if matcher:
            logits[torch.tensor(list(matcher.compute_logit_bias()))[: len(logits)] == 0] = -torch.inf
        if (token := int(logits.argmax())) == decoder.encoder.end:
            return decoder.encoder.text(written)
        written.append(token)
        assert not matcher or matcher.consume_token(token)
    return None


@pytest.mark.parametrize("rules", [Rules(), None])
@pytest.mark.parametrize("setup", SETUPS)
def test_same_as_token_by_token_whatever_the_draft(half_trained, setup, rules):
    decoder = half_trained(*setup)
    prompts = [decoder.encoder.prompt(case) for case in CASES]
    expected = [token_by_token(decoder, prompt, rules) for prompt in prompts]
    rng = random.Random(0)
    for draft in (None, lambda written: rng.choices(range(300), k=4)):
        results = decoder.decode([Job(prompt, 60, rules, draft) for prompt in prompts])
        assert [result.text if result.complete else None for result in results] == expected

    scored = decoder.decode_examples(CASES, constrained=rules is not None)
    right = [result.text == decoder.encoder.reply(case) for result, case in zip(scored, CASES, strict=True)]
    assert right == [text == decoder.encoder.reply(case) for text, case in zip(expected, CASES, strict=True)]
    assert any(right)
    assert not all(right)


def test_a_right_answer_is_scored_in_one_pass(half_trained, monkeypatch):
    decoder, passes = half_trained("llama", "hermes"), []
    results = decoder.decode_examples(CASES)
    case = next(
        c for c, result in zip(CASES, results, strict=True) if result.text == decoder.encoder.reply(c)
    )
    logits = decoder.model.logits
    monkeypatch.setattr(decoder.model, "logits", lambda *args: passes.append(1) or logits(*args))
    decoder.decode_examples([case])
    assert len(passes) == 1


def test_confidence_does_not_depend_on_the_draft(half_trained):
    decoder = half_trained("llama", "hermes")
    plain = decoder.decode([Job(decoder.encoder.prompt(case), 60, Rules()) for case in CASES[:4]])
    for a, b in zip(plain, decoder.decode_examples(CASES[:4]), strict=True):
        assert a.log_probability == pytest.approx(b.log_probability, abs=1e-3)


@pytest.mark.parametrize("setup", SETUPS[:2])
def test_a_required_tool_is_called_once(half_trained, setup):
    decoder = half_trained(*setup)
    rules = Rules(frozenset(["fan"]), required=True, parallel=False)
    (result,) = decoder.decode([Job(decoder.encoder.prompt(CASES[0]), 100, rules)])
    assert [call.name for call in decoder.encoder.syntax.parse(result.text, CATALOG)] == ["fan"]


def test_a_reply_that_is_cut_off_says_so(half_trained):
    decoder = half_trained("llama", "hermes")
    (result,) = decoder.decode([Job(decoder.encoder.prompt(CASES[0]), 3)])
    assert (result.complete, result.tokens) == (False, 3)


@pytest.mark.parametrize("syntax", ["hermes", "compact"])
def test_every_real_schema_compiles(half_trained, shared, syntax):
    from toolkeep.data.reading.inputs import read_inputs

    model = half_trained("llama", "hermes").model
    files = sorted((shared / "data" / "schemas").glob("*.json"))
    catalog = Catalog(tool for file in files for tool in read_inputs([file]).catalog.values())
    grammar = Decoder(model, Encoder(model.tokenizer, get_syntax(syntax), catalog, "request", 512)).grammar
    assert len(catalog) == 267
    assert len(grammar.unconstrained) <= 3, json.dumps(sorted(grammar.unconstrained))
    assert not grammar.matcher(Rules()).is_error()
