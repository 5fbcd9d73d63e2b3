"""The one data model behind every file format."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from toolkeep.tools.call import Call, calls_key
from toolkeep.tools.json_text import dumps
from toolkeep.values.words import Words

Role = Literal["system", "user", "assistant", "tool"]

Context = Literal["request", "history", "results"]
"""What a model has learned to read: the request alone, earlier turns too, or tools' results as well."""

NO_CALL = "(no call)"
"""The group of the examples that need no tool. No tool can have this name."""

_IDLE = re.compile(
    r"""
      (?<![\d.,;:!?…]) [.,;:!?…]++ (?!["'”’»]*+\S)                # after a word
    | (?<=\d) [.,;:!?…]++ (?!["'”’»]*+\S | \s++\d)                # after a number, but not in 1, 5
    | (?<!\d) [。、，！？] | [。、，！？] (?!\d) | [¿¡“„«»]
    | (?<!\d) ["'‘’”]                                             # but not in 5' 6"
    | (?<=[^\W\d]) - (?=[^\W\d])
    """,
    re.VERBOSE,
)
"""The punctuation of sentences and words, which cannot change what is asked."""
_TOKEN = re.compile(r"(?:(?<!\w)[-+−](?=\d))?\w+|\S")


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


@dataclass(frozen=True)
class Example:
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
    keyed_by_system: bool = field(default=True, compare=False, repr=False)
    """False for one that an earlier release stored: its scores are filed under a `key` without the `system`."""

    def __post_init__(self) -> None:
        for name in ("calls", "history", "steps"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def turns(self) -> tuple[Turn, ...]:
        return (*self.history, Turn("user", self.request), *self.steps)

    @property
    def follows(self) -> bool:
        """Whether anything was said before the request, a system message aside."""
        return any(turn.role != "system" for turn in self.history)

    @property
    def tools(self) -> tuple[str, ...]:
        """The tools that it calls, each once, or `NO_CALL`."""
        if len(self.calls) == 1:
            return (self.calls[0].name,)
        return tuple(dict.fromkeys(call.name for call in self.calls)) or (NO_CALL,)

    @property
    def system(self) -> str:
        """Its system messages. The same words may ask for something else under another date or list of names."""
        return "\n".join(turn.content.strip() for turn in self.history if turn.role == "system").strip()

    @cached_property
    def request_key(self) -> str:
        """Equal for examples with the same conversation, whatever their `system`."""
        turns = (turn for turn in self.turns if turn.role != "system")
        return _digest([[t.role, t.content.strip(), calls_key(t.calls), *["error"] * t.error] for t in turns])

    @property
    def near_key(self) -> str:
        """Like `request_key`, but blind to case, spacing and punctuation that is no part of a value."""
        texts = (turn.content for turn in self.turns if turn.role != "system")
        return _digest([_tokens(text) or text for text in texts])

    @property
    def meaning_key(self) -> str:
        """Equal for examples that cannot ask for different things, so that one may take the other's place."""
        return _digest([self.near_key, self.system]) if self.system else self.near_key

    @cached_property
    def key(self) -> str:
        """Equal for the same request, under the same system message, with the same calls."""
        system = [self.system] if self.keyed_by_system and self.system else []
        return _digest([self.request_key, calls_key(self.calls), *system])


def words(text: str) -> list[str]:
    """In lower case, and without punctuation."""
    return [word for word in Words(text).folded if word[0].isalnum()]


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_IDLE.sub(" ", unicodedata.normalize("NFC", text).casefold()))


def _digest(value: object) -> str:
    return hashlib.blake2b(dumps(value).encode(errors="surrogatepass"), digest_size=8).hexdigest()
