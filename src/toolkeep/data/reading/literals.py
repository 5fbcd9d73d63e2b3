"""Calls and values written as Python literals. They are parsed, never evaluated."""

import ast
import re
import warnings
from typing import Any

from toolkeep.errors import InputError
from toolkeep.tools.call import Call
from toolkeep.tools.json_text import check_value, loads
from toolkeep.tools.limits import MAX_MESSAGE_CHARACTERS

POSITIONAL = "\0"
"""Starts the key of a positional argument, until the tool's schema gives it a name."""

_WORDS = {"true": True, "false": False, "null": None, "TRUE": True, "FALSE": False}
STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
# Names of tools and arguments may hold dots and hyphens, or be Python's keywords.
_TOKEN = re.compile(
    rf"(?P<name>(?<![\w.\-/:])[\w][\w.\-/:]*+|{STRING})(?=\s*(?P<mark>[(=]))|{STRING}|(?P<comment>#)",
    re.DOTALL,
)
_FENCE = re.compile(r"(`{3}(?:\w*[ \t\r]*\n|json\b)|`{1,3})(.*?)`{1,3}", re.DOTALL)
_EXAMPLE = "write it as name(argument=5, other='text')"


def _tree(text: str) -> list[ast.expr]:
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise InputError(f"a call is longer than {MAX_MESSAGE_CHARACTERS:,} characters; shorten it")
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(text.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is malformed or nested too deeply"
        curly = "; use straight quotes" if re.search("[‘’“”]", cause) else ""
        raise InputError(f"{cause}{curly}") from error
    expressions = [statement.value for statement in body if isinstance(statement, ast.Expr)]
    if len(expressions) < len(body):
        raise InputError("it holds a statement")
    return expressions


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str(text)):
            # JSON writes an emoji as two escapes, which Python leaves apart.
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        case ast.Constant(value=int(number)) if number.bit_length() > 10_000:
            raise InputError("a number is too long")
        case ast.Constant(value=value):
            return value
        case ast.Name(id=word) if word in _WORDS:
            return _WORDS[word]
        case ast.Name(id=word):
            raise InputError(f"{word} needs quotes")
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=ast.Constant() as operand):
            if type(number := _value(operand)) in (int, float):
                return -number if isinstance(sign, ast.USub) else number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            names = [_value(key) for key in keys]
            if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
                raise InputError("the keys of an object must be text, each given once")
            return dict(zip(names, map(_value, values), strict=True))
    raise InputError("only plain values are read: text in quotes, numbers, true, false, null, lists, objects")


def unfenced(text: str) -> str:
    """The text without a Markdown code fence around the whole of it."""
    return fenced[2].strip() if (fenced := _FENCE.fullmatch(text.strip())) else text


def read_literal(text: str) -> Any:
    """JSON, or the same written with Python's quotes and words."""
    text = unfenced(text)
    try:
        return loads(text)
    except InputError as not_json:
        try:
            (node,) = _tree(text)
            value = _value(node)
        except (InputError, ValueError):
            raise not_json from None
    check_value(value)
    return value


def _call(node: ast.expr, names: dict[str, str]) -> Call:
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name) or node.func.id not in names:
        raise InputError("it is not a call")
    arguments = {f"{POSITIONAL}{number}": _value(value) for number, value in enumerate(node.args)}
    for keyword in node.keywords:
        if keyword.arg not in names:
            raise InputError("** is not read")
        if names[keyword.arg] in arguments:
            raise InputError(f'"{names[keyword.arg]}" is given twice')
        arguments[names[keyword.arg]] = _value(keyword.value)
    check_value(arguments)
    return Call(names[node.func.id], arguments)


def read_python_calls(text: str) -> tuple[Call, ...]:
    """`f(a=1)`, or several: in brackets, or parted by commas, semicolons or line breaks."""
    names: dict[str, str] = {}

    def rename(token: re.Match[str]) -> str:
        if token["comment"]:
            raise InputError("# needs quotes")
        if (name := token["name"]) is None:
            # JSON may escape a slash, and Python would keep that backslash.
            return re.sub(r"\\(.)", lambda escape: "/" if escape[1] == "/" else escape[0], token[0])
        names[f"_{len(names)}"] = read_literal(name) if name[0] in "'\"" else name
        return f"_{len(names) - 1}"

    try:
        nodes = _tree(_TOKEN.sub(rename, text[: MAX_MESSAGE_CHARACTERS * 10]))
        groups = (node.elts if isinstance(node, ast.List | ast.Tuple) else [node] for node in nodes)
        return tuple(_call(node, names) for group in groups for node in group)
    except InputError as error:
        raise InputError(f"cannot read the call {text[:80]!r}: {error}; {_EXAMPLE}") from error
