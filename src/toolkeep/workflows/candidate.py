"""Training a plan's candidate, and putting it before the gate."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import ValidationError

from toolkeep.config import Config
from toolkeep.data.example import NO_CALL, Example
from toolkeep.dialogue.conversation import Dialogue
from toolkeep.engines.auto import generator_examples, learner, on_main, shared_weights, starting_files
from toolkeep.engines.base import Predictor
from toolkeep.engines.method import Method
from toolkeep.progress import Listener
from toolkeep.scoring.advice import advise, not_taken
from toolkeep.scoring.calibration import Calibration
from toolkeep.scoring.gate import CORRECTIONS, PINS, SMALL_TALK, Finding, GateReport, Standing, judge
from toolkeep.scoring.outcome import Outcome
from toolkeep.store import files
from toolkeep.store import rows as stored_rows
from toolkeep.store.store import Store
from toolkeep.store.version import Version
from toolkeep.workflows.caller import outcomes
from toolkeep.workflows.plan import Plan

log = logging.getLogger(__name__)

_RECORD = "candidate.json"


class Candidate(Config):
    """A trained and judged version, waiting in its pending folder."""

    version: Version
    written: list[str]
    """The files that are in that folder. The others are the parent's."""
    findings: list[Finding]
    advice: list[str]


def prepare(
    store: Store, plan: Plan, method: Method, progress: Listener
) -> tuple[Candidate, dict[str, Path]]:
    """The plan's candidate, trained unless the same run left one, and the files that it wrote."""
    folder = on_main(lambda: _folder(store, plan, method))
    candidate = on_main(lambda: _kept(folder)) or _build(store, plan, method, folder, progress)
    return candidate, {name: folder / name for name in candidate.written}


def _folder(store: Store, plan: Plan, method: Method) -> Path:
    """Named by all that decides the result, so that only the same run finds its checkpoint or its candidate."""
    settings = method.settings.model_dump_json(exclude={"runtime": True, "recipe": {"checkpoint_seconds"}})
    parts = [plan.version.model_dump_json(), settings, method.chosen_strategy, str(method.seed)]
    parts += [method.settings.runtime.chosen_precision, plan.fresh.name, *sorted(plan.taught)]
    for batch in plan.files_of_examples():
        parts.append(batch if isinstance(batch, str) else files.checksum(stored_rows.encode(batch)))
    return store.path / "pending" / files.checksum("\n".join(parts).encode())[:16]


def _kept(folder: Path) -> Candidate | None:
    path = folder / _RECORD
    if not path.exists():
        return None
    try:
        candidate = Candidate.model_validate_json(path.read_bytes())
        if all(
            files.file_checksum(folder / name) == candidate.version.files[name] for name in candidate.written
        ):
            log.info("This update was trained before; its candidate is used.")
            return candidate
    except (OSError, ValidationError):
        pass
    log.warning("%s is damaged, so the candidate is trained again", folder)
    shutil.rmtree(folder)
    return None


def _build(store: Store, plan: Plan, method: Method, folder: Path, progress: Listener) -> Candidate:
    version, parent = plan.version, plan.parent
    engine = learner(version, method, Dialogue, lambda: generator_examples(version, plan.rows))
    start = starting_files(store.verified_files(parent), plan.fresh, parent, version)
    trained = engine.fit(plan.lesson(method.seed), start, folder, progress)
    new = {name: (folder / name, files.file_checksum(folder / name)) for name in trained.written}
    paths = store.paths(parent)
    own = {name: (paths[name], parent.files[name]) for name in trained.kept} | new
    predictor = engine.load(files.Verified(own), version)
    report, calibration, advice = _gate(predictor, plan, progress)

    def record() -> Candidate:
        how = {"strategy": method.chosen_strategy, "seed": method.seed}
        done = {name: value for name, value in asdict(trained).items() if name not in ("written", "kept")}
        finished = version.but(
            files={name: checksum for name, (_, checksum) in sorted(own.items())},
            latest=report.latest,
            best=report.best,
            scores={tool: now.tally for tool, now in report.latest.items() if now.version == version.number},
            calibration=calibration,
            training=done | how | {"settings": method.settings.model_dump(mode="json")},
            forced=bool(report.harmed),
        )
        # An adapter stays beside its configuration, so that PEFT can load the folder.
        adapter = shared_weights({name: path for name, (path, _) in new.items()})
        same = {name for name in new if name in start and parent.files[name] == new[name][1]}.difference(
            adapter
        )
        written = [name for name in new if name not in same]
        candidate = Candidate(version=finished, written=written, findings=report.findings, advice=advice)
        files.write(folder / _RECORD, candidate.model_dump_json().encode())
        return candidate

    return on_main(record)


def _gate(predictor: Predictor, plan: Plan, progress: Listener) -> tuple[GateReport, Calibration, list[str]]:
    version, taught = plan.version, plan.taught_groups()
    cases = stored_rows.cases_by_group(version, [*plan.rows, *plan.displaced])
    tagged = {tool for tool in cases if version.tagged([tool])}
    small_talk = {case.key for case in cases.get(SMALL_TALK, ())}
    latest, best = (_apart(own, small_talk) for own in (version.latest, version.best))
    # A call for one of these may be just what the user wants of a new tool.
    excused = small_talk | {row.key for row in plan.displaced}
    found: dict[str, Outcome] = {}

    def score(examples: Sequence[Example]) -> list[Outcome]:
        if fresh := [example for example in examples if example.key not in found]:
            scored = outcomes(predictor, version, fresh, progress, floor=0, held_out=True)
            found.update((outcome.example.key, outcome) for outcome in scored)
        return [found[example.key] for example in examples]

    def judged() -> GateReport:
        return judge(version.number, cases, latest, best, taught, score, tagged, excused)

    report, calibration = judged(), version.calibration
    # Corrections were trained on, and a screen picks easy cases; neither shows how often the model is right.
    fair = [
        finding.tool
        for finding in report.findings
        if finding.after and finding.tool not in (CORRECTIONS, PINS)
    ]
    seen = {case.key: found[case.key] for tool in fair for case in cases[tool]}.values()
    points = [(o.log_probability, o.right) for o in seen if o.log_probability is not None and not o.problem]
    if points:
        # The floors will meet the candidate's own confidences, which are known only now.
        calibration = Calibration.fit(points)
        for key, outcome in found.items():
            if outcome.log_probability is not None:
                found[key] = replace(outcome, confidence=calibration.confidence(outcome.log_probability))
        report = judged()
    lately = [o for o in seen if o.example.tools != (NO_CALL,) and not taught.isdisjoint(o.example.tools)]
    corrections = [found[case.key] for case in cases.get(CORRECTIONS, ()) if case.key in plan.taught]
    return report, calibration, not_taken(corrections) + advise(lately)


def _apart(standings: Mapping[str, Standing], small_talk: set[str]) -> dict[str, Standing]:
    """Formats 1 and 2 count the built-in small talk among the user's own no-call cases."""
    if SMALL_TALK in standings or (both := standings.get(NO_CALL)) is None:
        return dict(standings)
    parts = {NO_CALL: both.only(both.right.keys() - small_talk), SMALL_TALK: both.only(small_talk)}
    return {tool: own for tool, own in {**standings, **parts}.items() if own.right}
