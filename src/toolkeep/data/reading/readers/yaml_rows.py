"""The documents of a YAML file, as the JSON values that they stand for."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar, TextIO

import yaml

from toolkeep.data.reading.faults import Unreadable
from toolkeep.tools.json_text import MAX_NESTING
from toolkeep.tools.limits import MAX_YAML_VALUES


class _Loader(yaml.SafeLoader):
    """Only JSON's numbers and words are typed, as in YAML 1.2: `no`, `007` and `12:30` stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                raise Unreadable("a key must be text, and given once; correct it", key.start_mark.line + 1)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}


for _tag, _pattern in {
    "null": "null|Null|NULL|~|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def _size(node: yaml.Node, known: dict[int, int]) -> int:
    """A few aliases of aliases can stand for billions of values."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        parts = [value for _, value in node.value] if isinstance(node, yaml.MappingNode) else node.value
        known[id(node)] = 1 + sum(_size(part, known) for part in parts)
    return known[id(node)]


def yaml_rows(file: TextIO) -> Iterator[tuple[int, Any]]:
    """A document that is a list gives each of its items."""
    try:
        loader = _Loader(file.read().rstrip("\x1a"))
        while loader.check_node() and (document := loader.get_node()):
            if _size(document, {}) > MAX_YAML_VALUES:
                raise Unreadable(f"it stands for more than {MAX_YAML_VALUES:,} values; split it")
            for node in document.value if isinstance(document, yaml.SequenceNode) else [document]:
                if (row := loader.construct_document(node)) is not None:
                    yield node.start_mark.line + 1, row
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise Unreadable(f"not valid YAML: {error.problem}; correct it", line) from error
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise Unreadable(f"not valid YAML: {error}; correct it") from error
    except RecursionError as error:
        raise Unreadable(f"nested more than {MAX_NESTING} levels deep; flatten it") from error
