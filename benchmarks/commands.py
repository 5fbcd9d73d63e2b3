"""What the benchmarks share: whole commands with their times, and scores on test files."""

import argparse
import json
import subprocess
import sys
import time

import toolkeep


def parser(description):
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def timed(*arguments, allowed=(0,)):
    """Run toolkeep in a process of its own, so that its start-up counts. What it prints goes to standard error."""
    began = time.perf_counter()
    status = subprocess.run(
        [sys.executable, "-m", "toolkeep", *map(str, arguments)], stdout=sys.stderr
    ).returncode
    if status not in allowed:
        sys.exit(status)
    return {"exit": status, "seconds": round(time.perf_counter() - began, 1)}


def teach(store, *paths):
    """One `learn`, which never sees a test file. If the gate refuses, it is forced, and both times count."""
    files = [own for path in paths for own in (sorted(path.iterdir()) if path.is_dir() else [path])]
    command = ["learn", store, *(file for file in files if file.stem != "test")]
    first = timed(*command, allowed=(0, toolkeep.GateRefused.exit_status))
    forced = timed(*command, "--force")["seconds"] if first["exit"] else 0
    return {"seconds": round(first["seconds"] + forced, 1), "refused": bool(first["exit"])}


def score(caller, *paths):
    from toolkeep.data.reading.inputs import (
        read_inputs,  # Timing an earlier release needs no reader of files.
    )

    inputs = read_inputs(paths, caller.version.known)
    return caller.score(inputs.test or inputs.train)


def figures(*evaluations):
    joined = toolkeep.Evaluation(sum((evaluation.outcomes for evaluation in evaluations), ()))
    sure = [outcome.right for outcome in joined.outcomes if outcome.confidence >= 0.9]
    return {
        "accuracy": round(joined.accuracy, 4),
        "rows": len(joined.outcomes),
        "with_a_call": sum(bool(outcome.calls) for outcome in joined.outcomes),
        "calibration_error": round(joined.calibration_error, 3),
        "sure": len(sure),
        "sure_and_right": sum(sure),
    }


class Results(dict):
    """Kept in OUT/results.json, so that the same command goes on."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / "results.json"
        super().__init__(json.loads(self.file.read_text()) if self.file.exists() else {})

    def keep(self, name, work):
        if name not in self:
            self[name] = work()
            self.file.write_text(json.dumps(self, indent=1))
        print(name, json.dumps(self[name]), flush=True)
        return self[name]
