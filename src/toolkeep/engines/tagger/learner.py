"""The tagger behind the boundary."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.engines.base import Files, Lesson, Trained
from toolkeep.engines.interpretation import Follower
from toolkeep.engines.tagger.files import READER, READER_PARTS
from toolkeep.engines.tagger.limits import unreadable
from toolkeep.engines.tagger.reader.folder import DEFAULT_READER
from toolkeep.engines.tagger.settings import TaggerSettings
from toolkeep.progress import Listener
from toolkeep.store.version import Version


@dataclass(frozen=True)
class TaggerLearner:
    settings: TaggerSettings
    time_budget: float | None = None

    def faults(self, version: Version, examples: Sequence[Example]) -> list[str | None]:
        return [unreadable(example.request) for example in examples]

    def fit(self, lesson: Lesson, start: Files, out: Path, progress: Listener) -> Trained:
        from toolkeep.engines.tagger.fitting import Fitting

        return Fitting(lesson, start, out, self.settings, self.time_budget, progress).run()

    def load(self, files: Files, version: Version) -> Follower:
        from toolkeep.engines.tagger.predictor import Tagger

        if not files and version.reader and version.reader.model != DEFAULT_READER:  # It is not copied yet.
            files = {
                name: Path(version.reader.model, part)
                for name, part in zip(READER, READER_PARTS, strict=True)
            }
        return Tagger(files, version.catalog, version.by_generator, version.retired)
