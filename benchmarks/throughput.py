"""On Toy, training against TRL's SFTTrainer and scoring against batched `generate`. Needs Linux or macOS.

    python benchmarks/throughput.py [--syntax compact|hermes] [--only-scoring]

Each side runs in a process of its own, one after another, on the same examples with the same LoRA. Training is
timed from the end of its second step, and compared with TRL's faster precision. The scored weights are those that
toolkeep's side trained.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from toolkeep.engines.generator.learning.recipe import Recipe, StrategySettings
from toolkeep.engines.generator.learning.strategies.base import Strategy
from toolkeep.engines.generator.learning.task import Task
from toolkeep.engines.generator.learning.trainer import train
from toolkeep.engines.generator.model.decoding import Decoder
from toolkeep.engines.generator.model.encoder import Encoder
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.settings import DEFAULT_MODEL
from toolkeep.paper.arithmetic import toy
from toolkeep.tools.syntax import get_syntax
from toolkeep.tools.tool import Catalog

STEPS = {6: 24, 64: 6}
"""For toolkeep's batch size and the paper's."""
SCORED, GENERATED_TOGETHER = 256, 64


def load(syntax):
    task, model = toy()[0], LanguageModel.load(DEFAULT_MODEL)
    return task, model, Encoder(model.tokenizer, get_syntax(syntax), Catalog(task.tools), "request", 512)


def training(side, syntax, batch_size, weights):
    task, model, encoder = load(syntax)
    steps, clock = STEPS[batch_size], []
    samples = [encoder.sample(row) for row in task.train[: steps * batch_size]]

    def tick(_):
        clock.append(time.perf_counter())

    if side == "toolkeep":
        ours = Task(task.name, samples, tail=len(encoder.tokens(encoder.syntax.closing)))
        train(
            model,
            ours,
            Strategy(StrategySettings()),
            Recipe(batch_size=batch_size, steps=steps),
            progress=tick,
        )
        if not weights.exists():
            save_file(model.weights(), weights)
    else:
        from trl_support import sft_trainer

        del model
        precision = side.removeprefix("TRL ")
        sft_trainer(
            samples, batch_size=batch_size, rate=1e-3, steps=steps, after_step=tick, precision=precision
        ).train()
    return {"examples_per_s": batch_size * (steps - 2) / (clock[-1] - clock[1])}


def scoring(side, syntax, batch_size, weights):
    task, model, encoder = load(syntax)
    model.load_weights(load_file(weights))
    model.freeze()
    rows, began = task.test[:SCORED], time.perf_counter()
    if side == "toolkeep":
        texts = [reply.text for reply in Decoder(model, encoder).decode_examples(rows, constrained=False)]
    else:
        for module in model.model.modules():  # Plain transformers has none of toolkeep's kernels.
            vars(module).pop("forward", None)
        texts = [
            text
            for at in range(0, SCORED, batch_size)
            for text in generate(model, encoder, rows[at:][:batch_size])
        ]
    seconds = time.perf_counter() - began
    right = sum(text == encoder.reply(row) for text, row in zip(texts, rows, strict=True))
    return {"examples_per_s": SCORED / seconds, "right": right}


@torch.inference_mode()
def generate(model, encoder, rows):
    prompts = {"input_ids": [list(encoder.prompt(row)) for row in rows]}
    batch = model.tokenizer.pad(prompts, padding_side="left", return_tensors="pt")
    limit = max(len(encoder.sample(row).target) for row in rows)
    written = model.model.generate(**batch, max_new_tokens=limit, do_sample=False, eos_token_id=encoder.end)
    replies = [[*reply, encoder.end] for reply in written[:, batch["input_ids"].shape[1] :].tolist()]
    return [encoder.text(reply[: reply.index(encoder.end)]) for reply in replies]


def with_memory(work, *arguments):
    result = work(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--syntax", choices=["compact", "hermes"], default="compact")
    parser.add_argument("--only-scoring", action="store_true")
    options = parser.parse_args()
    syntax = options.syntax
    from trl_support import PRECISIONS  # Here, so that TRL is not in the memory of toolkeep's side.

    trl = [f"TRL {precision}" for precision in PRECISIONS]
    jobs = [] if options.only_scoring else [(training, trl, size) for size in STEPS]
    jobs.append((scoring, ["generate"], GENERATED_TOGETHER))
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        weights = Path(scratch, "weights.safetensors")
        if options.only_scoring:
            pool.submit(training, "toolkeep", syntax, min(STEPS), weights).result()
        for work, rivals, size in jobs:
            sides = {
                side: pool.submit(with_memory, work, side, syntax, size, weights).result()
                for side in ("toolkeep", *rivals)
            }
            ratio = sides["toolkeep"]["examples_per_s"] / max(
                sides[rival]["examples_per_s"] for rival in rivals
            )
            print(json.dumps({"work": work.__name__, "batch": size, **sides, "ratio": ratio}), flush=True)


if __name__ == "__main__":
    main()
