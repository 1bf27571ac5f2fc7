"""Mends a call that is nearly right. Anything ambiguous is left as it is, for the tool to refuse."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from wildgecu_tui.backends.base import Json, ToolSpec
from wildgecu_tui.backends.text.forms import loose_json
from wildgecu_tui.store.messages import Call

_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
# Models give a call's free text any of these names.
_TEXT_NAMES = {"body", "content", "instruction", "message", "prompt", "task", "text"}
_KINDS: dict[str, tuple[type, ...]] = {
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


def offered_name(name: str, names: Sequence[str]) -> str | None:
    """The tool that `read_file`, `ReadFile`, `read-files` or `functions.read_file` stands for."""
    return (
        name if name in names else _only(it for it in names if _plain(it) == _plain(name.rpartition(".")[2]))
    )


def mended(call: Call, tools: Sequence[ToolSpec]) -> Call:
    """The call with its name and arguments fitted to its tool. A correct call is not changed at all."""
    name = offered_name(call.name, [tool.name for tool in tools])
    if name is None:
        return call
    schema = next(tool.parameters for tool in tools if tool.name == name)
    with suppress(ValueError, RecursionError):
        fitting = _fitted(loose_json(call.arguments), schema)
        with suppress(ValueError):
            if json.dumps(json.loads(call.arguments)) == json.dumps(fitting):
                return replace(call, name=name)
        return replace(call, name=name, arguments=json.dumps(fitting, ensure_ascii=False))
    return replace(call, name=name)


def _fitted(value: Any, schema: Any) -> Any:
    """The value in the type that the schema asks for, where it plainly is that."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if not isinstance(kind, str):
        return value
    if kind == "string" and type(value) is int:  # A float is left alone, since 1.10 would become "1.1".
        return str(value)
    if isinstance(value, str) and kind in _KINDS:
        with suppress(ValueError):
            value = parsed if type(parsed := loose_json(value)) in _KINDS[kind] else value
    if kind == "array" and value is not None:
        return [
            _fitted(item, schema.get("items")) for item in (value if isinstance(value, list) else [value])
        ]
    if kind == "object" and isinstance(value, dict) and isinstance(known := schema.get("properties"), dict):
        if not schema.get("additionalProperties"):
            value = _renamed(value, known, schema.get("required") or [])
        return {name: _fitted(item, known.get(name)) for name, item in value.items()}
    return value


def _renamed(given: Json, known: Json, required: list[str]) -> Json:
    """The arguments under the names in the schema.

    For example, `filePath` and `file_path` become `path`. A lone argument of any name stands for the only
    required one.
    """
    renamed: Json = {}
    for name, value in given.items():
        free = [other for other in known if other not in given and other not in renamed]
        needed = [other for other in free if other in required]
        meant = (
            _only(other for other in free if _plain(other) == _plain(name))
            or _only(
                other for other in needed if _words(other) <= _words(name) or _words(name) < _words(other)
            )
            or _only(other for other in needed if {_plain(other), _plain(name)} <= _TEXT_NAMES)
            or (_only(needed) if len(given) == 1 == len(required) else None)
        )
        renamed[name if name in known else meant or name] = value
    return renamed


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name)}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower().removesuffix("s")


def _only(names: Iterable[str]) -> str | None:
    found = list(names)
    return found[0] if len(found) == 1 else None
