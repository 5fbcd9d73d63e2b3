import json
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import tiny
import torch
from filelock import FileLock
from launch import Command
from transformers import OPTConfig, OPTForCausalLM

from toolkeep.data.example import Example
from toolkeep.engines.generator.model.decoding import Decoded, Decoder
from toolkeep.errors import InputError
from toolkeep.paper import settings, sources
from toolkeep.paper.benchmark import Benchmark, BenchTask
from toolkeep.paper.cell import CellRun
from toolkeep.paper.results import read_runs
from toolkeep.paper.sweep import run_benchmark
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Tool

PLUG_IN = """
import os, signal
from toolkeep.paper.benchmark import Benchmark, BenchTask
from toolkeep.data.example import Example
from toolkeep.engines.generator.learning.strategies.replay import Replay
from toolkeep.tools.call import Call
from toolkeep.tools.tool import Tool

def make(data):
    def task(name):
        rows = [Example(f"{n} {name}", (Call(name),), answer=name.upper()) for n in range(44)]
        return BenchTask(name, [Tool(name)], rows[4:], rows[:4])
    names = ["up", "down", "left"]
    functions = {name: (lambda word: lambda: word)(name.upper()) for name in names}
    return Benchmark("moves", [task(name) for name in names], functions, headline="answer")

class Doomed(Replay):
    steps = 0

    def loss(self, outputs):
        Doomed.steps += 1
        if str(Doomed.steps) == os.environ.get("KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().loss(outputs)
"""
LEARNS = ["tuning.method=full", "recipe.learning_rate=5e-3", "recipe.batch_size=8", "recipe.epochs=8"]
BRIEF = ["train_rows=6", "test_rows=1"]


@pytest.fixture
def run(tmp_path, tiny_model, monkeypatch):
    (tmp_path / "moves.py").write_text(PLUG_IN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "moves", raising=False)

    def run(out="out", benchmark="moves:make", **options):
        defaults = {"models": [tiny_model()], "strategies": ["replay"], "overrides": BRIEF}
        return run_benchmark(benchmark, tmp_path / out, **defaults | options)

    return run


def outputs(folder, run, stage):
    return [
        json.loads(line) for line in (folder / run.cell / f"outputs-{stage}.jsonl").read_text().splitlines()
    ]


def test_sequential_forgets_and_replay_does_not(run, tmp_path):
    sequential, mixed, replay = run(strategies=["sequential", "mixed", "replay"], overrides=LEARNS)
    assert sequential.matrix == [[1], [0, 1], [0, 0, 1]]
    assert (sequential.forgetting, sequential.learning_accuracy) == (1, 1)
    assert replay.matrix == [[1], [1, 1], [1, 1, 1]]
    assert (mixed.matrix, mixed.forgetting, mixed.learning_accuracy) == ([[1, 1, 1]], None, None)
    assert [r.examples_trained for r in (sequential, mixed, replay)] == [960, 960, 320 + 640 + 640]
    first, _, last = sequential.tasks
    miss = outputs(tmp_path / "out", sequential, 2)[0]
    assert (miss["expected"], miss["output"], miss["result"]) == (f"{first}()", f"{last}()", last.upper())
    assert {r.strategy: r for r in read_runs(tmp_path / "out")}["replay"] == replay
    assert not list((tmp_path / "out").rglob("*.safetensors"))


def test_calls_held_to_their_requests_are_scored_apart(run, tmp_path, monkeypatch):
    cities = ["Amsterdam", "Barcelona", "Copenhagen", "Dubrovnik", "Edinburgh", "Frankfurt", "Gothenburg"]
    rows = [Example(f"Fly to {city} today", [Call("fly", {"to": city})]) for city in [*cities, "Heidelberg"]]
    tool = Tool("fly", "", {"type": "object", "properties": {"to": {"type": "string"}}})
    slips = [Decoded(f'fly("{text}")', 1, 0.0, True) for text in ("Gothenburg", "Heidelbreg", "Rome")]
    monkeypatch.setattr(Decoder, "decode_examples", lambda *_, **__: slips)
    task = BenchTask("fly", [tool], rows[:5], [rows[6], rows[7], rows[5]])
    [found] = run(benchmark=Benchmark("flights", [task]), overrides=[])
    assert (found.matrix, found.mended) == ([[1 / 3]], {"call": [[2 / 3]]})
    lines = outputs(tmp_path / "out", found, 0)
    assert [line.get("mended", {}).get("output") for line in lines] == [None, 'fly(to="Heidelberg")', ""]


