import json
import re
import runpy
from collections import Counter
from pathlib import Path

import pytest
import torch
from launch import Command
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import BertConfig, BertForSequenceClassification, BertModel, PreTrainedTokenizerFast

from toolkeep.errors import InputError
from toolkeep.paper import glue, sweep
from toolkeep.paper.classifiers import Classifier
from toolkeep.paper.results import read_runs

SST2 = glue.TASKS["sst2"]
ROWS = [
    glue.Row((f"{word} {n}",), label)
    for n in range(32)
    for word, label in [("bad", "negative"), ("good", "positive")]
]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def classifier(folder, labels, kind=BertForSequenceClassification):
    """It gives its first label to a text that begins with "good", and its second to any other."""
    words = Tokenizer(models.WordLevel({"[PAD]": 0, "[UNK]": 1, "good": 2, "bad": 3}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]", unk_token="[UNK]").save_pretrained(
        folder
    )
    sizes = {"vocab_size": 4, "hidden_size": 8, "num_hidden_layers": 0, "num_attention_heads": 1}
    model = kind(BertConfig(**sizes, id2label=dict(enumerate(labels))))
    with torch.no_grad():
        embeddings = model.base_model.embeddings
        embeddings.word_embeddings.weight.copy_(torch.eye(8)[[1, 1, 0, 1]])
        embeddings.position_embeddings.weight.zero_()
        embeddings.token_type_embeddings.weight.zero_()
        model.base_model.pooler.dense.weight.copy_(torch.eye(8))
        if kind is not BertModel:
            model.classifier.weight.copy_(torch.eye(8)[: len(labels)])
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def data(tmp_path):
    files = {
        "CoLA": ("", "src\t{code}\t\t{text}"),
        "SST-2": ("sentence\tlabel\n", "{text} \t{code}"),
        "QQP": ("id\tquestion1\tquestion2\tis_duplicate\n", '0\t{text}\t"Why {{a}}?\t{code}'),
        "MNLI": ("sentence1\tsentence2\tgold_label\n", "{text}\tSo.\t{name}"),
    }
    for folder, (header, line) in files.items():
        (tmp_path / "glue" / folder).mkdir(parents=True)
        for split, numbers in [
            ("train", range(64)),
            ("dev_matched" if folder == "MNLI" else "dev", range(64, 68)),
        ]:
            rows = [
                line.format(
                    text=f"{['bad', 'good'][n % 2]} {n}", code=n % 2, name=["neutral", "entailment"][n % 2]
                )
                for n in numbers
            ]
            (tmp_path / "glue" / folder / f"{split}.tsv").write_text(header + "\n".join(rows) + "\n")
    return tmp_path / "glue"


def test_the_real_rows(shared):
    tasks = {task.name: task for task in glue.tasks(shared / "data" / "glue")}
    assert {len(task.train) for task in tasks.values()} == {8500}
    assert {name: Counter(row.answer for row in task.test) for name, task in tasks.items()} == {
        "mnli": {"entailment": 1752, "neutral": 1576, "contradiction": 1672},
        "qqp": {"no": 3207, "yes": 1793},
        "cola": {"no": 324, "yes": 719},
        "sst2": {"negative": 428, "positive": 444},
    }


def test_the_wordings_are_table_4(shared):
    text = (shared / "paper.txt").read_text(encoding="utf-8")
    printed = re.findall(r"\t([^\t\n]*\[Sentence 1\][^\t\n]*)", text)
    ours = [
        template.format(**{name: f"[Sentence {n}]" for n, name in enumerate(task.arguments, 1)})
        for task in glue.TASKS.values()
        for template in task.templates
    ]
    assert ours == printed


def test_quotes_and_braces_in_a_sentence_are_text(data):
    row = next(row for row in glue.tasks(data)[1].test if "65" in row.request)
    assert row.calls[0].arguments == {"question1": "good 65", "question2": '"Why {a}?'}
    assert '"good 65"' in row.request and '""Why {a}?"' in row.request and row.answer == "yes"


