"""Two real processes on the CPU, over gloo on the loopback interface."""

import itertools
import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tiny
import torch
from launch import Command
from safetensors.torch import load_file

import toolkeep
from toolkeep.store.store import Store

WORKER = str(Path(__file__).with_name("worker.py"))
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
ENV = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": LOOPBACK}


@pytest.fixture(scope="module", autouse=True)
def _taking_turns():
    """On one core, gloo's listener wakes, displaces the thread that holds its lock, and spins waiting for it."""
    if not hasattr(os, "SCHED_BATCH"):
        yield
        return
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port()}", *arguments]
    done = subprocess.run(command, env=os.environ | ENV, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def by_hand(*arguments):
    """As on two machines: no launcher is there to stop a survivor."""
    env = ENV | {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port(),
    }
    return [Command(*arguments, **env, RANK=rank, LOCAL_RANK=rank) for rank in "01"]


def write_task(folder, name):
    rows = tiny.examples(name)
    tiny.write(folder / "train.jsonl", rows[:-1])
    tiny.write(folder / "test.jsonl", [toolkeep.Example(f"{r.request} ok", r.calls) for r in rows[::3]])
    (folder / "tools.json").write_text(json.dumps([tiny.tool(name).to_openai()]))
    return folder


@pytest.fixture(scope="module")
def results(tiny_model, tmp_path_factory):
    root = tmp_path_factory.mktemp("distributed")
    for name in ("lamp", "fan"):
        write_task(root / "data" / name, name)
    for name, method in itertools.product(("single", "ddp", "fsdp"), ("lora", "full")):
        toolkeep.init(root / name / method, model=tiny_model("llama"), tuning={"method": method})
    runpy.run_path(WORKER)["work"](root / "single", "ddp", str(tiny_model("llama")))
    torchrun(WORKER, root, tiny_model("llama"))
    return root.joinpath


def weights(store, version=2):
    return load_file(next(Store(store).folder(version).glob("*.safetensors")))


@pytest.mark.parametrize("method", ["lora", "full"])
@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_learn_gives_the_weights_and_scores_of_one_process(results, parallel, method):
    one, two = results("single") / method, results(parallel) / method
    torch.testing.assert_close(weights(two), weights(one), atol=2e-5, rtol=0)
    assert max((weights(one)[name] - before).abs().max() for name, before in weights(one, 1).items()) > 1e-3
    assert Store(two).current().latest == Store(one).current().latest
    assert Store(two).current().examples == Store(one).current().examples
    assert Store(two).current().training["presentations"] == 2 * 66


@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_bench_gives_the_matrix_of_one_process(results, parallel):
    (one,), (two,) = (
        json.loads((results(n) / "sweep" / "runs.json").read_text()) for n in ("single", parallel)
    )
    for field in ("tasks", "matrix", "examples_trained"):
        assert two[field] == one[field]
    assert one["accuracy"] > 0.3
    outputs = [next(results(n).glob("sweep/**/outputs-1.jsonl")).read_text() for n in ("single", parallel)]
    assert len(outputs[0].splitlines()) == 54
    assert outputs[1] == outputs[0]


@pytest.mark.parametrize(("parallel", "share"), [("ddp", 1), ("fsdp", 0.5)])
def test_fsdp_really_shards(results, parallel, share):
    for rank in (0, 1):
        held = json.loads((results(parallel) / f"held-{rank}.json").read_text())
        assert held
        assert held == pytest.approx([share] * len(held), abs=0.01)


@pytest.mark.parametrize(("parallel", "victim"), [("ddp", 1), ("fsdp", 0)])
def test_a_killed_process_ends_the_run_and_the_same_command_resumes_it(store, tmp_path, parallel, victim):
    data = write_task(tmp_path / "door", "door")
    settings = {"recipe.steps": 15, "recipe.checkpoint_seconds": 0, "recipe.learning_rate": 1e-3}
    straight = shutil.copytree(store, tmp_path / "straight")
    toolkeep.learn(straight, data, settings=settings | {"runtime.device": "cpu"}, force=True)
    flags = [f"--set={name}={value}" for name, value in (settings | {"runtime.parallel": parallel}).items()]
    command = ["learn", store, data, "--force", *flags]
    pair = by_hand(*command)
    try:
        deadline = time.monotonic() + 300
        while not list(store.glob("pending/*/checkpoint.safetensors")):
            assert time.monotonic() < deadline
            assert pair[0].process.is_alive(), pair[0].finish().stderr
            time.sleep(0.02)
    finally:
        pair[victim].process.kill()
        ended = [one.finish() for one in pair]
    assert ended[1 - victim].returncode != 0
    assert "the same command" in ended[1 - victim].stderr
    assert Store(store).current_number() == 2

    # One of the two goes on under torchrun, as the manual's command does.
    if parallel == "ddp":
        resumed = [torchrun("-m", "toolkeep", *command)]
    else:
        resumed = [one.finish() for one in by_hand(*command)]
    assert not any(one.returncode for one in resumed), [one.stderr for one in resumed]
    assert "Going on from step" in resumed[0].stderr
    assert sum(one.stdout.count("Version 3 is now current") for one in resumed) == 1
    torch.testing.assert_close(weights(store, 3), weights(straight, 3), atol=7e-4, rtol=0)
