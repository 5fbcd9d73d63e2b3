"""What a change to a store reports. Importing this needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toolkeep.data.example import Example
from toolkeep.errors import ToolkeepError
from toolkeep.scoring.gate import Finding
from toolkeep.scoring.outcome import Evaluation


@dataclass(frozen=True)
class Update:
    version: int
    """The store's current version afterwards."""
    changed: bool
    """False after a dry run, or when there was nothing new."""
    differences: Mapping[str, list[str]] = field(default_factory=dict)
    """For each new or changed tool, what differs."""
    findings: tuple[Finding, ...] = ()
    """Each tool's accuracy on the gate's cases before and after, and the gate's verdict."""
    test: Evaluation | None = None
    """The scores on the `test.*` files among the inputs."""
    steps: int = 0
    examples_trained: int = 0
    seconds: float = 0.0
    """Of training alone."""
    stopped_by: str = ""
    advice: tuple[str, ...] = ()
    """In sentences: what most needs more examples, and which labels look wrong."""
    left_out: tuple[tuple[Example, str], ...] = ()
    """The given examples that could not be taught, each with the reason."""


class GateRefused(ToolkeepError):
    """The candidate harms an earlier tool. It is kept, and the same call with `force=True` promotes it."""

    exit_status = 3

    def __init__(self, findings: tuple[Finding, ...]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        harmed = ", ".join(finding.tool for finding in self.findings if finding.verdict == "harmed")
        return (
            f"the gate refused this update, because it harms {harmed}. The store is unchanged. Fix the examples, "
            "or accept the loss by adding --force, which will not train again"
        )
