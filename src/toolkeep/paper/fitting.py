"""Fit a classifier for a GLUE task from a text encoder, for where no public one can be had."""

import logging
import tempfile
from pathlib import Path

import torch
import transformers

from toolkeep.engines.generator.model import bf16_products
from toolkeep.engines.generator.model.allocation import reuse_freed_memory
from toolkeep.errors import InputError
from toolkeep.paper import glue
from toolkeep.paper.classifiers import Classifier, encode, loading, speed_up

log = logging.getLogger(__name__)


def fit_classifier(
    task: str,
    out: Path,
    *,
    encoder: str = "FacebookAI/roberta-base",
    data: Path | None = None,
    rows: int | None = None,
    epochs: int = 3,
    learning_rate: float = 2e-5,
    seed: int = 0,
) -> float:
    """Fine-tune `encoder` on the task's training rows, save it in `out`, and return its test accuracy."""
    spec = glue.get_task(task)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: it exists already; name a new or empty folder")
    train, test = glue.read(spec, data, rows)
    if not train or not test:
        raise InputError(f"{data}: {task} needs both training rows and dev rows")
    reuse_freed_memory()
    transformers.set_seed(seed)
    with loading(f"{encoder}: cannot load the encoder", "check --encoder and the network"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(encoder, trust_remote_code=False)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            encoder,
            id2label=dict(enumerate(spec.answers)),
            label2id={answer: index for index, answer in enumerate(spec.answers)},
            ignore_mismatched_sizes=True,
            dtype=torch.float32,  # Small updates vanish in an encoder that was published in half precision.
            weights_only=True,
            trust_remote_code=False,
        )
    inputs = encode(tokenizer, [row.texts for row in train], encoder)
    labelled = [{**x, "labels": spec.answers.index(row.answer)} for x, row in zip(inputs, train, strict=True)]
    log.info("Fitting %s on %d %s rows, %d epochs", encoder, len(train), task, epochs)

    gpu = torch.cuda.is_available()
    halved = torch.cuda.is_bf16_supported(False) if gpu else bf16_products.available(torch.device("cpu"))
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        arguments = transformers.TrainingArguments(
            scratch,
            num_train_epochs=epochs,
            learning_rate=learning_rate,
            per_device_train_batch_size=32,
            train_sampling_strategy="group_by_length",
            warmup_steps=0.1,
            weight_decay=0.01,
            seed=seed,
            bf16=halved,
            use_cpu=halved and not gpu,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            dataloader_pin_memory=False,
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=labelled, processing_class=tokenizer)
        if not halved:
            speed_up(model)
        # These two print to standard output, which is for results.
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.remove_callback(transformers.ProgressCallback)
        trainer.add_callback(_Progress())
        trainer.train()
        fitted = Path(scratch) / "classifier"
        model.save_pretrained(fitted)
        tokenizer.save_pretrained(fitted)
        fitted.replace(out)
    answers = Classifier(spec, str(out))([row.texts for row in test])
    return sum(answer == row.answer for answer, row in zip(answers, test, strict=True)) / len(test)


class _Progress(transformers.TrainerCallback):
    def on_step_end(
        self, args: object, state: transformers.TrainerState, control: object, **_: object
    ) -> None:
        if state.global_step % max(1, state.max_steps // 10) == 0:
            log.info("step %d of %d", state.global_step, state.max_steps)
