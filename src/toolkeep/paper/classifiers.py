"""GLUE's tools: frozen classifiers, loaded once, run in batches and cached on disk by input."""

import functools
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging as transformers_logging
from transformers.utils.hub import cached_file

from toolkeep.data.atomic import locked
from toolkeep.engines.generator.model import products
from toolkeep.errors import InputError
from toolkeep.paper.glue import GlueTask, Row
from toolkeep.tools.call import Call

log = logging.getLogger(__name__)

Texts = tuple[str, ...]

_BATCH = 16
_CHECKED_ROWS = 64


class Classifier:
    """Answers for one GLUE task. It sees the texts only, never a row's label."""

    def __init__(self, task: GlueTask, name: str, labels: Mapping[str, str] | None = None) -> None:
        self.task, self.name = task, name
        config = self._load(AutoConfig)
        known = {**{answer: answer for answer in task.answers}, **task.labels}
        own = list(config.id2label.values())
        self.answers = {label: (labels or {}).get(label, known.get(label.lower(), "")) for label in own}
        if set(self.answers.values()) != set(task.answers):
            raise InputError(
                f"{name}: its labels are {', '.join(own)}, and {task.name} needs {', '.join(task.answers)}; "
                f"say what each means, as in --set labels.{task.name}.{own[0]}={task.answers[0]}"
            )
        self.revision = _contents(Path(name)) if Path(name).is_dir() else _hub_revision(name)
        self._cache = _Cache(self.revision)

    def __call__(self, inputs: Sequence[Texts]) -> list[str]:
        known = self._cache.read()
        wanted = sorted({t for t in inputs if _key(t) not in known}, key=lambda t: (sum(map(len, t)), t))
        if len(wanted) > _CHECKED_ROWS:
            log.info("%s: classifying %d new inputs with %s", self.task.tool, len(wanted), self.name)
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            found = dict(zip(map(_key, batch), self._labels(batch), strict=True))
            self._cache.add(found)
            known |= found
        return [self.answers[known[_key(texts)]] for texts in inputs]

    def check_labels(self, train: Sequence[Row]) -> None:
        """Refuse label names that training rows contradict: checkpoints are published with wrong ones."""
        rows = train[:_CHECKED_ROWS]
        given = self([row.texts for row in rows])

        def hits(order: Sequence[str]) -> int:
            meaning = dict(zip(self.task.answers, order, strict=True))
            return sum(meaning[answer] == row.answer for answer, row in zip(given, rows, strict=True))

        named, best = hits(self.task.answers), max(map(hits, itertools.permutations(self.task.answers)))
        # Three standard deviations of what chance alone would make of the difference.
        if best - named > 3 * len(rows) ** 0.5:
            raise InputError(
                f"{self.name}: its labels seem to be mixed up. It gets {named} of {len(rows)} "
                f"{self.task.name} training rows right, and {best} with the labels in another order; "
                f"say what each means with --set labels.{self.task.name}.LABEL=ANSWER"
            )

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        model, info = self._load(
            AutoModelForSequenceClassification, weights_only=True, output_loading_info=True
        )
        if missing := sorted(info["missing_keys"]):
            raise InputError(
                f"{self.name}: it is no trained classifier ({missing[0]} is missing); "
                "fit one with toolkeep fit-classifier"
            )
        model.to("cuda" if torch.cuda.is_available() else "cpu").eval().requires_grad_(False)
        speed_up(model)
        return self._load(AutoTokenizer), model

    def _labels(self, batch: Sequence[Texts]) -> list[str]:
        tokenizer, model = self._loaded
        inputs = tokenizer.pad(encode(tokenizer, batch, self.name), return_tensors="pt").to(model.device)
        with torch.inference_mode():
            return [model.config.id2label[index] for index in model(**inputs).logits.argmax(-1).tolist()]

    def _load(self, kind: Any, **options: Any) -> Any:
        task = self.task.name
        advice = f"name another with --classifier {task}=NAME, or fit one with toolkeep fit-classifier {task}"
        with loading(f"{self.name}: cannot load the {task} classifier", advice):
            return kind.from_pretrained(self.name, trust_remote_code=False, **options)


def speed_up(model: Any) -> None:
    if products.available(model.device) and model.dtype == torch.float32:
        products.install(model)


@contextmanager
def loading(what: str, advice: str) -> Iterator[None]:
    """Without the progress bars and reports of transformers, and with advice if it fails."""
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.disable_progress_bar()
    transformers_logging.set_verbosity_error()
    try:
        yield
    except Exception as error:  # The hub's client, transformers and safetensors share no base class.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
        raise InputError(f"{what} ({cause.rstrip('.')}); {advice}") from error
    finally:
        transformers_logging.set_verbosity(verbosity)


def run(classifiers: Sequence[Classifier], calls: Sequence[Call]) -> list[str | None]:
    """The result of each call, with one batched pass for each tool."""
    results: dict[Call, str] = {}
    for classifier in classifiers:
        own = [call for call in calls if call.name == classifier.task.tool]
        inputs = [tuple(call.arguments[name] for name in classifier.task.arguments) for call in own]
        results |= zip(own, classifier(inputs), strict=True)
    return [results.get(call) for call in calls]


def encode(tokenizer: Any, inputs: Sequence[Texts], name: str) -> list[dict[str, Any]]:
    limit = min(tokenizer.model_max_length, 512)
    columns = [list(column) for column in zip(*inputs, strict=True)]
    encoded = tokenizer(*columns, truncation=True, max_length=limit, split_special_tokens=True)
    if cut := sum(len(ids) == limit for ids in encoded["input_ids"]):
        log.warning("%s reads %d tokens, so the end of %d inputs is cut off", name, limit, cut)
    return [{key: values[i] for key, values in encoded.items()} for i in range(len(inputs))]


def _key(texts: Texts) -> str:
    return hashlib.blake2b(json.dumps(texts).encode(), digest_size=16).hexdigest()


def _hub_revision(name: str) -> str:
    # The hub's cache keeps each file in a folder named for its commit.
    return Path(str(cached_file(name, "config.json"))).parent.name


def _contents(folder: Path) -> str:
    digest = hashlib.blake2b(digest_size=20)
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "blake2b").digest())
    return digest.hexdigest()


class _Cache:
    """One classifier's labels, a batch a line. Jobs share it; a line torn by a kill is computed again."""

    def __init__(self, revision: str) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.path = home / "toolkeep" / "classifiers" / f"{revision}.jsonl"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch()
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written ({error}); set XDG_CACHE_HOME") from error

    def read(self) -> dict[str, str]:
        known: dict[str, str] = {}
        for line in self.path.read_bytes().splitlines():
            try:
                known |= json.loads(line)
            except ValueError:
                continue
        return known

    def add(self, labels: dict[str, str]) -> None:
        with locked(self.path), self.path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(labels))