def test_direct_answers(run, tmp_path):
    [direct] = run(strategies=["mixed"], answers=["direct"], overrides=LEARNS)
    assert direct.matrices == {"answer": [[1, 1, 1]]}
    assert {line["output"] for line in outputs(tmp_path / "out", direct, 0)} == {"UP", "DOWN", "LEFT"}


def test_the_tagger_goes_on_after_a_stop_and_forgets_nothing(tmp_path, tiny_model, caplog):
    rows = {name: [replace(row, answer="done") for row in tiny.examples(name)] for name in ("lamp", "fan")}
    tasks = [BenchTask(name, [tiny.tool(name)], own[::2], own[1::20]) for name, own in rows.items()]
    options = {"engine": "tagger", "encoder": tiny_model("bert"), "overrides": tiny.QUICK}

    def stop(_):
        if list(tmp_path.rglob("seconds-0.json")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_benchmark(Benchmark("home", tasks), tmp_path, progress=stop, **options)
    [found] = run_benchmark(Benchmark("home", tasks), tmp_path, **options)
    assert (found.strategy, found.matrix) == ("tagger", [[1], [1, 1]])
    steps = [json.loads(path.read_text()) for path in tmp_path.rglob("seconds-*.json")]
    assert len(steps) == 2 and found.training_seconds == pytest.approx(sum(steps), abs=0.1)
    assert "text beside the calls" not in caplog.text, "a direct answer is no part of the tagger's lesson"


def test_the_tagger_is_scored_before_any_example(tmp_path):
    timer = Tool("set_timer", "Set a timer.", tiny.tool("t", "minutes", type="integer").parameters)
    rows = [
        Example(f"Set a timer for {n} minutes", [Call("set_timer", {"minutes": n})]) for n in range(2, 12)
    ]
    # Nothing in its definition says that these ask for the second tool.
    codes = [Example(f"Banana {word}", [Call("x7")]) for word in "abcdefghij"]
    tasks = [BenchTask(t.name, [t], own[2:], own[:2]) for t, own in ((timer, rows), (Tool("x7"), codes))]
    [found] = run_benchmark(Benchmark("home", tasks), tmp_path, engine="tagger", overrides=tiny.QUICK)
    assert dict(zip(found.tasks, found.untaught["call"], strict=True)) == {"set_timer": 1, "x7": 0}
    assert found.accuracy == 1


def published_opt(source, folder, **shape):
    """A tiny OPT in the form of the real ones: pickled half-precision weights, and no tokenizer.json."""
    bpe = json.loads((source / "tokenizer.json").read_text())["model"]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *bpe["vocab"]]
    special = {"bos_token": "</s>", "eos_token": "</s>", "unk_token": "</s>", "pad_token": "<pad>"}
    added = {
        key: {"__type": "AddedToken", "content": text, "normalized": True} for key, text in special.items()
    }
    ids = {"bos_token_id": 2, "eos_token_id": 2, "pad_token_id": 1}
    # The real ones have seven more outputs than tokens.
    config = OPTConfig.from_pretrained(source, vocab_size=len(tokens) + 7, dtype="float16", **ids, **shape)
    config.save_pretrained(folder)
    torch.save(OPTForCausalLM(config).half().state_dict(), folder / "pytorch_model.bin")
    (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *map(" ".join, bpe["merges"])]) + "\n")
    (folder / "tokenizer_config.json").write_text(json.dumps(added | {"add_bos_token": True}))
    return folder


