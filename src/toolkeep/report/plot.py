"""What all plots share."""

import io
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "legend.frameon": False,
    # Names are data: a dollar sign in one starts no formula.
    "text.parse_math": False,
    "text.usetex": False,
}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7f7f7f")
MARKERS = "osD^vP"


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    note: str
    png: bytes


def png(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=130)
    return data.getvalue()


def label(name: str) -> str:
    """A name short enough to leave room for the plot."""
    return name if len(name) <= 48 else f"{name[:23]}…{name[-24:]}"
