"""The model card."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from toolkeep.export.verification import Scores

if TYPE_CHECKING:
    from toolkeep.store.version import Version


def _text(value: object) -> str:
    """Names are data, so nothing in them may be read as Markdown or HTML. `_` inside a word is safe."""
    return re.sub(r"[\\`*\[\]<>|&#!~$]|\b_|_\b", r"\\\g<0>", " ".join(str(value).split()))


def _render(template: str, model: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("toolkeep.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = _text
    # A card gets published, and a local path says who and where its author is.
    local = Path(model).is_absolute()
    base = Path(model).name if local else model
    return environment.get_template(template).render(base=base, base_on_hub=not local, **values)


def model_card(
    name: str, version: "Version", weights: str | None, scores: Scores | None, held_out: int
) -> str:
    """`weights` is the name of the GGUF file, if there is one."""
    facts = {"weights": weights, "scores": scores, "held_out": held_out}
    return _render("card.md.jinja", version.base.model, name=name, version=version, **facts)


def tagger_card(name: str, version: "Version") -> str:
    return _render(
        "onnx_card.md.jinja", version.encoder.model if version.encoder else "", name=name, version=version
    )