@pytest.mark.parametrize(
    "shape",
    [{}, {"word_embed_proj_dim": 32, "do_layer_norm_before": False}, None],
    ids=["125m", "350m", "gpt2"],
)
def test_the_papers_recipe_runs_on_toy(run, tiny_model, tmp_path, monkeypatch, shape):
    model = (
        tiny_model("gpt2") if shape is None else published_opt(tiny_model("opt"), tmp_path / "opt", **shape)
    )
    seen, learn = [], CellRun._learn
    monkeypatch.setattr(CellRun, "_learn", lambda *given: seen.append(given) or learn(*given))
    [found] = run(benchmark="toy", preset="paper", models=[model], overrides=BRIEF)
    if shape is not None:
        cell, task, _ = seen[0]
        assert {(sample.prompt[0], sample.target[-1]) for sample in task.samples} == {(2, 2)}
        assert {weight.dtype for weight in cell.model.trainable().values()} == {torch.float32}
        assert cell.model.packs
    assert sorted(found.tasks) == ["add", "div", "mult", "sub"]
    assert (found.steps, found.examples_trained) == (4, 6 + 3 * 12)
    assert found.cell_settings["strategy"]["memory"] == 256
    assert "torch" in found.environment["versions"]


def test_the_paper_presets_rate_depends_on_the_models_size():
    paper = settings.paper("toy", 4)
    assert [paper.recipe_for(size).learning_rate for size in (125_000_000, 10**9)] == [2e-5, 1e-5]
    assert paper.changed({"recipe.learning_rate": 3e-4}).recipe_for(10**10).learning_rate == 3e-4


def test_a_killed_sweep_ends_with_the_same_outputs(run, tmp_path, tiny_model):
    # Too little training to get anything right, so that the outputs depend on every step.
    changes = [*LEARNS, "recipe.epochs=1", "recipe.checkpoint_seconds=0", "runtime.device=cpu"]
    command = ["bench", "moves:make", "--out", tmp_path / "killed", "--model", tiny_model()]
    command += ["--strategy", "moves:Doomed", *(f"--set={change}" for change in changes)]
    done = Command(*command, KILL_AT="8").finish()
    assert done.returncode == -signal.SIGKILL, done.stderr

    def interrupt(progress):
        if (progress.stage, progress.total) == ("Scoring", 8):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("killed", strategies=["moves:Doomed"], overrides=changes, progress=interrupt)
    [resumed] = run("killed", strategies=["moves:Doomed"], overrides=changes)
    assert sys.modules["moves"].Doomed.steps == 15 - 7
    [whole] = run("whole", strategies=["moves:Doomed"], overrides=changes)
    assert (resumed.matrices, resumed.examples_trained) == (whole.matrices, whole.examples_trained)
    for stage in range(3):
        assert outputs(tmp_path / "killed", resumed, stage) == outputs(tmp_path / "whole", whole, stage)


def test_finished_cells_are_kept_and_seeds_change_the_order(run, tmp_path):
    [first] = run()
    stages = []
    runs = run(
        seeds=3, overrides=[*BRIEF, "runtime.pass_tokens=64"], progress=lambda p: stages.append(p.stage)
    )
    assert runs[0] == first
    assert sum(stage.startswith("Learning") for stage in stages) == 2 * 3
    assert len({tuple(r.tasks) for r in runs}) > 1
    assert len(read_runs(tmp_path / "out")) == 3


def test_a_later_seed_can_be_run_alone(run, tmp_path):
    alone = run("alone", first_seed=1, seeds=2)
    assert [r.seed for r in read_runs(tmp_path / "alone")] == [1, 2]
    for one, other in zip(alone, run(seeds=3)[1:], strict=True):
        assert outputs(tmp_path / "alone", one, 2) == outputs(tmp_path / "out", other, 2)
    with pytest.raises(InputError, match="seeds start at 0"):
        run(first_seed=-1)
    assert [r.seed for r in run("large", first_seed=10**30)] == [10**30]


