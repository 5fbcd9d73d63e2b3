"""Whether fine-tuning one encoder on all tools, as JointBERT does, matches the last step of one_at_a_time.py.

    python benchmarks/joint_encoder.py DATA RUN [--times 5] [--encoder NAME] [--rate R]

RUN is the OUT of one_at_a_time.py, from the same machine. The encoder learns the tool from its mean state and BIO
tags from its tokens, on all training rows, for `--times` as long as the last tool took. Its rate follows the
clock, so its decay ends with the budget. Loading it is not counted, and it may tag only its tool's arguments.
"""

import json
import random
import time
from pathlib import Path

import commands
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModel, AutoTokenizer

from toolkeep import Call
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.values.words import Words

BATCH, WARMUP = 32, 0.1


class Joint(torch.nn.Module):
    def __init__(self, name, catalog):
        super().__init__()
        self.catalog, self.tools = catalog, list(catalog)
        arguments = sorted({name for tool in catalog.values() for name in tool.properties})
        self.tags = [("O", ""), *((edge, name) for name in arguments for edge in "BI")]
        self.tokenizer, self.encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
        self.out = torch.nn.Linear(self.encoder.config.hidden_size, len(self.tools) + len(self.tags))

    def forward(self, rows):
        """Each row's words, its tools' scores, and its words' tags' scores, from their first tokens."""
        texts = [Words(row.request) for row in rows]
        split = [[words.cut((at, at + 1)) for at in range(len(words))] for words in texts]
        batch = self.tokenizer(split, is_split_into_words=True, padding=True, return_tensors="pt")
        scores = self.out(self.encoder(**batch).last_hidden_state)
        mask = batch["attention_mask"][..., None]
        tools = (scores[..., : len(self.tools)] * mask).sum(1) / mask.sum(1)
        tags = []
        for at, words in enumerate(texts):
            owners = batch.word_ids(at)
            tags.append(
                scores[
                    at, [owners.index(w) if w in owners else 0 for w in range(len(words))], len(self.tools) :
                ]
            )
        return texts, tools, tags

    def loss(self, rows):
        texts, tools, tags = self(rows)
        wanted = []
        for row, words in zip(rows, texts, strict=True):
            own = [0] * len(words)
            for name, value in sorted(row.calls[0].arguments.items(), key=lambda pair: -len(pair[1])):
                for start, end in [span for span in words.find(value) if not any(own[slice(*span)])][:1]:
                    own[start:end] = [
                        self.tags.index(("I" if at > start else "B", name)) for at in range(start, end)
                    ]
            wanted += own
        right = torch.tensor([self.tools.index(row.calls[0].name) for row in rows])
        return cross_entropy(tools, right) + 2 * cross_entropy(torch.cat(tags), torch.tensor(wanted))

    @torch.no_grad()
    def calls(self, rows):
        for words, tools, tags in zip(*self(rows), strict=True):
            tool, spans, last = self.catalog[self.tools[tools.argmax()]], {}, None
            barred = torch.tensor([bool(name) and name not in tool.properties for _, name in self.tags])
            for at, tag in enumerate(tags.masked_fill(barred, -torch.inf).argmax(1).tolist()):
                edge, name = self.tags[tag]
                if name and name == last and edge == "I":
                    spans[name] = (spans[name][0], at + 1)
                elif name and name not in spans:
                    spans[name], last = (at, at + 1), name
                else:
                    last = None
            yield Call(tool.name, {name: words.cut(span) for name, span in spans.items()})


def train(model, rows, rate, seconds):
    optimizer, rng = torch.optim.AdamW(model.train().parameters(), fused=True), random.Random(0)
    began, seen = time.perf_counter(), 0
    while True:
        ordered = sorted(rng.sample(rows, len(rows)), key=lambda row: len(row.request) // 4)
        batches = [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
        for batch in rng.sample(batches, len(batches)):
            if (used := (time.perf_counter() - began) / seconds) >= 1:
                return seen
            optimizer.param_groups[0]["lr"] = rate * min(used / WARMUP, (1 - used) / (1 - WARMUP))
            optimizer.zero_grad()
            model.loss(batch).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            seen += len(batch)


def main():
    parser = commands.parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--times", type=float, default=5)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--rate", type=float, default=4e-4)
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.data.glob("*/train.jsonl"))
    ours, inputs = commands.Results(options.run), read_inputs(folders)
    torch.manual_seed(0)
    model, seconds = Joint(options.encoder, inputs.catalog), ours[folders[-1].name]["seconds"]
    seen = train(model, inputs.train, options.rate, options.times * seconds)
    calls = [
        call
        for at in range(0, len(inputs.test), 64)
        for call in model.eval().calls(inputs.test[at : at + 64])
    ]
    right = sum(row.calls == (call,) for row, call in zip(inputs.test, calls, strict=True))
    theirs = {"seconds": options.times * seconds, "accuracy": right / len(calls), "examples": seen}
    print(
        json.dumps({"toolkeep": {"seconds": seconds, "accuracy": ours["final"]["accuracy"]}, "joint": theirs})
    )


if __name__ == "__main__":
    main()
