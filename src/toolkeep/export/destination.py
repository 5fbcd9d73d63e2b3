"""The folder of an export: written whole or not at all, and never over someone else's files."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from toolkeep.errors import InputError, ToolkeepError

MANIFEST = "toolkeep-export.json"


def check_destination(out: Path) -> None:
    """It may be absent, empty, or an earlier export to which nothing was added."""
    try:
        if not out.exists():
            return
        if not out.is_dir():
            raise InputError(f"{out}: this is a file, and an export is a folder; choose another name")
        ours = _listed(out / MANIFEST)
        foreign = sorted(path.name for path in out.iterdir() if path.name not in ours or path.is_dir())
    except OSError as error:
        raise InputError(f"{out}: cannot read it ({error.strerror}); choose another folder") from error
    if foreign:
        raise InputError(
            f'{out}: it holds "{foreign[0]}", which no export wrote; choose a new or empty folder'
        )


def _listed(manifest: Path) -> set[str]:
    try:
        return {MANIFEST, *json.loads(manifest.read_text(encoding="utf-8"))["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def write_manifest(folder: Path, facts: dict[str, Any]) -> None:
    files = sorted(path.name for path in folder.iterdir())
    (folder / MANIFEST).write_text(json.dumps({**facts, "files": files}, indent=2) + "\n", encoding="utf-8")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `out` if the block succeeds."""
    out = out.resolve()
    check_destination(out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=".toolkeep-export-", dir=out.parent))
    except OSError as error:
        raise InputError(
            f"{out}: cannot write beside it ({error.strerror}); choose another folder"
        ) from error
    new, old = work / "new", work / "old"
    try:
        new.mkdir()
        yield new
        check_destination(out)  # Minutes may have passed.
        if out.exists():
            out.rename(old)
        new.rename(out)
    except (OSError, SafetensorError) as error:
        raise ToolkeepError(f"{out}: the export failed ({error}); nothing there was changed") from error
    finally:
        if old.exists() and not out.exists():
            old.rename(out)
        shutil.rmtree(work, ignore_errors=True)
