"""Whether retraining on everything with TRL matches the last step of one_at_a_time.py in 4 times its time.

    python benchmarks/retraining.py DATA RUN [--times 4] [--rates 5e-4 1e-3 2e-3]

RUN is the OUT of one_at_a_time.py --engine generator, from the same machine.
TRL gets the same training rows, as the same tokens.
Its precision and then its rate are tuned first, off the clock, on the store's held-out rows. Its schedule follows
the clock, so the decay ends with the budget. Both sides are scored by toolkeep's constrained decoder.
"""

import argparse
import json
import random
import time
from functools import cache
from pathlib import Path
from statistics import fmean, median_low

from peft import get_peft_model_state_dict
from torch.optim import AdamW
from torch.optim.lr_scheduler import LambdaLR
from trl_support import PRECISIONS, sft_trainer

from toolkeep.data.reading.inputs import read_inputs
from toolkeep.engines.generator.learning.objective import assess
from toolkeep.engines.generator.predictor import Generator
from toolkeep.engines.generator.weights import encoder_for, load_version
from toolkeep.progress import ignore
from toolkeep.scoring.outcome import Evaluation
from toolkeep.store.store import Store
from toolkeep.workflows.caller import outcomes

BATCH, WARMUP = 8, 0.05


def retrain(model, samples, precision, rate, seconds):
    """Train for this long, put the weights into `model`, and return the number of examples trained on."""
    clock = []

    def used():
        return (time.perf_counter() - clock[0]) / seconds if clock else 0.0

    def stop(control):
        control.should_training_stop = used() >= 1

    trainer = sft_trainer(
        samples, batch_size=BATCH, rate=rate, steps=10**6, after_step=stop, precision=precision
    )
    trained = [weight for weight in trainer.model.parameters() if weight.requires_grad]
    trainer.optimizer = AdamW(trained, rate, weight_decay=0.0, fused=True)
    trainer.lr_scheduler = LambdaLR(
        trainer.optimizer, lambda step: max(0.0, min(used() / WARMUP, (1 - used()) / (1 - WARMUP)))
    )
    clock.append(time.perf_counter())
    steps = trainer.train().global_step
    model.load_weights(get_peft_model_state_dict(trainer.model))
    return steps * BATCH


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--times", type=float, default=4)
    parser.add_argument("--rates", type=float, nargs="+", default=[5e-4, 1e-3, 2e-3])
    parser.add_argument("--tuning-seconds", type=float, default=120, help="for each trial")
    options = parser.parse_args()
    results = json.loads((options.run / "results.json").read_text())
    last = results[max(path.parent.name for path in options.data.glob("*/train.jsonl"))]
    store = Store(options.run / "store")
    version = store.current()
    model = load_version(store.verified_files(version), version)
    encoder, rows = encoder_for(model, version), [row for row in store.rows(version) if not row.aside]
    samples = [encoder.sample(row.example) for row in rows if row.split == "train"]
    held_out = [encoder.sample(row.example) for row in rows if row.split == "stop"]
    held_out = random.Random(0).sample(held_out, min(128, len(held_out)))
    if not held_out:
        parser.error("the store has no held-out rows to tune on; use a run with more examples")

    @cache
    def trial(precision, rate):
        trained = retrain(model, samples, precision, rate, options.tuning_seconds)
        loss = fmean(loss for loss, _ in assess(model, held_out))
        print(
            json.dumps({"precision": precision, "rate": rate, "examples": trained, "loss": loss}), flush=True
        )
        return loss

    precision = min(PRECISIONS, key=lambda precision: trial(precision, median_low(options.rates)))
    rate = min(options.rates, key=lambda rate: trial(precision, rate))
    budget = options.times * last["seconds"]
    trained = retrain(model, samples, precision, rate, budget)
    test = [
        row for file in sorted(options.data.glob("*/test.jsonl")) for row in read_inputs([file.parent]).test
    ]
    accuracy = Evaluation(tuple(outcomes(Generator(model, version), version, test, ignore))).accuracy
    theirs = {
        "seconds": budget,
        "accuracy": accuracy,
        "examples": trained,
        "rate": rate,
        "precision": precision,
    }
    ours = {"seconds": last["seconds"], "accuracy": results["final"]["accuracy"]}
    print(json.dumps({"toolkeep": ours, "TRL": theirs}))


if __name__ == "__main__":
    main()
