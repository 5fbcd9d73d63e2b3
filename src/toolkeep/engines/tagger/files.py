"""The tagger's files in a version. Importing this needs no ONNX Runtime."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from toolkeep.config import Config

Array = NDArray[Any]

GRAPH, TOKENIZER, ROUTER = "tagger/encoder.onnx", "tagger/tokenizer.json", "tagger/router.safetensors"
ROUTES = "tagger/routes.safetensors"
"""Where each example goes under the router that lacks it, in the order of the classes and their cases."""
READER_PARTS = ("trunk.onnx", "upper.onnx", "reader.onnx", "tokenizer.json", "card.json")
READER = tuple(f"tagger/reader/{part}" for part in READER_PARTS)
PACKAGED_READER = Path(__file__).parent / "reader" / "weights"


def reader_files(files: Mapping[str, Path]) -> dict[str, Path]:
    """A version's own reader, by its parts' names. One from before there were readers has the package's."""
    parts = zip(READER_PARTS, READER, strict=True)
    return {part: files[name] if name in files else PACKAGED_READER / part for part, name in parts}


def head_file(tool: str) -> str:
    return _file("heads", tool)


def cases_file(tool: str) -> str:
    return _file("cases", tool)


def _file(folder: str, tool: str) -> str:
    readable = re.sub(r"[^a-z0-9]+", "_", tool.lower()).strip("_")[:40]
    return f"tagger/{folder}/{readable}-{hashlib.sha256(tool.encode()).hexdigest()[:8]}.safetensors"


def pack(notes: Config, arrays: Mapping[str, Array]) -> bytes:
    """Arrays and their notes, which are JSON, as one safetensors file."""
    whole = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return save(whole | {"notes": np.frombuffer(notes.model_dump_json().encode(), np.uint8)})


def unpack(path: Path) -> tuple[bytes, dict[str, Array]]:
    arrays = load(path.read_bytes())
    return arrays.pop("notes").tobytes(), arrays
