"""The documents of a YAML 1.2 file, as the JSON values that they stand for."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from toolkeep.data.reading.faults import Unreadable
from toolkeep.tools.json_text import MAX_NESTING
from toolkeep.tools.limits import MAX_YAML_VALUES


class _Constructor(SafeConstructor):
    """The library keeps two types of YAML 1.1 that JSON lacks: a date, and `=`. They stay text."""


for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def _size(node: Node, known: dict[int, int]) -> int:
    """A few aliases of aliases can stand for billions of values."""
    if isinstance(node, ScalarNode):
        return 1
    if id(node) not in known:
        parts = (
            [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
        )
        known[id(node)] = 1 + sum(_size(part, known) for part in parts)
    return known[id(node)]


def yaml_rows(file: TextIO) -> Iterator[tuple[int, Any]]:
    """A document that is a list gives each of its items."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        for document in yaml.compose_all(file.read().rstrip("\x1a")):
            if _size(document, {}) > MAX_YAML_VALUES:
                raise Unreadable(f"it stands for more than {MAX_YAML_VALUES:,} values; split it")
            for node in document.value if isinstance(document, SequenceNode) else [document]:
                if (row := yaml.constructor.construct_document(node)) is not None:
                    yield node.start_mark.line + 1, json.loads(json.dumps(row))  # Keys become text.
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise Unreadable(f"not valid YAML: {error.problem}; correct it", line) from error
    except (YAMLError, ValueError, KeyError, TypeError, AssertionError) as error:
        raise Unreadable(f"not valid YAML: {error}; correct it") from error
    except RecursionError as error:
        raise Unreadable(f"nested more than {MAX_NESTING} levels deep; flatten it") from error
