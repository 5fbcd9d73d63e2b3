import functools
import gc
import os
import shutil
import threading
import weakref
from pathlib import Path

import pytest
from cachetools import LRUCache, cached

if "PYTEST_XDIST_WORKER" in os.environ:
    # Workers that each spin on all cores would be slower than one.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # ONNX Runtime and the tagger count the cores themselves, so each worker keeps to its share of them.
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        worker, workers = (
            int(os.environ["PYTEST_XDIST_WORKER"][2:]),
            int(os.environ["PYTEST_XDIST_WORKER_COUNT"]),
        )
        os.sched_setaffinity(0, cores[worker % len(cores) :: workers])

# The imports make a million lasting objects, which the collector would otherwise go through again and again.
gc.set_threshold(50_000)

LONGEST_FIRST = (
    "test_real_model.py",
    "test_two_processes.py",
    "test_tutorial.py",
    "test_faults.py",
    "test_erasing.py",
    "test_auto.py",
    "test_page.py",
    "test_sweep.py",
    "test_guarantees.py",
    "test_learn.py",
    "test_lifecycle.py",
    "test_superseding.py",
    "test_commands.py",
)


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers end together."""
    places = {name: place for place, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


def pytest_collection_finish():
    """Every lesson of a generator ends with a full collection, which can leave out what the imports made."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _readings():
    """Most tests teach the same few hundred requests, and the reader is frozen, so it reads each once."""
    from toolkeep.engines.tagger.reader.model import Reader

    fresh = Reader.read

    @cached(
        LRUCache(32 * 2**20, getsizeof=lambda reading: sum(array.nbytes for array in reading)),
        key=lambda reader, *given: (weakref.ref(reader), *given),  # A key must not keep a reader loaded.
        lock=threading.Lock(),
    )
    def read(*arguments):
        reading = fresh(*arguments)
        for array in reading:
            array.flags.writeable = False  # Or one test could change what the next is given.
        return reading

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reader, "read", read)
        yield fresh


@pytest.fixture
def fresh_readings(_readings, monkeypatch):
    """For a test that must not be given remembered ones."""
    monkeypatch.setattr("toolkeep.engines.tagger.reader.model.Reader.read", _readings)


@pytest.fixture(scope="session", autouse=True)
def _graphs_hashed_once():
    """Every store holds the reader's 46 MB. Comparing all their bytes is far quicker than hashing them again."""
    from toolkeep.store import files

    hashed, known = files.file_checksum, {}

    def file_checksum(path):
        if path.suffix != ".onnx":
            return hashed(path)
        data = path.read_bytes()
        if (found := known.get(len(data))) is None or found[0] != data:
            found = known[len(data)] = data, hashed(path)
        return found[1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "file_checksum", file_checksum)
        yield


@pytest.fixture(scope="session")
def shared():
    """The real data, which is kept beside the checkout and never in it."""
    path = Path(__file__).parents[2] / "shared"
    if not (path / "data").is_dir():
        pytest.skip(f"the real data is not at {path}")
    return path


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny random model of the named architecture."""
    import tiny

    return functools.cache(lambda name="llama": tiny.build(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def _trained(tiny_model, tmp_path_factory):
    import tiny

    import toolkeep

    path = tmp_path_factory.mktemp("trained") / "store"
    toolkeep.init(path, model=tiny_model("llama"))
    tiny.teach(path, "lamp")
    tiny.teach(path, "fan")
    return path


@pytest.fixture(scope="session")
def _tagged(tiny_model, tmp_path_factory):
    import tiny

    import toolkeep

    path = tmp_path_factory.mktemp("tagged") / "store"
    toolkeep.init(path, encoder=tiny_model("bert"), model=tiny_model("llama"))
    tiny.tag(path, "lamp")
    tiny.tag(path, "fan")
    return path


@pytest.fixture
def tagged(_tagged, tmp_path):
    """Like `store`, but with the engine auto and a tiny encoder."""
    return Path(shutil.copytree(_tagged, tmp_path / "tagged"))


@pytest.fixture
def store(_trained, tmp_path):
    """A copy of a tiny store that learned `lamp` (version 1) and then `fan` (version 2)."""
    return Path(shutil.copytree(_trained, tmp_path / "store"))
