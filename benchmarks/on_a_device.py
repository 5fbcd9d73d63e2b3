"""An ONNX export in an environment with only its requirements: its size, and whether it gives the store's calls.

    python benchmarks/on_a_device.py STORE DATA OUT

DATA has folders with test files. The last tool's share is what differs from an export of the version before.
"""

import json
import subprocess
import sys
import venv
from pathlib import Path

import commands

import toolkeep
from toolkeep.data.reading.inputs import read_inputs


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def main():
    parser = commands.parser(__doc__)
    for name in ("store", "data", "out"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    caller, now, before = toolkeep.Caller(options.store), options.out / "now", options.out / "before"
    toolkeep.export_model(options.store, now, format="onnx")
    toolkeep.export_model(options.store, before, format="onnx", version=caller.version.parent)
    files, earlier = contents(now), contents(before)

    venv.create(options.out / "venv", with_pip=True)
    python = options.out / "venv" / "bin" / "python"
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "-r", now / "requirements.txt"], check=True, stdout=sys.stderr
    )
    rows = [row for row in read_inputs(sorted(options.data.glob("*/"))).test if "\n" not in row.request]
    lines = "".join(f"{row.request}\n" for row in rows).encode()
    printed = subprocess.run(
        [python, "-E", now / "run.py"], input=lines, capture_output=True, check=True
    ).stdout
    theirs = [json.loads(line)["calls"] for line in printed.splitlines()]
    ours = [[call.to_json() for call in outcome.calls] for outcome in caller.score(rows).outcomes]
    result = {
        "rows": len(rows),
        "same": sum(a == b for a, b in zip(ours, theirs, strict=True)),
        "mb": round(sum(map(len, files.values())) / 1e6, 1),
        "last_tool_mb": round(
            sum(len(data) for name, data in files.items() if earlier.get(name) != data) / 1e6, 1
        ),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
