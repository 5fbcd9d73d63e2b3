"""A version's tagger, loaded from its files. It needs NumPy and ONNX Runtime."""

from collections.abc import Collection, Container, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from toolkeep.data.example import Example
from toolkeep.engines.base import Files, Query
from toolkeep.engines.interpretation import Interpreter
from toolkeep.engines.tagger.backbone import Backbone
from toolkeep.engines.tagger.files import ROUTER, Array, head_file
from toolkeep.engines.tagger.head import Head
from toolkeep.engines.tagger.interpreter import TaggerInterpreter
from toolkeep.engines.tagger.limits import check_text
from toolkeep.engines.tagger.pairwise import Pairwise
from toolkeep.engines.tagger.recall import Recall
from toolkeep.engines.tagger.router import Route, Router
from toolkeep.tools.tool import Catalog

if TYPE_CHECKING:
    from toolkeep.scoring.outcome import Outcome

_LOADED_HEADS, _LOADED_PAIRS = 32, 8


class Tagger:
    """With no files, it is the package's reader alone."""

    def __init__(
        self,
        files: Files,
        catalog: Catalog,
        theirs: Collection[str] = (),
        retired: Collection[str] = (),
        backbone: Backbone | None = None,
    ) -> None:
        self._files = files
        router = Router.load(files[ROUTER]) if ROUTER in files else Router()

        @lru_cache(_LOADED_HEADS)
        def head(name: str) -> Head | None:
            return Head.load(files[head_file(name)]) if name in catalog and head_file(name) in files else None

        @lru_cache(_LOADED_PAIRS)
        def pairwise(first: str, second: str) -> Pairwise | None:
            one, other = head(first), head(second)
            return Pairwise(one.examples, other.examples) if one and other else None

        def route(request: Array, offered: Container[str]) -> Route:
            return router.route(request, offered, pairwise)

        self.own = TaggerInterpreter(
            backbone or Backbone(files), catalog, router, head, route, set(theirs), set(retired)
        )
        self.interpreter: Interpreter = self.own

    def check(self, query: Query) -> None:
        check_text(query.example.request, query.example.origin)

    @cached_property
    def _recall(self) -> Recall:
        return Recall(self.own, self._files)

    def without(self, example: Example) -> Interpreter:
        return self._recall.without(example)

    def recall(self, cases: Sequence[Example]) -> "list[Outcome | None]":
        return list(map(self._recall.outcome, cases))
