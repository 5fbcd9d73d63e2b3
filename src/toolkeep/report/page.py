"""One self-contained page, with each plot as PNG and each table as CSV and LaTeX."""

import base64
from importlib import resources
from pathlib import Path

import jinja2

from toolkeep.data.reading.faults import printable
from toolkeep.errors import InputError
from toolkeep.report.section import Section
from toolkeep.report.table import show


def write_page(target: Path, sections: list[Section], texts: dict[str, str]) -> Path:
    """`texts` are further files, by name."""
    files = {f"{plot.name}.png": plot.png for section in sections for plot in section.plots}
    texts = texts | {"index.html": render(sections)}
    for table in (table for section in sections for table in section.tables):
        texts |= {f"{table.name}.csv": table.to_csv(), f"{table.name}.tex": table.to_latex()}
    files |= {name: text.encode(errors="replace") for name, text in texts.items()}
    try:
        target.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (target / name).write_bytes(data)
    except OSError as error:
        raise InputError(f"{target}: cannot be written ({error}); name another folder with --out") from error
    return target / "index.html"


def _shown(value: object) -> object:
    """A page may be printed in a terminal too, which would obey an escape code in a request."""
    return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value


def render(sections: list[Section]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined, finalize=_shown
    )
    environment.filters |= {"show": show, "base64": lambda data: base64.b64encode(data).decode()}
    template = resources.files("toolkeep.report").joinpath("page.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(sections=sections)
