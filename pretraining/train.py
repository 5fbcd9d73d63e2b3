"""Trains the reader, scores it on the held-out catalogs, and exports it. Run it again to resume."""

import argparse
import gc
import json
import random
import time
from collections import Counter
from pathlib import Path

import lessons
import losses
import model
import sampling
import torch
from export import export
from safetensors.torch import load_file, save_file
from score import score
from tokenizers import Tokenizer

from toolkeep.engines.generator.model.allocation import reuse_freed_memory
from toolkeep.engines.tagger.reader.inputs import ASKS

_STEP_TOKENS, _WARM_UP, _DECAY = 760, 100, 0.45
_RATE, _NEW_RATE = 2.2e-4, 7e-4
_SAVE_EVERY = 200


def held_out(tokenizer: Tokenizer, trunk: model.Trunk, reader: model.Reader) -> dict[str, float]:
    """Shares of right judgements, for each tool's own rows and some of its siblings'."""
    right, total, rng = Counter[str](), Counter[str](), random.Random(0)
    for catalog in sampling.catalogs(held_out=True):
        for lesson in lessons.written(catalog):
            group = losses.pack(
                tokenizer, (lesson.tool, lesson.samples + lessons.some(rng, lesson.others, 4))
            )
            with torch.no_grad():
                ((_, scores, acts),) = losses.forward(trunk, reader, [group])
            labels = losses.Labels(group)
            at = labels.markers[:-1]
            tags = torch.nn.functional.pad(
                torch.cat([scores.begins[:, at], scores.goes_on[:, at]], 1), (1, 0)
            )
            tagged = torch.from_numpy(labels.tags).gather(1, tags.argmax(1, keepdim=True))
            parts = tagged.split([len(text.pool) for text in group.texts])
            for sample, act, words in zip(group.samples, acts.argmax(1).tolist(), parts, strict=True):
                kind = (
                    "replies"
                    if sample.before
                    else "requests"
                    if ASKS in sample.acts
                    else "near misses"
                    if sample.marks_known
                    else "others"
                )
                checks = {
                    kind: act in (sample.acts if sample.before or ASKS in sample.acts else lessons.ELSE)
                }
                checks |= {"marks": bool(words.all())} if sample.acts == {ASKS} and sample.marks_known else {}
                total.update(checks.keys())
                right.update(name for name, passed in checks.items() if passed)
    return {name: round(right[name] / count, 3) for name, count in sorted(total.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of the public data sets")
    parser.add_argument(
        "work", type=Path, help="a folder for the checkpoint, the log and the exported reader"
    )
    parser.add_argument("--steps", type=int, default=9_000)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    reuse_freed_memory()
    torch.manual_seed(0)
    options.work.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer.from_pretrained(model.BASE)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    trunk, upper, reader = model.load()
    named = dict(reader.named_parameters())
    rates = [_RATE if name.startswith(("layers", "queries", "markers")) else _NEW_RATE for name in named]
    optimizer = torch.optim.AdamW(
        [
            {"params": [p for p, own in zip(named.values(), rates, strict=True) if own == rate], "peak": rate}
            for rate in (_RATE, _NEW_RATE)
        ],
        betas=(0.9, 0.98),
        weight_decay=0.02,
        fused=True,
    )
    checkpoint, step = options.work / "checkpoint.safetensors", 0
    if checkpoint.exists():
        saved = load_file(checkpoint)
        reader.load_state_dict({name: saved[name] for name in named})
        for name, weight in named.items():
            optimizer.state[weight] = {
                key: saved[f"{key}:{name}"] for key in ("step", "exp_avg", "exp_avg_sq")
            }
        step = int(saved["step"])
    public = sampling.public(options.corpus, options.work / "public.pickle")
    while step < options.steps:
        # Each stretch reads the written catalogs anew, and draws as it would have without an interruption.
        gc.freeze()  # The lessons are millions of objects, which the collector would go through again and again.
        sampler, sums, began = sampling.Sampler(public, random.Random(step)), Counter[str](), time.monotonic()
        for step in range(step + 1, min(step + _SAVE_EVERY, options.steps) + 1):  # noqa: B020
            groups: list[losses.Packed] = []
            while sum(group.tokens for group in groups) < _STEP_TOKENS:
                group = losses.pack(tokenizer, sampler.group())
                groups += [group] * bool(group.samples)
            total = torch.zeros(())
            for found in losses.forward(trunk, reader, groups):
                for name, loss in losses.losses(*found).items():
                    total, sums[name] = total + losses.WEIGHTS[name] * loss, sums[name] + loss.item()
            sums["samples"] += sum(len(group.samples) for group in groups)
            (total / 32).backward()
            torch.nn.utils.clip_grad_norm_(named.values(), 3.0, foreach=True)
            share = min(step / _WARM_UP, 1, (options.steps + 1 - step) / (_DECAY * options.steps))
            for part in optimizer.param_groups:
                part["lr"] = part["peak"] * share
            optimizer.step()
            optimizer.zero_grad()
        state = {
            f"{key}:{name}": own
            for name, weight in named.items()
            for key, own in optimizer.state[weight].items()
        }
        save_file(reader.state_dict() | state | {"step": torch.tensor(step)}, checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)
        samples = sums.pop("samples")
        line = {"step": step, "samples": samples, "seconds": round(time.monotonic() - began)}
        line |= {name: round(loss / samples, 3) for name, loss in sums.items()}
        if step % (10 * _SAVE_EVERY) == 0 or step == options.steps:
            line |= {"held out": held_out(tokenizer, trunk, reader)}
        with (options.work / "log.jsonl").open("a") as log:
            print(json.dumps(line), file=log)
        print(json.dumps(line), flush=True)
    export(tokenizer, trunk, upper, reader, options.work / "reader")
    print(json.dumps(score(options.work / "reader", sampling.catalogs(held_out=True))))


if __name__ == "__main__":
    main()
