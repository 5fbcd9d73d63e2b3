"""Two real processes on the CPU, over gloo on the loopback interface."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tiny
import torch
from safetensors.torch import load_file

import toolkeep
from toolkeep.store.store import Store

WORKER = str(Path(__file__).with_name("worker.py"))
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
ENV = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": LOOPBACK}


def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def torchrun():
    return [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port()}",
    ]


def run(*command):
    done = subprocess.run(list(map(str, command)), env=ENV, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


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

    def of(name):
        folder = root / name
        if not folder.exists():
            for method in ("lora", "full"):
                toolkeep.init(folder / method, model=tiny_model("llama"), tuning={"method": method})
            launcher = [sys.executable] if name == "single" else torchrun()
            run(*launcher, WORKER, folder, "fsdp" if name == "fsdp" else "ddp", tiny_model("llama"))
        return folder

    return of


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
    """The two are started by hand, as on two machines: no launcher is there to stop the survivor."""
    data = write_task(tmp_path / "door", "door")
    settings = {"recipe.steps": 40, "recipe.checkpoint_seconds": 0, "recipe.learning_rate": 1e-3}
    straight = shutil.copytree(store, tmp_path / "straight")
    toolkeep.learn(straight, data, settings=settings | {"runtime.device": "cpu"}, force=True)
    flags = [f"--set={name}={value}" for name, value in (settings | {"runtime.parallel": parallel}).items()]
    command = ["-m", "toolkeep", "learn", str(store), str(data), "--force", *flags]
    env = ENV | {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port(),
    }
    pair = [
        subprocess.Popen(
            [sys.executable, *command],
            env=env | {"RANK": r, "LOCAL_RANK": r},
            stderr=subprocess.PIPE,
            text=True,
        )
        for r in "01"
    ]
    try:
        deadline = time.monotonic() + 300
        while not list(store.glob("pending/*/checkpoint.safetensors")):
            assert time.monotonic() < deadline
            assert pair[0].poll() is None, pair[0].stderr.read()
            time.sleep(0.01)
        pair[victim].send_signal(signal.SIGKILL)
        said = pair[1 - victim].communicate(timeout=120)[1]
    finally:
        for process in pair:
            process.kill()
            process.communicate()
    assert pair[1 - victim].returncode != 0
    assert "the same command" in said
    assert Store(store).current_number() == 2

    resumed = run(*torchrun(), *command)
    assert "Going on from step" in resumed.stderr
    assert resumed.stdout.count("Version 3 is now current") == 1
    torch.testing.assert_close(weights(store, 3), weights(straight, 3), atol=2e-3, rtol=0)
