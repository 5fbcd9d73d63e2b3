"""The one data model behind every file format."""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from toolkeep.tools.call import Call, calls_key
from toolkeep.tools.json_text import dumps

Role = Literal["system", "user", "assistant", "tool"]

Context = Literal["request", "history", "results"]
"""What a model has learned to read: the request alone, earlier turns too, or tools' results as well."""

NO_CALL = "(no call)"
"""The group of the examples that need no tool. No tool can have this name."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a conversation. Only an assistant's turn has calls."""

    role: Role
    content: str = ""
    calls: tuple[Call, ...] = ()
    error: bool = False
    """For a tool's result: whether the tool failed."""
    answers: Call | None = field(default=None, compare=False)
    """For a tool's result: the call that it answers. Reading a conversation fills it in."""


class _Keyed:
    """Room for keys once they are worked out, as an update asks for each many times. They are not fields."""

    __slots__ = ("_key", "_request_key")
    _key: str
    _request_key: str


@dataclass(frozen=True, slots=True)
class Example(_Keyed):
    """A request and the right calls for it: none, one or several."""

    request: str
    calls: tuple[Call, ...] = ()
    history: tuple[Turn, ...] = ()
    """The turns before the request."""
    steps: tuple[Turn, ...] = ()
    """Calls already made for this request, and their results."""
    answer: str | None = None
    """The reply in words, or the tool's result. Only the benchmarks train on it."""
    generated: bool = False
    origin: str = field(default="", compare=False)
    """Where it was read, as `file:line`."""
    spans: tuple[tuple[str, int, int], ...] = field(default=(), compare=False)
    """Where its file marks an argument of its one call: the name, and the start and end in the request."""
    now: datetime | None = field(default=None, compare=False)
    """When it was asked. None is the date in its system message, or else the clock."""

    def __post_init__(self) -> None:
        for name in ("calls", "history", "steps"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def turns(self) -> tuple[Turn, ...]:
        return (*self.history, Turn("user", self.request), *self.steps)

    @property
    def tools(self) -> tuple[str, ...]:
        """The tools that it calls, each once, or `NO_CALL`."""
        if len(self.calls) == 1:
            return (self.calls[0].name,)
        return tuple(dict.fromkeys(call.name for call in self.calls)) or (NO_CALL,)

    @property
    def request_key(self) -> str:
        """Equal for examples that put the same text to the model."""
        if not hasattr(self, "_request_key"):
            turns = (turn for turn in self.turns if turn.role != "system")
            said = [[t.role, t.content.strip(), calls_key(t.calls), *["error"] * t.error] for t in turns]
            object.__setattr__(self, "_request_key", _digest(said))
        return self._request_key

    @property
    def near_key(self) -> str:
        """Equal for examples whose words differ at most in case, spacing and punctuation."""
        texts = (turn.content for turn in self.turns if turn.role != "system")
        return _digest([words(text) or text for text in texts])

    @property
    def key(self) -> str:
        """Equal for the same request with the same calls."""
        if not hasattr(self, "_key"):
            object.__setattr__(self, "_key", _digest([self.request_key, calls_key(self.calls)]))
        return self._key


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _digest(value: object) -> str:
    return hashlib.blake2b(dumps(value).encode(errors="surrogatepass"), digest_size=8).hexdigest()
