"""The install without extras, as a user meets it: `make test-plain` runs this in an environment of its own.

It uses unittest, since that environment holds nothing but toolkeep and its dependencies.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REQUEST = "Time 12 minutes for the soup"
CALLS = [{"name": "set_timer", "arguments": {"minutes": 12, "label": "soup"}}]


class PlainInstall(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def python(self, *command, status=0, given=""):
        done = subprocess.run(
            [sys.executable, *map(str, command)],
            cwd=self.folder,
            env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            input=given,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def toolkeep(self, *command, status=0):
        return self.python("-m", "toolkeep", *command, status=status)

    def contents(self):
        paths = (path for path in self.folder.rglob("*") if path.name != ".lock")
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def refused(self, extra, *command):
        before = self.contents()
        (line,) = (o for o in self.toolkeep(*command, status=2).stderr.splitlines() if "warning:" not in o)
        self.assertIn(f'pip install ".[{extra}]"', line)
        self.assertTrue(self.contents() == before, "the refused command changed a file")
        return line

    def test_it_has_no_heavy_package_and_every_public_name(self):
        heavy = ("torch", "transformers", "peft", "accelerate", "matplotlib", "scipy", "onnx")
        self.assertEqual([name for name in heavy if importlib.util.find_spec(name)], [])
        self.python("-c", "from toolkeep import *")

    def test_a_store_s_life(self):
        timer = ROOT / "examples/timer"
        (self.folder / "pin.csv").write_text("request,call\nSet a timer for 7 minutes,set_timer(minutes=7)\n")
        self.toolkeep("init", "store")
        self.toolkeep("check", timer)
        self.toolkeep("learn", "store", timer)
        self.assertEqual(json.loads(self.toolkeep("call", "store", REQUEST, "--json").stdout)["calls"], CALLS)
        self.toolkeep("eval", "store", "--min-accuracy", 0.7)
        self.toolkeep("export", "store", "device")
        self.assertEqual(json.loads(self.python("device/run.py", given=REQUEST).stdout)["calls"], CALLS)
        self.toolkeep("pin", "store", "pin.csv")
        self.toolkeep("erase", "store", "--matching", "rice", "--yes")
        self.toolkeep("retire", "store", "set_timer", "--force")
        self.toolkeep("rollback", "store")
        status = json.loads(self.toolkeep("status", "store", "--json").stdout)
        self.assertEqual((status["version"], status["tools"]), (3, ["set_timer"]))

    def test_the_demo_has_no_warning(self):
        done = self.toolkeep("demo")
        self.assertIn("add(a=23, b=35) = 58", done.stdout)
        self.assertNotIn("warning", done.stderr)

    def test_a_store_that_holds_its_encoder_s_graph_learns(self):
        shutil.copytree(ROOT / "tests/store/format-2/store", self.folder / "store")
        (self.folder / "more.csv").write_text("request,call\nbrighten the den,lamp(room='den')\n")
        self.assertIn("Version 6", self.toolkeep("learn", "store", "more.csv", "--force").stdout)

    def test_what_needs_an_extra_names_it_and_changes_nothing(self):
        shutil.copytree(ROOT / "tests/store/format-1/store", self.folder / "generator")
        (self.folder / "more.csv").write_text("request,call\nbrighten the den,lamp(place='den')\n")
        where = {"type": "object", "properties": {"where": {"type": "object"}}}
        (self.folder / "door.json").write_text(json.dumps([{"name": "door", "parameters": where}]))
        rows = [f"lock the {room},\"door(where={{'room': '{room}'}})\"" for room in ("hall", "den", "shed")]
        (self.folder / "door.csv").write_text("\n".join(["request,call", *rows]))
        self.toolkeep("init", "store")
        self.assertIn("door.csv:2", self.refused("generator", "learn", "store", "door.json", "door.csv"))
        self.refused("generator", "init", "other", "--engine", "generator")
        self.refused("generator", "init", "other", "--encoder", ROOT / "tests/store/format-2/encoder")
        self.refused("generator", "call", "generator", "light the hall")
        self.refused("generator", "learn", "generator", "more.csv")
        self.refused("generator", "export", "generator", "out")
        self.refused("paper", "bench", "toy", "--out", "out")
        self.refused("paper", "fit-classifier", "cola", "--out", "out")
        self.refused("paper", "report", "store")


if __name__ == "__main__":
    unittest.main(verbosity=2)
