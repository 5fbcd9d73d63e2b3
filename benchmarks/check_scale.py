"""Time `toolkeep check` on large files, and take its peak memory. Needs Linux or macOS.

    python benchmarks/check_scale.py [--rows 100000 1000000] [--tools-in-rows]

Every request differs, and one row in a hundred is a test row, so that every check has work to do.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.data.reading.chat import to_chat
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.tools.call import Call

TOOLS = Path(__file__).parents[1] / "examples" / "home" / "tools.py"


def example(n: int) -> Example:
    timer = Call("set_timer", {"minutes": n, "label": f"batch {n}"})
    light = Call("switch_light", {"room": f"room {n}", "on": n % 2 == 0})
    return [
        Example(f"Set a timer for {n} minutes for batch {n}", (timer,)),
        Example(f"Where is my parcel {n:08}?", (Call("track_parcel", {"code": f"{n:08}"}),)),
        Example(f"Switch the light in room {n}, and time {n} minutes for batch {n}", (light, timer)),
        Example(f"Switch the light in room {n}", (light,)),
        Example(f"Tell me a story about the number {n}"),
    ][n % 5]


def write_rows(folder: Path, rows: int, *, tools_in_rows: bool) -> None:
    tools = [tool.to_openai() for tool in read_inputs([TOOLS]).catalog.values()]
    (folder / "tools.json").write_text(json.dumps(tools))
    extra = {"tools": tools} if tools_in_rows else {}
    with (folder / "train.jsonl").open("w") as train, (folder / "test.jsonl").open("w") as test:
        for n in range(rows):
            print(json.dumps(to_chat(example(n)) | extra), file=train if n % 101 else test)


def measure(folder: Path, rows: int) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "toolkeep", "check", str(folder), "--json"]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        report = json.load(output) if process.returncode == 0 else {}
    if report.get("train_total", 0) + report.get("test_total", 0) != rows:
        sys.exit(f"check did not read all {rows:,} rows (exit status {process.returncode})")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return wall, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--tools-in-rows", action="store_true", help="repeat the tool list in every row")
    options = parser.parse_args()
    print(f"{'rows':>10} {'wall s':>8} {'CPU s':>8} {'peak MB':>8}")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_rows(Path(folder), rows, tools_in_rows=options.tools_in_rows)
            wall, cpu, peak = measure(Path(folder), rows)
        print(f"{rows:>10,} {wall:>8.1f} {cpu:>8.1f} {peak:>8.0f}", flush=True)


if __name__ == "__main__":
    main()
