"""Cheap guesses at a reply, from word counts of the training examples.

The decoder verifies every guess, so a bad one costs a few tokens of a pass and never changes an answer.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from toolkeep.data.example import NO_CALL, Example, words
from toolkeep.data.swap import copied
from toolkeep.engines.generator.model.decoding import Draft
from toolkeep.engines.generator.model.encoder import Encoder
from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import loads
from toolkeep.values.words import Words

_EXAMPLES = 400
"""Of each tool."""
_OUTSIDE = ""
_AHEAD = 60
"""Characters to draft once the first guess has proved wrong."""


def _features(word: str) -> tuple[str, str]:
    first = word[0]
    shape = "0" if first.isdigit() else "A" if first.isupper() else "a" if first.isalpha() else "."
    return word.casefold(), shape


class _Tagger:
    """A hidden Markov model of which argument, if any, each word of a request belongs to."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self.words: dict[str, Counter[str]] = defaultdict(Counter)
        self.shapes: dict[str, Counter[str]] = defaultdict(Counter)
        self.after_tag: dict[str, Counter[str]] = defaultdict(Counter)
        self.after_word: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.usual: dict[str, Any] = {}
        """A value of each argument, which tells its type."""
        for example in examples:
            spans = [(name, start, end) for number, name, start, end in copied(example) if number == 0]
            self.usual |= example.calls[0].arguments
            last = (_OUTSIDE, "")
            for first, after in Words(example.request).offsets:
                tag = next((name for name, start, end in spans if start <= first < end), _OUTSIDE)
                word, shape = _features(example.request[first:after])
                self.words[tag][word] += 1
                self.shapes[tag][shape] += 1
                self.after_tag[last[0]][tag] += 1
                self.after_word[last][tag] += 1
                last = (tag, word)
        self.totals = {tag: counts.total() for tag, counts in self.words.items()}

    def _emits(self, tag: str, word: str, shape: str) -> float:
        novel = len(self.words[tag]) * (self.shapes[tag][shape] + 0.1) / self.totals[tag] / 1000
        return (self.words[tag][word] + novel) / (self.totals[tag] + len(self.words[tag]))

    def _follows(self, last: tuple[str, str], tag: str) -> float:
        by_tag, by_word = self.after_tag[last[0]], self.after_word.get(last) or Counter()
        usual = (by_tag[tag] + 0.01) / (self.totals[last[0]] + 1 if last[0] in self.totals else 1)
        return (by_word[tag] + usual) / (sum(by_word.values()) + 1)

    def arguments(self, request: str) -> dict[str, Any]:
        pieces = Words(request).offsets[:64]
        beam: dict[str, tuple[float, list[str]]] = {_OUTSIDE: (1.0, [])}
        previous = ""
        for piece in pieces:
            word, shape = _features(request[slice(*piece)])
            paths = {}
            for tag in self.totals:
                score, path = max(
                    (p * self._follows((t, previous), tag), way) for t, (p, way) in beam.items()
                )
                paths[tag] = (score * self._emits(tag, word, shape) * 100, [*path, tag])
            beam, previous = dict(sorted(paths.items(), key=lambda item: -item[1][0])[:3]), word
        spans: dict[str, list[int]] = {}
        tags = max(beam.values(), default=(0.0, []))[1]
        for at, (piece, tag) in enumerate(zip(pieces, tags, strict=False)):
            if tag != _OUTSIDE and tag not in spans:
                spans[tag] = [*piece, at]
            elif tag != _OUTSIDE and spans[tag][2] == at - 1:
                spans[tag][1:] = piece[1], at
        return {name: self._typed(name, request[start:end]) for name, (start, end, _) in spans.items()}

    def _typed(self, name: str, text: str) -> Any:
        try:
            return text if isinstance(self.usual[name], str) else loads(text)
        except InputError:
            return self.usual[name]


class Drafter:
    def __init__(self, encoder: Encoder, examples: Iterable[Example]) -> None:
        self._encoder = encoder
        self._examples: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            if len(own := self._examples[example.tools[0]]) < _EXAMPLES:
                own.append(example)
        self._words = {
            tool: Counter(word for example in own for word in words(example.request))
            for tool, own in self._examples.items()
        }
        self._totals = {tool: counts.total() for tool, counts in self._words.items()}
        self._taggers: dict[str, _Tagger] = {}

    def _likeliest(self, request: str, tools: Collection[str] | None) -> str:
        """Naive Bayes."""
        asked = words(request)

        def score(tool: str) -> float:
            return sum(math.log(self._words[tool][word] / (self._totals[tool] + 1) + 1e-4) for word in asked)

        return max(
            (tool for tool in self._words if tools is None or tool in tools), key=score, default=NO_CALL
        )

    def _replies(self, tool: str, request: str) -> list[str]:
        """The best guess, and then ways to go on if the model writes an argument that the guess lacks."""
        if tool == NO_CALL:
            return [""]
        if tool not in self._taggers:
            self._taggers[tool] = _Tagger(self._examples[tool])
        tagger, catalog = self._taggers[tool], self._encoder.catalog
        found = tagger.arguments(request)
        required = {name: tagger.usual[name] for name in catalog[tool].required if name in tagger.usual}
        guess = required | found
        others = [guess | {name: value} for name, value in tagger.usual.items() if name not in guess]
        return [
            self._encoder.syntax.write([Call(tool, arguments)], catalog) for arguments in (guess, *others)
        ]

    def draft(self, example: Example, tools: Collection[str] | None = None) -> Draft:
        request, encoder = example.request, self._encoder
        replies = {(first := self._likeliest(request, tools)): self._replies(first, request)}

        def draft(written: list[int]) -> list[int]:
            text = encoder.text(written)
            named = [(text.rfind(tool), len(tool), tool) for tool in self._words if tool in text]
            tool = max(named)[2] if named else first
            if tool not in replies:
                replies[tool] = self._replies(tool, request)
            rest = _continuation(text, replies[tool], request)
            whole = encoder.tokens(text + rest)
            return whole[len(written) :] if whole[: len(written)] == written else encoder.tokens(rest)

        return draft


def _continuation(text: str, replies: list[str], request: str) -> str:
    """What follows the longest end of `text` in a guessed reply or, inside a value, in the request."""
    for reply in replies:
        if reply.startswith(text):
            return reply[len(text) :]
    value = text.rpartition('"')[2] if text.count('"') % 2 else ""
    for size in range(min(len(text), 32), 0, -1):
        if size == len(value) and value in request:
            return request[request.index(value) + size :][: _AHEAD // 3]
        for reply in replies:
            if (at := reply.rfind(text[-size:])) >= 0 and size > 1:
                return reply[at + size :][:_AHEAD]
    return ""