@pytest.mark.parametrize(
    ("line", "message"), [("text\t2", ':66: unknown label "2"'), ("text", ":66: 1 columns")]
)
def test_a_faulty_row_is_named(data, line, message):
    with (data / "SST-2" / "train.tsv").open("a") as file:
        file.write(line)
    with pytest.raises(InputError, match=message):
        glue.tasks(data)


def test_a_test_row_is_never_trained_on(data):
    with (data / "SST-2" / "train.tsv").open("a") as file:
        file.write("Good, 65!\t1")
    assert len(glue.read(SST2, data, None)[0]) == 64


def test_the_hubs_labels_are_read_by_name(monkeypatch):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        sentence=datasets.Value("string"), label=datasets.ClassLabel(names=["positive", "negative"])
    )

    def load_dataset(path, name, split):
        assert (path, name) == ("nyu-mll/glue", "sst2")
        return datasets.Dataset.from_dict({"sentence": [split], "label": [0]}, features)

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert glue.read(SST2, None, 5) == (
        [glue.Row(("train",), "positive")],
        [glue.Row(("validation",), "positive")],
    )
    monkeypatch.setattr(datasets, "load_dataset", None)
    with pytest.raises(InputError, match="--data"):
        glue.read(SST2, None, 5)


HUB_LAYOUT = {
    "mnli": (["premise", "hypothesis"], ["entailment", "neutral", "contradiction"]),
    "qqp": (["question1", "question2"], ["not_duplicate", "duplicate"]),
    "cola": (["sentence"], ["unacceptable", "acceptable"]),
    "sst2": (["sentence"], ["negative", "positive"]),
}


@pytest.mark.parametrize(
    ("name", "dev", "answers"),
    [
        ("mnli", "validation_matched", ["entailment", "neutral", "contradiction"]),
        ("qqp", "validation", ["no", "yes"]),
        ("cola", "validation", ["no", "yes"]),
        ("sst2", "validation", ["negative", "positive"]),
    ],
)
def test_the_hubs_layout_and_a_pickled_classifier_fitted_on_it(tmp_path, monkeypatch, name, dev, answers):
    datasets, (columns, labels) = pytest.importorskip("datasets"), HUB_LAYOUT[name]
    kinds = dict.fromkeys(columns, datasets.Value("string")) | {"label": datasets.ClassLabel(names=labels)}

    def load_dataset(path, config, split):
        texts = {column: [f"{split} {column} {n} " for n in range(len(labels))] for column in columns}
        return datasets.Dataset.from_dict(texts | {"label": range(len(labels))}, datasets.Features(kinds))

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    expected = {glue.Row(tuple(f"{dev} {c} {n}" for c in columns), x) for n, x in enumerate(answers)}
    assert set(glue.read(glue.TASKS[name], None, None)[1]) == expected

    folder = classifier(tmp_path / name, labels)
    weights = tmp_path / name / "model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    inputs = [(word,) * len(columns) for word in ("good", "bad")]
    assert Classifier(glue.TASKS[name], folder)(inputs) == answers[:2]


def test_labels_go_by_name_and_never_by_index(tmp_path):
    tool = Classifier(SST2, classifier(tmp_path / "named", ["POSITIVE", "NEGATIVE"]))
    assert tool([("good film",), ("bad",), ("good film",)]) == ["positive", "negative", "positive"]
    tool.check_labels(ROWS)
    unnamed = classifier(tmp_path / "unnamed", ["LABEL_0", "LABEL_1"])
    with pytest.raises(InputError, match=r"--set labels\.sst2\.LABEL_0"):
        Classifier(SST2, unnamed)
    assert Classifier(SST2, unnamed, {"LABEL_0": "positive", "LABEL_1": "negative"})([("good",)]) == [
        "positive"
    ]
    with pytest.raises(InputError, match="mixed up"):
        Classifier(SST2, unnamed, {"LABEL_0": "negative", "LABEL_1": "positive"}).check_labels(ROWS)


