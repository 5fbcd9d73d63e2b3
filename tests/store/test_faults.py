"""Kills, full disks, second writers and damage."""

import errno
import itertools
import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
import tiny

import toolkeep
from toolkeep import InputError, StoreError
from toolkeep.store.files import file_checksum
from toolkeep.store.store import Store
from toolkeep.store.writer import writer

WRITES = {"os.rename", "os.link", "os.mkdir", "os.remove", "os.rmdir"}
THEFT = {"examples": tiny.examples("lamp", calling="door")}


def stopped_at(number, fault, work):
    """Run `work` in a child that meets `fault` at its nth write. Returns how the child ended."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writes = itertools.count()

    def meet():
        if next(writes) == number:
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")

    def hook(event, arguments):
        if event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            meet()

    def torn_write(path, data):
        with path.open("wb", buffering=0) as stream:
            stream.write(data[: len(data) // 2])
            meet()
            stream.write(data[len(data) // 2 :])

    status = 2
    try:
        Path.write_bytes = torn_write
        sys.addaudithook(hook)
        work()
        status = 0 if next(writes) <= number else 1
    except StoreError:
        status = 1
    finally:
        os._exit(status)


def whole(path):
    store = Store(path)
    for version in store.versions():
        if version.number not in store.head().pruned:
            store.check(version)
        store.rows(version)
    return store.current_number(), tuple(store.current().catalog), len(store.rows(store.current()))


def listing(path):
    """Names and contents, without the process's number that an unfinished file's name has."""
    return frozenset(
        (
            re.sub(r"\d+\.partial$", "partial", str(own.relative_to(path))),
            own.is_file() and file_checksum(own),
        )
        for own in path.rglob("*")
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("change", ["promotion", "retire", "rollback", "prune", "pin"])
def test_a_stop_at_every_write_leaves_the_store_wholly_old_or_wholly_new(store, tmp_path, change):
    work = {
        "promotion": lambda path: tiny.teach(path, "door", force=True, **THEFT),
        "retire": lambda path: toolkeep.retire(path, "fan"),
        "rollback": lambda path: toolkeep.rollback(path, 1),
        "pin": lambda path: toolkeep.pin(path, examples=[toolkeep.Example("Good day to you")]),
        "prune": lambda path: toolkeep.prune(path, keep=0),
    }[change]
    if change == "promotion":  # The kept candidate lets each child go straight to the promotion.
        with pytest.raises(toolkeep.GateRefused):
            tiny.teach(store, "door", **THEFT)
    old, mended = whole(store), set()
    work(finished := shutil.copytree(store, tmp_path / "finished"))
    new = whole(finished)
    for fault, stopped in (("kill", -signal.SIGKILL), ("full disk", 1)):
        seen = set()
        for number in range(200):
            copy = shutil.copytree(store, tmp_path / f"{fault} {number}")
            status = stopped_at(number, fault, lambda copy=copy: work(copy))
            assert status in (0, stopped), (fault, number)
            seen.add(state := whole(copy))
            if (left := (state, listing(copy))) not in mended:  # Many stops leave the same files.
                mended.add(left)
                work(copy)
                assert whole(copy) == new, (fault, number)
                assert not list(copy.rglob("*.partial")), (fault, number)
            if status == 0:
                break
        assert seen == {old, new}, fault
        assert (20 if change == "promotion" else 4) <= number < 199, fault


def test_an_interrupted_learn_resumes_to_the_same_weights_and_stores_its_examples_once(store, tmp_path):
    settings = tiny.SETTINGS | {"recipe.checkpoint_seconds": 0}
    tiny.teach(straight := shutil.copytree(store, tmp_path / "straight"), "door", settings=settings)

    def interrupt(progress):
        if progress.done == 9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tiny.teach(store, "door", settings=settings, progress=interrupt)
    assert whole(store)[0] == 2
    steps = []
    tiny.teach(store, "door", settings=settings, progress=lambda progress: steps.append(progress.done))
    assert steps[0] == 10
    assert whole(store) == whole(straight)
    name = "adapter_model.safetensors"
    assert Store(store).current().files[name] == Store(straight).current().files[name]
    assert not (store / "pending").exists()


def test_a_second_writer_is_told_and_readers_are_not_blocked(store, monkeypatch):
    monkeypatch.setattr("toolkeep.engines.generator.learning.trainer.train", None)
    with writer(Store(store)):
        for change in (lambda: tiny.teach(store, "door"), lambda: toolkeep.rollback(store)):
            with pytest.raises(StoreError, match="another command is changing"):
                change()
        assert toolkeep.Caller(store).call("light the hall please").calls
        assert toolkeep.status(store).version == 2


@pytest.mark.parametrize(
    "pattern", ["toolkeep.json", "versions/0002/*.safetensors", "*/0002/manifest.json", "examples/*"]
)
@pytest.mark.parametrize("damage", ["changed", "cut"])
def test_a_damaged_file_is_named(store, pattern, damage):
    path = next(store.glob(pattern))
    data = path.read_bytes()
    path.write_bytes(
        data[:-9] if damage == "cut" else data.replace(b"2", b"1", 1) + b" " * (b"2" not in data)
    )
    for read in (toolkeep.status, toolkeep.evaluate):
        with pytest.raises(StoreError, match=f"{path.name} is damaged"):
            read(store)


def test_a_lost_head_is_not_answered_with_a_command_that_needs_it(tmp_path):
    (tmp_path / "toolkeep.json").touch()
    with pytest.raises(StoreError, match="from a copy") as raised:
        Store(tmp_path)
    assert "rollback" not in str(raised.value)


def test_rollback_escapes_damaged_weights(store):
    next(store.glob("versions/0002/*.safetensors")).unlink()
    assert toolkeep.rollback(store) == 1
    with pytest.raises(StoreError, match="damaged"):
        toolkeep.rollback(store, 2)


def test_a_newer_format_is_refused(store):
    (store / "toolkeep.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        toolkeep.status(store)


def test_init_overwrites_nothing(store, tmp_path, tiny_model):
    for path, message in (
        (store, "already a store"),
        (tmp_path, "not empty"),
        (store / "toolkeep.json", "a file"),
    ):
        with pytest.raises(InputError, match=message):
            toolkeep.init(path, model=tiny_model("llama"))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("made", [False, True])
def test_only_its_owner_can_open_a_new_store(tmp_path, made):
    if made:
        (tmp_path / "new").mkdir()
        (tmp_path / "new").chmod(0o755)
    toolkeep.init(tmp_path / "new")
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_another_user_s_store_is_not_called_damaged(tmp_path, monkeypatch):
    def denied(_):
        raise PermissionError

    monkeypatch.setattr(type(tmp_path), "read_bytes", denied)
    with pytest.raises(StoreError, match="run as its owner"):
        toolkeep.status(tmp_path)
