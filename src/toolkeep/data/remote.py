"""The client for another model's OpenAI-compatible server: the teacher's, and the fallback's."""

import os
from typing import Any
from urllib.parse import urlsplit

from toolkeep.errors import require


def is_openai(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def connect(url: str, key: str | None, *, asynchronous: bool = False, **options: Any) -> Any:
    """An `openai` client. Left alone, it would send the `OPENAI_*` variables to whatever the URL is."""
    openai, trusted = require("openai", "teacher"), is_openai(url)
    # A local server wants no key, but the client insists on one.
    api_key = key or (trusted and os.environ.get("OPENAI_API_KEY")) or "none"
    base = openai.AsyncOpenAI if asynchronous else openai.OpenAI

    class Client(base):  # type: ignore[misc, valid-type]
        @property
        def default_headers(self) -> dict[str, Any]:
            plain = {"Accept": "application/json", "Content-Type": "application/json"}
            headers = super().default_headers if trusted else plain | {"User-Agent": self.user_agent}
            others = {name: value for name, value in headers.items() if name.lower() != "authorization"}
            return others | {"Authorization": f"Bearer {api_key}"}

    return Client(base_url=url, api_key=api_key, **options)