@pytest.mark.parametrize(
    "change", ["recipe.batch_size=2", "strategy.memory=3", "test_rows=2", "constrained=true"]
)
def test_changed_settings_are_never_mixed_in(run, tmp_path, change):
    run()
    before = (tmp_path / "out" / "runs.json").read_bytes()
    with pytest.raises(InputError, match=f"other settings .*{change.partition('=')[0]} was"):
        run(seeds=2, overrides=[*BRIEF, change])
    assert (tmp_path / "out" / "runs.json").read_bytes() == before


def test_a_cell_that_saved_nothing_binds_nobody(run, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(CellRun, "run", None)
        run(overrides=["train_rows=9"])
    assert run()[0].train_rows["up"] == 6


def test_a_cell_that_another_job_holds_is_left_to_it(run, tmp_path):
    [first] = run("elsewhere")
    (tmp_path / "out" / first.cell).mkdir(parents=True)
    with FileLock(tmp_path / "out" / first.cell / ".lock"):
        assert [r.seed for r in run(seeds=2)] == [1]
    assert [r.seed for r in run(seeds=2)] == [0, 1]


def test_an_open_ended_recipe_stops_on_training_rows(run, monkeypatch):
    seen, learn = [], CellRun._learn
    monkeypatch.setattr(CellRun, "_learn", lambda self, task, t: seen.append(task) or learn(self, task, t))
    run(strategies=["mixed"], overrides=["recipe.epochs=none", "recipe.max_steps=3", "test_rows=1"])
    assert (len(seen[0].samples), len(seen[0].held_out)) == (108, 12)
    assert not set(seen[0].samples) & set(seen[0].held_out)


def test_the_manuals_plug_in_runs(run, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    (tmp_path / "manual.py").write_text(manual.split("```python")[1].split("```")[0])
    [found] = run(benchmark="manual:powers", overrides=[*BRIEF, "constrained=true", "syntax=hermes"])
    assert found.ceiling == {"double": 1, "square": 1}
    assert outputs(tmp_path / "out", found, 0)[0]["output"].startswith("<tool_call>")


@pytest.fixture
def folder(tmp_path):
    for name in ("up", "down"):
        (task := tmp_path / "toy" / name).mkdir(parents=True)
        (task / "tools.json").write_text(json.dumps([{"name": name, "parameters": {"type": "object"}}]))
        (task / "train.csv").write_text(
            "request,call\n" + "".join(f"{name} {n},{name}()\n" for n in range(4))
        )
        (task / "test.csv").write_text(f"request,call\n{name.title()} 0!,{name}()\n")
    return tmp_path / "toy"


def test_a_folder_of_tasks_scores_calls(run, folder):
    [found] = run(benchmark=folder)
    assert (found.benchmark, list(found.matrices), found.ceiling) == ("./toy", ["call"], {})
    assert found.train_rows == {"down": 3, "up": 3}  # One row of each repeats a test row.
    with pytest.raises(InputError, match="answer to learn directly"):
        run(benchmark=folder, answers=["direct"])


def test_a_module_runs_a_folders_tools(run, folder, tmp_path):
    (tmp_path / "own.py").write_text("def up(): return [1]\ndef down(): return 'low'\n")
    [found] = run(benchmark=folder, module=str(tmp_path / "own.py"))
    assert {line["expected_answer"] for line in outputs(tmp_path / "out", found, 1)} == {"[1]", "low"}


def test_snips_is_seven_tasks(shared):
    benchmark = sources.load(str(shared / "data" / "snips"), None)
    assert [len(task.test) for task in benchmark.tasks] == [100] * 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"benchmark": "toi"}, 'did you mean "toy"'),
        ({"benchmark": "moves:missing"}, "cannot be imported"),
        ({"benchmark": "toy", "data": "."}, "--data is for glue"),
        ({"preset": "papr"}, 'did you mean "paper"'),
        ({"answers": ["tool"]}, 'did you mean "tools"'),
        ({"strategies": ["replay", "replai"]}, 'did you mean "replay"'),
        ({"overrides": ["test_row=1"]}, 'did you mean "test_rows"'),
        ({"overrides": ["classifiers.sst=x"]}, 'did you mean "sst2"'),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(run, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run(**options)
    assert not (tmp_path / "out").exists()