def test_results_are_cached_on_disk_for_each_classifier(tmp_path):
    name = classifier(tmp_path / "c", ["positive", "negative"])
    Classifier(SST2, name)([("good",)])
    [file] = (tmp_path / "cache").rglob("*.jsonl")
    file.write_text(file.read_text() + '\n{"torn')
    Classifier(SST2, name)([("bad",)])
    again = Classifier(SST2, name)
    assert again([("good",), ("bad",)]) == ["positive", "negative"]
    assert "_loaded" not in vars(again)
    assert Classifier(SST2, classifier(tmp_path / "c", ["negative", "positive"]))([("good",)]) == ["negative"]


def test_no_classifier_is_an_error_and_not_a_guess(tmp_path):
    with pytest.raises(InputError, match="--classifier sst2=NAME"):
        Classifier(SST2, str(tmp_path))
    with pytest.raises(InputError, match="no trained classifier"):
        Classifier(SST2, classifier(tmp_path / "encoder", SST2.answers, BertModel))([("good",)])


@pytest.fixture
def run(tmp_path, data, tiny_model):
    labels = {
        "mnli": ["entailment", "contradiction", "neutral"],  # Wrong on every neutral row.
        "qqp": ["duplicate", "not_duplicate"],
        "cola": ["acceptable", "unacceptable"],
        "sst2": ["positive", "negative"],
    }
    tools = {task: classifier(tmp_path / task, names) for task, names in labels.items()}
    [run] = sweep.run_benchmark(
        "glue",
        tmp_path / "out",
        data=data,
        models=[tiny_model()],
        strategies=["mixed"],
        overrides={"classifiers": tools, "train_rows": 4},
    )
    return run


def test_a_sweep_reports_each_tools_ceiling(tmp_path, run):
    assert run.ceiling == {"mnli": 0.5, "qqp": 1, "cola": 1, "sst2": 1}
    assert (run.headline, set(run.matrices)) == ("both", {"call", "answer", "both"})
    assert run.cell_settings["tools"]["cola"].startswith(f"{tmp_path / 'cola'}@")


def test_saved_calls_are_scored_again_with_other_classifiers(tmp_path, data, run):
    rescore = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/other_classifiers.py"))["rescore"]
    rescore(tmp_path / "out", tmp_path / "same", data, [])
    assert read_runs(tmp_path / "same") == [run]

    saved = tmp_path / "out" / run.cell / "outputs-0.jsonl"
    lines = [json.loads(line) for line in saved.read_text().splitlines()]
    right = [{"output": "" if x["task"] == "cola" else x["expected"], "complete": True} for x in lines]
    saved.write_text("\n".join(map(json.dumps, right)))
    better = classifier(tmp_path / "better", ["entailment", "neutral", "contradiction"])
    rescore(tmp_path / "out", tmp_path / "again", data, [f"classifiers.mnli={better}"])
    [again] = read_runs(tmp_path / "again")
    assert dict(zip(again.tasks, again.matrix[0], strict=True)) == {"mnli": 1, "qqp": 1, "cola": 0, "sst2": 1}
    assert (again.accuracy, again.ceiling["mnli"]) == (0.75, 1)

    (data / "SST-2" / "dev.tsv").write_text("sentence\tlabel\ngood 99\t1\n")
    with pytest.raises(InputError, match="other rows"):
        rescore(tmp_path / "out", tmp_path / "refused", data, [])


def test_fitting_a_classifier_from_an_encoder_in_half_precision(tmp_path, data):
    encoder, out = classifier(tmp_path / "encoder", ["a", "b"], BertModel), tmp_path / "fitted"
    BertModel.from_pretrained(encoder).half().save_pretrained(encoder)
    command = ["fit-classifier", "cola", "--encoder", encoder]
    command += ["--data", data, "--out", out, "--epochs", "10", "--learning-rate", "0.05"]
    done = Command(*command).finish()
    assert done.stdout.startswith("cola: 100.0% of the dev rows right"), done.stderr
    assert json.loads((out / "config.json").read_text())["id2label"] == {"0": "no", "1": "yes"}
    assert not list(out.glob("*.bin"))
    assert {weight.dtype for weight in load_file(out / "model.safetensors").values()} == {torch.float32}
