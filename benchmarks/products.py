"""What oneDNN's products gain in the generator's training, against torch's default ones. Needs AVX-512.

    python benchmarks/products.py

Each figure is the median time for the gradient of a batch of Toy rows. The kinds of product take turns.
"""

import statistics
import time
from contextlib import nullcontext
from unittest.mock import patch

from toolkeep.engines.generator.learning.objective import accumulate
from toolkeep.engines.generator.model import products
from toolkeep.engines.generator.model.encoder import Encoder
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.settings import DEFAULT_MODEL, Tuning
from toolkeep.paper.arithmetic import toy
from toolkeep.tools.syntax import get_syntax
from toolkeep.tools.tool import Catalog

ROUNDS = 5


def seconds(model, batch, context):
    with context:
        began = time.perf_counter()
        accumulate(model, [batch], lambda outputs: outputs[0].loss)
        return time.perf_counter() - began


def compare(name, tuning, rows):
    task, ours = toy()[0], LanguageModel.load(name, tuning=tuning)
    with patch.object(products, "available", return_value=False):
        plain = LanguageModel.load(name, tuning=tuning)
    encoder = Encoder(ours.tokenizer, get_syntax("compact"), Catalog(task.tools), "request", 512)
    batch = [encoder.sample(row) for row in task.train[:rows]]
    sides = {"torch": (plain, nullcontext), "oneDNN": (ours, nullcontext)}
    if ours.rounds_products:
        sides["bfloat16"] = ours, ours.training_products
    times = [
        [seconds(model, batch, context()) for model, context in sides.values()] for _ in range(ROUNDS + 1)
    ]
    medians = map(statistics.median, zip(*times[1:], strict=True))
    print(name, f"{rows} rows:", *(f"{side} {own:.2f} s" for side, own in zip(sides, medians, strict=True)))


if __name__ == "__main__":
    compare(DEFAULT_MODEL, Tuning(), 16)
    compare("openai-community/gpt2", Tuning(method="full", top_layers=1.0), 64)
