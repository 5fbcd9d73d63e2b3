"""Training a new version from its pretrained models, on all the stored examples."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolkeep.engines.auto import Fresh, reads_definitions
from toolkeep.engines.method import Method, Overrides
from toolkeep.engines.models import equipped
from toolkeep.errors import InputError
from toolkeep.progress import Listener, ignore
from toolkeep.store.store import Store
from toolkeep.workflows import plan as plans
from toolkeep.workflows.result import Update
from toolkeep.workflows.retire import teach_declines
from toolkeep.workflows.superseding import bring_back
from toolkeep.workflows.update import carry_out


def rebuild(
    store: str | Path,
    *,
    engine: str | None = None,
    reader: str | Path | None = None,
    encoder: str | Path | None = None,
    model: str | Path | None = None,
    syntax: str | None = None,
    tuning: Mapping[str, Any] | None = None,
    seed: int = 0,
    settings: Overrides | None = None,
    force: bool = False,
    progress: Listener = ignore,
) -> Update:
    """Retrain on everything, also with another engine or model, as `init` takes them. The gate judges it."""
    opened = Store(store)

    def make_plan() -> plans.Plan:
        plan = plans.start(opened, "rebuild")
        bring_back(plan)
        plan.version = equipped(plan.version, engine, reader, encoder, model, syntax, tuning)
        untaught = all(row.built_in or row.split == "pin" for row in plan.rows)
        if untaught and not (plan.version.catalog and reads_definitions(plan.version)):
            raise InputError(f"{store} has no examples to rebuild from; teach it with toolkeep learn")
        plan.start_anew(Fresh.EVERYTHING)
        teach_declines(plan)
        return plan

    return carry_out(opened, make_plan, Method.of(None, seed, settings), force=force, progress=progress)
