"""The command in a process of its own, forked from one that has imported torch and transformers already."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess
from unittest.mock import patch

from toolkeep.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "toolkeep.cli.main",
        "toolkeep.engines.generator.learning.trainer",
        "toolkeep.engines.generator.predictor",
        "transformers.models.llama.modeling_llama",
    ]
)


def _run(arguments, env, folder):
    os.environ.update(env)
    for descriptor in (1, 2):
        os.dup2(os.open(folder / str(descriptor), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["toolkeep", *arguments]
    main()


class Command:
    """It starts at once, on the CPU. `env` comes after the imports, so it suits only what is read later."""

    def __init__(self, *arguments, **env):
        self._arguments, self._folder = list(map(str, arguments)), tempfile.TemporaryDirectory()
        self.process = _CONTEXT.Process(target=_run, args=(self._arguments, env, Path(self._folder.name)))
        # CUDA does not survive a fork.
        with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
            self.process.start()

    def finish(self):
        try:
            self.process.join(200)
            assert not self.process.is_alive(), f"{self._arguments} did not end"
        finally:
            self.process.kill()
        with self._folder as folder:
            out, err = (Path(folder, name).read_text() for name in "12")
        return CompletedProcess(self._arguments, self.process.exitcode, out, err)
