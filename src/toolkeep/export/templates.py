"""`model/prompt.py` again, in the template languages of other runtimes."""

from importlib.resources import files
from typing import Any

from toolkeep.data.example import Context


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def chat_template(context: Context, *, bos: bool) -> str:
    """The Jinja template for transformers, llama-server and vLLM."""
    settings = {"reads_history": context != "request", "starts_with_bos": bos}
    head = "".join(f"{{%- set {name} = {str(on).lower()} -%}}\n" for name, on in settings.items())
    return head + _read("chat_template.jinja")
