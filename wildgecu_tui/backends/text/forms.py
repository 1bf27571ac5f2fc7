"""The ways in which models write a call as text."""

import ast
import json
import re
import warnings
from functools import lru_cache
from typing import Any, NamedTuple

from wildgecu_tui.imports import lazy_pattern

# What each family of models puts before a call, and after it.
MARKS = (
    "<tool_call>",
    "<tool_calls>",
    "<function_call>",
    "<function=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call|>",
)
_WRAPPING = lazy_pattern(
    r"(\s|[,;]|```(json|xml|tool_calls?|tool_code)?|</?(tool_calls?|function_call)>|\[TOOL_CALLS]"
    r"|<\|(python_tag|tool_call|eom_id|eot_id)\|>)*"
)
_FENCES = ("", "```", "```json", "```xml", "```tool_call", "```tool_calls", "```tool_code")
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_KEYS = (*_NAME_KEYS, *_ARGUMENT_KEYS, "type", "id", "tool_calls")
_FUNCTION = lazy_pattern(r"<function=([\w.-]+)>(.*?)</function>", re.DOTALL)
_PARAMETER = lazy_pattern(r"<parameter=([\w-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_NAME_FIRST = lazy_pattern(r"([\w.-]+)(\[ARGS])?\s*(?=\{)")
_CLOSING = lazy_pattern(r"</(tool_calls?|function_call)>|```|\Z")
_JSON = json.JSONDecoder(strict=False)  # models leave real line breaks in strings


class Written(NamedTuple):
    name: str
    arguments: str  # JSON, unless the model broke it


@lru_cache(maxsize=8)
def openings(names: tuple[str, ...]) -> tuple[str, ...]:
    """How a reply that is a call can begin, with its white space left out, in sorted order."""
    objects = [f"{{{quote}{key}{quote}" for key in _KEYS for quote in "\"'"]
    bare = [*objects, *(f"{name}(" for name in names)]
    starts = (*MARKS, *bare, *(f"[{it}" for it in bare))
    return tuple(sorted(fence + start for fence in _FENCES for start in starts))


def read_calls(text: str) -> tuple[list[Written], str] | None:
    """The calls that the text starts with, and what follows them. None if it starts with no call."""
    calls: list[Written] = []
    rest = None
    while found := _first(text := _unwrapped(text)):
        calls += found[0]
        text, rest = found[1], _unwrapped(found[1])
    return None if rest is None else (calls, rest)


def broken_call(text: str) -> Written:
    """The name and raw text of a call that does not parse, so that the model is told what to fix."""
    name = re.search(r"""name["']?\s*:\s*["']([\w.-]+)|<function=([\w.-]+)""", text)
    return Written(name[1] or name[2] if name else "unnamed", _unwrapped(text))


def loose_json(text: str) -> Any:
    """Parse JSON, allowing single quotes and trailing commas. Anything else raises `ValueError`.

    JSON that is cut short is never completed, since half a file would be written as if it were whole.
    """
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError):
        return _literal(_python(text))


def _unwrapped(text: str) -> str:
    wrapping = _WRAPPING.match(text)
    return text[wrapping.end() :] if wrapping else text


def _first(text: str) -> tuple[list[Written], str] | None:
    try:
        if function := _FUNCTION.match(text):
            given = dict(_PARAMETER.findall(function[2])) or loose_json(function[2].strip() or "{}")
            return [_written(function[1], given)], text[function.end() :]
        if named := _NAME_FIRST.match(text):
            given, end = _JSON.raw_decode(text, named.end())
            return [_written(named[1], given)], text[end:]
        try:
            value, end = _JSON.raw_decode(text)
            return _from_data(value), text[end:]
        except json.JSONDecodeError:
            end = next(_CLOSING.finditer(text)).start()
            return _from_python(_python(text[:end])), text[end:]
    except (ValueError, RecursionError):
        return None


def _from_data(value: Any) -> list[Written]:
    match value:
        case list(items) | {"tool_calls": list(items)}:
            return [call for item in items for call in _from_data(item)]
        case {"function": dict(inner)}:
            return _from_data(inner)
        case dict() if name := next((value[key] for key in _NAME_KEYS if key in value), None):
            # Anything with other keys is data, such as a tool's own description.
            if isinstance(name, str) and all(key in _KEYS for key in value):
                return [_written(name, next((value[key] for key in _ARGUMENT_KEYS if key in value), {}))]
    raise ValueError("not a call")


def _from_python(node: ast.expr) -> list[Written]:
    match node:
        case ast.List(items):
            return [call for item in items for call in _from_python(item)]
        case ast.Call(ast.Name(name), [], keywords):
            return [_written(name, {keyword.arg: _literal(keyword.value) for keyword in keywords})]
    return _from_data(_literal(node))


def _written(name: str, arguments: Any) -> Written:
    return Written(
        name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    )


def _python(text: str) -> ast.expr:
    try:
        # Python warns about escapes such as \d, which are kept as written.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, MemoryError, RecursionError) as error:
        raise ValueError("not a literal") from error


def _literal(node: ast.expr) -> Any:
    """The value of a Python literal that JSON could hold. Nothing is evaluated."""
    match node:
        case ast.Name("true" | "false" | "null" as word):
            return json.loads(word)
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items):
            return [_literal(item) for item in items]
        case ast.Dict(keys, values) if all(keys):
            return {
                str(_literal(key)): _literal(value) for key, value in zip(keys, values, strict=True) if key
            }
    raise ValueError("not a literal")
