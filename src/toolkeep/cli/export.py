"""`toolkeep export`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import toolkeep
from toolkeep.cli import options
from toolkeep.cli.output import out, suggest
from toolkeep.cli.progress import showing


def export(
    store: options.StoreDir,
    folder: Annotated[Path, Argument(metavar="OUT", help="A new or empty folder, or an earlier export.")],
    format: Annotated[
        Literal["hf", "gguf", "onnx"] | None,
        Option(help="onnx for the tagger; hf or gguf for the generator. Default: onnx or hf."),
    ] = None,
    precision: Annotated[Literal["q8_0", "f16"] | None, Option(help="For GGUF. Default: q8_0.")] = None,
    version: options.VersionNumber = None,
    verify: Annotated[
        bool, Option("--verify", help="Score the files in transformers or llama-server, against toolkeep.")
    ] = False,
) -> None:
    """Write the model as files that ONNX Runtime, transformers, llama-server or Ollama run without toolkeep."""

    with showing() as progress:
        done = toolkeep.export_model(
            store,
            folder,
            format=format,
            precision=precision,
            version=version,
            verify=verify,
            progress=progress,
        )
    out.print(f"Exported version {done.version} to {done.weights}")
    if scores := done.scores:
        out.print(f"In {scores.runtime}: {scores.right} of {scores.cases} held-out cases right")
        if scores.same_as_toolkeep is not None:
            same = f"the same calls for {scores.same_as_toolkeep}"
            out.print(f"In toolkeep: {scores.right_in_toolkeep} right; {same}")
    if done.format == "gguf":
        suggest(shlex.join(["llama-server", "-m", str(done.weights), "--jinja", "--temp", "0"]))
    elif done.format == "onnx":
        suggest(f"pip install -r {done.folder / 'requirements.txt'}, then python {done.folder / 'run.py'}")
    else:
        suggest(f"load it as {done.folder / 'README.md'} shows")
