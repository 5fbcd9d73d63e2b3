"""A table, and its CSV and LaTeX forms. Names in it are data, so each form escapes them."""

import csv
import io
from dataclasses import dataclass

from toolkeep.data.reading.faults import printable
from toolkeep.scoring.matrix import Mean

Cell = str | int | Mean | None

_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # After a line break, these would be read as its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]

    def numeric(self, column: int) -> bool:
        return not any(isinstance(row[column], str) for row in self.rows)

    def to_csv(self) -> str:
        """Percentages as plain numbers, with a column of their own for standard errors."""
        spread = [
            any(isinstance(cell := row[i], Mean) and cell.error is not None for row in self.rows)
            for i in range(len(self.header))
        ]
        text = io.StringIO()
        writer = csv.writer(text)
        names = ([name, f"{name} (standard error)"] for name in map(_inert, self.header))
        writer.writerow(x for pair, both in zip(names, spread, strict=True) for x in pair[: 1 + both])
        for row in self.rows:
            writer.writerow(x for cell, both in zip(row, spread, strict=True) for x in _csv(cell)[: 1 + both])
        return text.getvalue()

    def to_latex(self) -> str:
        def line(cells: list[str]) -> str:
            return " & ".join(map(_latex, cells)) + r" \\"

        columns = "".join("r" if self.numeric(i) else "l" for i in range(len(self.header)))
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            r"\resizebox{\linewidth}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            line(self.header),
            r"\midrule",
            *(line([show(cell, missing="--") for cell in row]) for row in self.rows),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{_latex(f'{self.title}. {self.note}')}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def show(cell: Cell, missing: str = "–") -> str:
    if isinstance(cell, Mean):
        return f"{100 * cell.value:z.1f}" + ("" if cell.error is None else f" ± {100 * cell.error:.1f}")
    return missing if cell is None else f"{cell:,}" if isinstance(cell, int) else cell


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX).replace("±", r"$\pm$")


def _csv(cell: Cell) -> list[object]:
    if isinstance(cell, Mean):
        return [round(100 * cell.value, 4), None if cell.error is None else round(100 * cell.error, 4)]
    return [_inert(cell) if isinstance(cell, str) else cell, None]


def _inert(text: str) -> str:
    """A spreadsheet would run text that begins like a formula, and a terminal would obey an escape code."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + printable(text)
