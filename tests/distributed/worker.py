"""What each process of the two-process tests runs: the same steps as a user's commands, in one start-up."""

import gc
import json
import sys
from pathlib import Path
from unittest.mock import patch

import toolkeep
from toolkeep.engines.generator.learning import trainer
from toolkeep.engines.generator.model.decoding import Decoder
from toolkeep.engines.generator.model.processes import processes


# After six steps a model rambles for hundreds of tokens, each a pass of its own. A right reply has 33.
@patch.object(Decoder, "limit", lambda *_: 40)
def work(folder, parallel, model):
    # Passes are small, and differ in size between the runs, so that gradients accumulate differently.
    runtime = {"runtime.parallel": parallel, "runtime.pass_tokens": 120 if processes().size > 1 else 4096}
    runtime |= {"runtime.device": "cpu", "runtime.activation_checkpointing": parallel == "fsdp"}
    # 66 training rows in batches of 13 leave a last batch of 1, which only one process can have.
    recipe = {"recipe.batch_size": 13, "recipe.epochs": 1}
    for name, extra in (("lora", {}), ("full", {"recipe.epsilon": 1e-4, "recipe.learning_rate": 1e-3})):
        for task, strategy in (("lamp", "sequential"), ("fan", "replay")):
            data = folder.parent / "data" / task
            toolkeep.learn(
                folder / name, data, strategy=strategy, settings=runtime | recipe | extra, force=True
            )
    toolkeep.run_benchmark(
        str(folder.parent / "data"),
        folder / "sweep",
        models=[model],
        strategies=["replay"],
        answers=["tools"],
        seeds=1,
        overrides=runtime | recipe | {"recipe.epochs": 5, "recipe.learning_rate": 3e-3},
    )


def spy(model, *arguments):
    local = sum(getattr(p, "to_local", lambda p=p: p)().numel() for p in model.model.parameters())
    held.add(local / sum(p.numel() for p in model.model.parameters()))
    return accumulate(model, *arguments)


if __name__ == "__main__":
    gc.freeze()  # Each lesson ends with a full collection.
    accumulate, trainer.accumulate = trainer.accumulate, spy
    for parallel in ("ddp", "fsdp"):
        folder, held = Path(sys.argv[1], parallel), set()
        work(folder, parallel, sys.argv[2])
        (folder / f"held-{processes().rank}.json").write_text(json.dumps(sorted(held)))
