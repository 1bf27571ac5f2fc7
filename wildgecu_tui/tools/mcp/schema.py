"""A server's tool names and schemas, in the form that the strictest provider accepts."""

import hashlib
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import msgspec

Json = dict[str, Any]

_MAX_NAME = 64
_MAX_DEPTH = 10
_MAX_NODES = 1000  # references can multiply a small schema without end
_MAX_DESCRIPTION = 1000
_TYPES = {
    **{name: name for name in ("string", "number", "integer", "boolean", "array", "object")},
    "str": "string",
    "float": "number",
    "int": "integer",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_TYPE_OF = {str: "string", float: "number", int: "integer", bool: "boolean"}
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength")
# Each of these keywords is refused by some provider, so they go into the description instead.
_TOLD = ("format", "pattern", "default")


def tool_name(server: str, tool: str) -> str:
    """Our name for a server's tool. It depends on no other tool, so that rules keep their meaning."""
    name = f"mcp__{server}__{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= _MAX_NAME and "__" not in f"{server}_":
        return name
    return _with_digest(safe, [server, tool])


def acceptable(schema: object) -> tuple[Json, dict[str, str]]:
    """The schema for a provider, and for each of its arguments the name that the server knows."""
    plain = _Simplifier(schema).simplify(schema, ())
    properties, required = plain.get("properties", {}), plain.get("required", [])
    for option in plain.get("anyOf", ()):  # no provider takes a choice at the top
        properties = option.get("properties", {}) | properties
    safe = {name: _argument_name(name) for name in properties}
    top = {"type": "object", "properties": {safe[name]: item for name, item in properties.items()}}
    return top | ({"required": [safe[name] for name in required]} if required else {}), {
        ours: theirs for theirs, ours in safe.items()
    }


def _argument_name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
        return name
    return _with_digest(re.sub(r"[^A-Za-z0-9_]", "_", name), name)


def _with_digest(safe: str, original: object) -> str:
    return f"{safe[: _MAX_NAME - 7]}_{hashlib.sha256(msgspec.json.encode(original)).hexdigest()[:6]}"


class _Simplifier:
    """Keeps only the keywords that are known to be safe. The server still checks the arguments itself."""

    def __init__(self, root: object) -> None:
        self._root, self._nodes = root, 0

    def simplify(self, schema: object, within: tuple[str, ...]) -> Json:
        """`within` has an item for each level above: the reference that led there, or nothing."""
        self._nodes += 1
        if not isinstance(schema, dict) or len(within) > _MAX_DEPTH or self._nodes > _MAX_NODES:
            return {}
        if isinstance(reference := schema.get("$ref"), str):
            if reference in within:
                return {"type": "object", "properties": {}}
            rest = {key: value for key, value in schema.items() if key != "$ref"}
            return self.simplify(self._resolve(reference) | rest, (*within, reference))
        inner = (*within, "")
        plain = self._own(schema, inner)
        for part in _items(schema, "allOf"):
            plain = _merged(plain, self.simplify(part, inner))
        choices = (item for key in ("anyOf", "oneOf") for item in _items(schema, key))
        options = [option for item in choices if (option := self.simplify(item, inner))]
        if len(options) == 1:
            plain = _merged(plain, options[0])
        elif options:
            plain["anyOf"] = options
        required = [*_items(schema, "required"), *plain.pop("required", ())]
        if known := [name for name in plain.get("properties", ()) if name in required]:
            plain["required"] = known
        return plain

    def _own(self, schema: Json, inner: tuple[str, ...]) -> Json:
        named = _items(schema, "type") or [schema.get("type")]
        kinds = list(dict.fromkeys(filter(None, (_TYPES.get(str(name).lower()) for name in named))))
        if len(kinds) > 1:
            return {"anyOf": [self._own(schema | {"type": kind}, inner) for kind in kinds]}
        values = [v for v in _items(schema, "enum") or [schema.get("const")] if type(v) in _TYPE_OF]
        implied = "object" if "properties" in schema else "array" if "items" in schema else None
        kind = kinds[0] if kinds else implied or (_TYPE_OF[type(values[0])] if values else None)
        plain: Json = {"type": kind} if kind else {}
        told = [f"{key}: {schema[key]}" for key in _TOLD if schema.get(key) not in (None, "")]
        if values and kind == "string" and all(isinstance(value, str) and value for value in values):
            plain["enum"] = list(dict.fromkeys(values))
        elif values:
            told.append(f"one of: {msgspec.json.encode(values).decode()}")
        description = f"{schema.get('description') or ''} {f'''({'; '.join(told)})''' if told else ''}"
        if description.strip() and named != ["null"]:
            plain["description"] = description.strip()[:_MAX_DESCRIPTION]
        plain |= {key: schema[key] for key in _BOUNDS if type(schema.get(key)) is int}
        if kind == "array":
            plain["items"] = self.simplify(schema.get("items"), inner)
        elif kind == "object":
            listed = properties if isinstance(properties := schema.get("properties"), dict) else {}
            plain["properties"] = {name: self.simplify(item, inner) for name, item in listed.items()}
            if others := schema.get("additionalProperties"):
                plain["additionalProperties"] = self.simplify(others, inner) or True
        return plain

    def _resolve(self, reference: str) -> Json:
        found: Any = self._root if reference.startswith("#") else None
        with suppress(LookupError, TypeError, ValueError):
            for step in unquote(reference).split("/")[1:]:
                found = found[int(step) if isinstance(found, list) else step.replace("~1", "/")]
            return dict(found)
        return {}


def _items(schema: Json, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []


def _merged(first: Json, second: Json) -> Json:
    merged = second | first
    if "properties" in merged:
        merged["properties"] = first.get("properties", {}) | second.get("properties", {})
        merged["required"] = [*first.get("required", ()), *second.get("required", ())]
    return merged
