"""Reads one request a line, and prints its calls as a line of JSON. An export has this file as `run.py`."""

import argparse
import json
import os
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

# Before NumPy is imported: its idle threads would spin on the cores that the encoder needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from toolkeep.data.example import Example, Turn
from toolkeep.data.reading.chat import request_from_messages
from toolkeep.dialogue.conversation import Dialogue, continued
from toolkeep.dialogue.decision import decide
from toolkeep.engines.base import Query
from toolkeep.engines.tagger.predictor import Tagger
from toolkeep.errors import InputError
from toolkeep.tools.json_text import loads
from toolkeep.tools.tool import Catalog, Tool


def main(folder: Path) -> int:
    parser = argparse.ArgumentParser(description="Turn each line of standard input into calls.")
    parser.add_argument("--system", help="a system message: a date, or lists of names")
    parser.add_argument("--now", type=datetime.fromisoformat, help="such as 2027-03-10T09:00")
    parser.add_argument("--floor", type=float, help="give no call below this confidence, whatever the tool")
    parser.add_argument(
        "--explain", action="store_true", help="add each argument's words, and the runners-up"
    )
    lines = parser.add_mutually_exclusive_group()
    lines.add_argument("--chat", action="store_true", help="the lines are the turns of one conversation")
    lines.add_argument("--messages", action="store_true", help="each line is a JSON list of chat messages")
    options = parser.parse_args()
    if options.floor is not None and not 0 <= options.floor <= 1:
        parser.error("--floor must be between 0 and 1")
    catalog = Catalog(Tool(**tool["function"]) for tool in json.loads((folder / "tools.json").read_bytes()))
    files = {path.relative_to(folder).as_posix(): path for path in folder.glob("tagger/**/*")}
    dialogue = Dialogue(Tagger(files, catalog))
    history, status = (Turn("system", options.system),) * bool(options.system), 0
    for number, line in enumerate(sys.stdin.buffer, 1):
        text = line.decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
        try:
            example = request_from_messages(loads(text)) if options.messages else Example(text)
            query = Query(replace(example, history=(*history, *example.history), now=options.now))
            answer = decide(dialogue.predict([query])[0], query, catalog, options.floor)
            reply = answer.to_json(explain=options.explain)
            history = continued(query.example, answer) if options.chat else history
        except InputError as error:
            print(f"error: line {number}: {error}", file=sys.stderr)
            reply, status = {"calls": [], "confidence": 0.0, "error": str(error)}, error.exit_status
        print(json.dumps(reply), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(Path(__file__).parent))
