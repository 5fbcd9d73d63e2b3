"""Plot accuracy against the examples a tool, from folders that `accuracy.py` wrote.

python benchmarks/curve.py docs/curve.png NAME=OUT...
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

target, *runs = sys.argv[1:]
results = {
    name: json.loads(Path(out, "results.json").read_text()) for name, out in (r.split("=") for r in runs)
}
counts = sorted({count for own in results.values() for count in own}, key=lambda n: (len(n), n == "all", n))
figure, axes = plt.subplots(figsize=(6.4, 3.2), layout="constrained")
for name, own in results.items():
    points = [(at, 100 * own[count]["accuracy"]) for at, count in enumerate(counts) if count in own]
    axes.plot(*zip(*points, strict=True), marker="o", label=name)
axes.set(xlabel="Examples a tool", ylabel="Whole calls right, %", ylim=(0, 100))
axes.set_xticks(range(len(counts)), counts)
axes.spines[["top", "right"]].set_visible(False)
axes.grid(axis="y", alpha=0.3)
axes.legend(frameon=False, loc="lower right")
figure.savefig(target, dpi=130)
