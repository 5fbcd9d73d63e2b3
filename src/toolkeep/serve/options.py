"""What can be set about a server."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from toolkeep.dialogue import NO_CALL_REPLY
from toolkeep.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    """Limits, keys and the fallback model. `docs/serving.md` describes each."""

    api_key: str | None = field(default=None, repr=False)
    floor: float | None = None
    """The least confidence of a call that is returned: by default, each tool's own floor."""
    max_body_bytes: int = 1 << 20
    max_queue: int = 128
    max_batch: int = 16
    fallback_url: str | None = None
    fallback_model: str | None = None
    fallback_key: str | None = field(default=None, repr=False)
    fallback_log: Path | None = None
    fallback_timeout: float = 120.0
    log: Path | None = None
    """Where every request is appended, for `toolkeep review`."""
    no_call_reply: str = NO_CALL_REPLY
    device: Literal["auto", "cpu"] = "auto"

    def __post_init__(self) -> None:
        for name in ("max_body_bytes", "max_queue", "max_batch", "fallback_timeout"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} is {getattr(self, name)}; give a number above 0")
        if self.floor is not None and not 0 <= self.floor <= 1:
            raise InputError(f"the floor is {self.floor}; give a confidence from 0 to 1")
        if self.device not in ("auto", "cpu"):
            raise InputError(f'there is no device {self.device!a}; give "auto" or "cpu"')
        try:
            str.encode(self.no_call_reply)
        except (TypeError, UnicodeEncodeError) as error:
            raise InputError(
                f"the no-call reply {self.no_call_reply!a} is not valid text; retype it"
            ) from error
        if self.api_key is not None and not self.api_key.strip():
            raise InputError("the API key is empty; give a key, or leave the option out")
        if self.fallback_url is None:
            if self.fallback_model or self.fallback_log:
                raise InputError("a fallback model or log needs the fallback's URL; add --fallback URL")
        elif not _is_http(self.fallback_url):
            raise InputError("the fallback is no HTTP URL; write it like http://127.0.0.1:8080/v1")
        logs = [Path(path) for path in (self.fallback_log, self.log) if path]
        for path in logs:
            if path.suffix != ".jsonl":
                raise InputError(f"{path}: the log is JSON Lines; end its name with .jsonl")
        if len({path.resolve() for path in logs}) < len(logs):
            raise InputError(f"{self.log}: learn cannot read a log that also has requests; name two files")


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
