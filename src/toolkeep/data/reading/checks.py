"""The report behind `toolkeep check`, whose findings `learn` also warns of."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from toolkeep.data.example import NO_CALL, Example, words
from toolkeep.data.reading.faults import Fault, count, printable
from toolkeep.data.reading.inputs import Inputs
from toolkeep.tools.call import calls_key
from toolkeep.tools.tool import Catalog

ENOUGH = 20
"""The examples of a tool that are advised."""

Pair = tuple[str, str]
"""Where a row is, and where the earlier row is that it repeats or contradicts."""


@dataclass(frozen=True)
class CheckReport:
    """What the inputs hold, and what is wrong or doubtful in them."""

    tools: list[str]
    train: dict[str, int]
    """Examples for each tool. One that calls two tools counts for both."""
    test: dict[str, int]
    train_total: int
    test_total: int
    faults: list[Fault]
    duplicates: list[Pair]
    conflicts: list[Pair]
    """The same request with other calls."""
    leaks: list[Pair]
    """Test rows whose words, apart from case and punctuation, also occur in training."""
    same_wording: int
    """Other test rows that differ from a training row only in their arguments' values."""
    too_few: list[str]
    generated: int
    with_system: int
    validated: bool
    with_words: int = 0
    """Examples whose reply has words beside its calls. Only the calls are learned."""
    engines: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each tool, the `engine` that an `auto` store gives it to, and the `reason`."""

    @property
    def ok(self) -> bool:
        return not self.faults

    def warnings(self, shown: int = 3) -> list[str]:
        """One line for each kind of finding, naming the first `shown` cases."""

        def line(what: str, cases: Sequence[object]) -> list[str]:
            listed = "; ".join(map(str, cases[:shown])) + "; ..." * (len(cases) > shown)
            return [printable(f"{what} ({len(cases):,}): {listed}")] if cases else []

        lines = [
            *line("faulty rows were left out", self.faults),
            *line("some rows are duplicates", [f"{row} repeats {first}" for row, first in self.duplicates]),
            *line(
                "some requests have conflicting labels",
                [f"{row} contradicts {first}" for row, first in self.conflicts],
            ),
            *line(
                "some test rows also occur in training, which flatters the score",
                [f"{row} is a copy or near copy of {first}" for row, first in self.leaks],
            ),
            *line(
                f"some tools have too few examples; give each at least {ENOUGH}",
                [f"{name} has {self.train.get(name, 0)}" for name in self.too_few],
            ),
        ]
        if self.with_words:
            have = count(self.with_words, "example")
            lines.append(f"there is text beside the calls in {have}; only the calls are learned")
        if not self.validated:
            lines.append("calls were not validated, as no tool is defined; add the file of tools")
        return lines

    def notes(self) -> list[str]:
        """What is good to know, and no cause for a warning."""
        lines = [f"Marked as generated: {count(self.generated, 'example')}."] * bool(self.generated)
        lines += [printable(f"{name} goes to {own['reason']}.") for name, own in self.engines.items()]
        if self.same_wording:
            lines.append(
                f"{self.same_wording:,} of {count(self.test_total, 'test row')} differ from a training row "
                "only in their values: they test new values, not new wording."
            )
        return lines

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def _repeats(examples: list[Example]) -> tuple[list[Pair], list[Pair]]:
    duplicates, conflicts = [], []
    first: dict[object, Example] = {}
    labels: dict[tuple[object, tuple[str, ...]], str] = {}
    asked = Counter(example.request.strip() for example in examples)
    for example in examples:
        if asked[example.request.strip()] == 1:
            continue
        if (earlier := first.get(request := (example.request_key, example.system, example.now))) is None:
            first[request] = example
            continue
        labels.setdefault((request, calls_key(earlier.calls)), earlier.origin)
        if (label := (request, calls_key(example.calls))) in labels:
            duplicates.append((example.origin, labels[label]))
        else:
            labels[label] = example.origin
            conflicts.append((example.origin, earlier.origin))
    return duplicates, conflicts


def wording(example: Example) -> int:
    """Equal for requests that are the same once the values of their calls are taken out."""
    text = f" {' '.join(words(example.request))} "
    values = (" ".join(words(str(value))) for call in example.calls for value in call.arguments.values())
    for value in sorted(filter(None, values), key=len, reverse=True):
        text = text.replace(f" {value} ", " * ")
    return hash(text)


def _overlap(train: list[Example], test: list[Example]) -> tuple[list[Pair], int]:
    if not test:
        return [], 0
    # A key is slow to make, and a lone request can share one only with a test row that has its words.
    asked = {tuple(words(example.request)) for example in test}
    alike = (e for e in reversed(train) if e.history or e.steps or tuple(words(e.request)) in asked)
    near = {example.near_key: example.origin for example in alike}
    wordings = {wording(example) for example in train}
    leaks, same_wording = [], 0
    for example in test:
        if (key := example.near_key) in near:
            leaks.append((example.origin, near[key]))
        else:
            same_wording += wording(example) in wordings
    return leaks, same_wording


def review(inputs: Inputs, known: Catalog | None = None) -> CheckReport:
    """The report on inputs that are already read. A `known` tool already has examples, so never too few."""
    train = Counter(name for example in inputs.train for name in example.tools)
    test = Counter(name for example in inputs.test for name in example.tools)
    names = [name for name in dict.fromkeys([*inputs.catalog, *train, *test]) if name != NO_CALL]
    everything = inputs.train + inputs.test
    in_train, in_test = _repeats(inputs.train), _repeats(inputs.test)
    leaks, same_wording = _overlap(inputs.train, inputs.test)
    return CheckReport(
        tools=names,
        train=dict(train),
        test=dict(test),
        train_total=len(inputs.train),
        test_total=len(inputs.test),
        faults=inputs.skipped,
        duplicates=in_train[0] + in_test[0],
        conflicts=in_train[1] + in_test[1],
        leaks=leaks,
        same_wording=same_wording,
        too_few=[name for name in names if train[name] < ENOUGH and name not in (known or ())],
        generated=sum(example.generated for example in everything),
        with_system=sum(any(turn.role == "system" for turn in example.history) for example in everything),
        validated=inputs.validated,
        with_words=sum(bool(example.calls and (example.answer or "").strip()) for example in everything),
    )
