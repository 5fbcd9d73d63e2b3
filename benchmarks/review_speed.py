"""How soon the review page shows its first request, and each next one, with a full inbox.

    python benchmarks/review_speed.py STORE DATA [--requests 50000] [--decisions 100] [--browser chromium]

The inbox has the training requests under DATA, repeated with a number added until there are enough. It is tried as
plain lines and as a log of `serve --log`. Opening counts from the command's start until a request is on the page.
A next one counts from the key press, in the page, while the model is still answering others in the background.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import commands
from playwright.sync_api import sync_playwright

from toolkeep.data.reading.inputs import read_inputs

NEXT = """key => new Promise((done) => {
  const [began, shown] = [performance.now(), document.querySelector("article")];
  const look = () => shown.isConnected ? requestAnimationFrame(look) : done(performance.now() - began);
  document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  look();
})"""


def measure(page, store, inbox, decisions):
    time.sleep(2)  # The browser is still starting, on the same cores.
    began = time.perf_counter()
    command = [sys.executable, "-m", "toolkeep", "review", store, inbox]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline())
            page.wait_for_function("() => document.querySelector('article')")
            opened, waits = time.perf_counter() - began, []
            for _ in range(decisions):
                waits.append(page.evaluate(NEXT, "a" if page.locator("[data-key=a]").is_enabled() else "s"))
                time.sleep(0.1)
            waiting = page.locator("#waiting").inner_text()
        finally:
            process.terminate()
    slowest = {"median_ms": round(statistics.median(waits)), "slowest_ms": round(max(waits))}
    return {"open_seconds": round(opened, 2), **slowest, "still_waiting": waiting}


def main():
    parser = commands.parser(__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--requests", type=int, default=50_000)
    parser.add_argument("--decisions", type=int, default=100)
    parser.add_argument("--browser", default="chromium")
    options = parser.parse_args()
    rows = read_inputs([options.data]).train
    requests = [f"{row.request} {n}" for n, row in zip(range(options.requests), cycle(rows))]
    logged = ({"messages": [{"role": "user", "content": own}], "now": "2027-03-10T09:00"} for own in requests)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(options.browser))
        for name, lines in {"lines.txt": requests, "log.jsonl": map(json.dumps, logged)}.items():
            (inbox := Path(folder, name)).write_text("\n".join(lines), encoding="utf-8")
            store = shutil.copytree(options.store, Path(folder, inbox.stem))
            with browser.new_page() as page:
                print(name, json.dumps(measure(page, store, inbox, options.decisions)), flush=True)


if __name__ == "__main__":
    main()
