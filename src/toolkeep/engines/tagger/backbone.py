"""The tagger's frozen models, and what they have lately read."""

import threading
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from cachetools import LRUCache, cached

from toolkeep.engines.slots import Utterance
from toolkeep.engines.tagger.features import Encoder, Features, Vocabulary
from toolkeep.engines.tagger.files import GRAPH, TOKENIZER, Array, reader_files
from toolkeep.engines.tagger.reader.model import Reader
from toolkeep.tools.arguments import Allowed
from toolkeep.tools.tool import Tool
from toolkeep.values.words import Words, name_words

REMEMBERED_WORDS = 1500
_DESCRIPTIONS, _DESCRIBING_WORDS, _DESCRIBING_CHOICES = 20_000, 48, 4
_FOREIGN_PIECES = {False: 1.6, True: 1.25}
"""Tokens a word. English has about 1.1 in an English vocabulary, and German or Spanish about 2.
Less is enough where another language is suspected, as it is beside a multilingual encoder."""
_FOREIGN_WORDS = 5
"""Fewer different words that fall into pieces are a tool's jargon, however often its examples repeat them."""


@cached(LRUCache(1), key=lambda files: tuple(map(_digest, files.values())), lock=threading.Lock())
def _reader(files: Mapping[str, Path]) -> Reader:
    """A lesson, its gate and a server's next version mostly have the same one, and it is slow to load."""
    return Reader(files)


def _digest(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


class Backbone:
    """The reader, and the encoder: the reader's own, unless the store was made with another."""

    def __init__(self, files: Mapping[str, Path], remembered_words: int = REMEMBERED_WORDS) -> None:
        self._files, self.shared = files, GRAPH not in files
        """Whether the encoder is the reader's own."""
        self.features = cached(
            LRUCache(remembered_words, getsizeof=lambda found: len(found.words) + 2),
            key=lambda utterance: (utterance.words, utterance.nameless),
            lock=threading.Lock(),
        )(self._features)
        self.read = cached(
            LRUCache(remembered_words, getsizeof=lambda found: len(found.words) + len(found.before) + 1),
            lock=threading.Lock(),
        )(lambda definition, request, before: self.reader.read(definition, request, before))
        self.meaning = cached(LRUCache(_DESCRIPTIONS), lock=threading.Lock())(self._meaning)

    @cached_property
    def reader(self) -> Reader:
        return _reader(reader_files(self._files))

    @cached_property
    def encoder(self) -> Encoder:
        if not self.shared:
            return Encoder.load(self._files[GRAPH], self._files[TOKENIZER])
        return self.reader.encoder

    def _features(self, utterance: Utterance) -> Features:
        return self.encoder.read(utterance)

    def _meaning(self, text: str) -> Array:
        return self.encoder.encode(Words(text)).meaning.copy()


def description(tool: Tool) -> str:
    """What a request is compared with to find its tool. Requests say a tool's choices more often than its name."""
    if "_described" not in vars(tool):  # It is asked for each tool on offer, with each request.
        words = [*name_words(tool.name), ":", *tool.description[:400].split()][: _DESCRIBING_WORDS - 12]
        for name in list(tool.properties)[:_DESCRIBING_WORDS]:
            choices = Allowed.of(tool, name).enum[:_DESCRIBING_CHOICES]
            words += [
                ",",
                *name_words(name),
                *(word for one in choices for word in name_words(str(one)[:40])),
            ]
        vars(tool)["_described"] = " ".join(words[:_DESCRIBING_WORDS])
    return str(vars(tool)["_described"])


def is_foreign(vocabulary: Vocabulary, words: Iterable[str], *, suspected: bool = False) -> bool:
    """Whether a tool's examples, without their values, are in a language that this vocabulary was not made for."""
    listed = list(words)
    pieces = {word: vocabulary.pieces(word) for word in set(listed)}
    varied = sum(count > 1 for count in pieces.values()) >= (1 if suspected else _FOREIGN_WORDS)
    return varied and sum(map(pieces.__getitem__, listed)) > _FOREIGN_PIECES[suspected] * len(listed)
