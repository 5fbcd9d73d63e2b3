"""The tagger as a folder that runs without torch, transformers or toolkeep. Its code is a copy of our own."""

import ast
import re
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from toolkeep.engines.tagger.files import GRAPH, READER, ROUTER, TOKENIZER, head_file, reader_files
from toolkeep.store.store import Store
from toolkeep.store.version import Version

_PACKAGE = Path(__file__).parents[1]
_MAIN = Path(__file__).with_name("device_main.py")
_RUNTIME = "runtime"
"""The copy's name. It is not ours, so that a program may use both."""


def write_onnx(store: Store, version: Version, folder: Path) -> None:
    own = store.verified_files(version)
    names = [name for name in (GRAPH, TOKENIZER, ROUTER, *map(head_file, version.catalog)) if name in own]
    sources = {name: own[name] for name in names} | dict(zip(READER, reader_files(own).values(), strict=True))
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    modules, libraries = _needed()
    for source in modules:
        target = folder / ("run.py" if source == _MAIN else _RUNTIME / source.relative_to(_PACKAGE))
        target.parent.mkdir(parents=True, exist_ok=True)
        code = re.sub(r"\bfrom toolkeep\.", f"from {_RUNTIME}.", source.read_text(encoding="utf-8"))
        target.write_text(code, encoding="utf-8", newline="\n")
    (folder / _RUNTIME / "__init__.py").touch()
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in _requirements(libraries)))


def _imports(node: ast.AST) -> Iterator[str]:
    """Also those inside functions. Each imported name is given too, since it may be a module."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names))
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)


def _needed() -> tuple[list[Path], set[str]]:
    """Our files that `run.py` needs, and the other packages."""
    files, libraries = [_MAIN], set()
    for file in files:
        for name in _imports(ast.parse(file.read_bytes())):
            top, *rest = name.split(".")
            if top != "toolkeep":
                libraries.add(top)
                continue
            path = _PACKAGE.joinpath(*rest)
            files += [
                own
                for own in (path.with_suffix(".py"), path / "__init__.py")
                if own.is_file() and own not in files
            ]
    return files, libraries - sys.stdlib_module_names


def _requirements(libraries: set[str]) -> list[str]:
    """With the bounds that toolkeep itself asks for."""
    owners = metadata.packages_distributions()
    ours = {
        re.split(r"[^\w-]", line)[0].lower(): line
        for line in metadata.requires("toolkeep") or ()
        if ";" not in line
    }
    names = {owners[library][0].lower().replace("_", "-") for library in libraries}
    return [ours.get(name, name) for name in sorted(names)]
