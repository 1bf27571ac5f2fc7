"""A tool is a typed async function with a docstring. Its first parameter is its context."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, get_type_hints

import msgspec

from wildgecu_tui.backends.base import ToolSpec
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import Database
from wildgecu_tui.tools.permissions import Permissions


class Context(Protocol):
    """What a tool may know of the turn that calls it."""

    @property
    def home(self) -> Home: ...

    @property
    def config(self) -> Config: ...

    @property
    def db(self) -> Database: ...

    @property
    def workdir(self) -> Path: ...

    @property
    def env(self) -> Mapping[str, str]:
        """The user's environment, without the values of `.env`."""

    @property
    def permissions(self) -> Permissions: ...

    async def grounded_search(self, query: str) -> str | None:
        """The answer of a provider's own web search, or None where no provider is set up for it."""


class Result(msgspec.Struct):
    """For a tool with more to give than text. Only `text` goes to the model."""

    text: str
    failed: bool = False
    diff: str = ""


C = TypeVar("C", contravariant=True)


@dataclass(frozen=True)
class Tool(Generic[C]):
    """`run` takes the context and the arguments as JSON. A `UserError` becomes a failed result."""

    spec: ToolSpec
    run: Callable[[C, str], Awaitable[str | Result]]


def tool(function: Callable[..., Awaitable[str | Result]], *, basic: bool = False) -> Tool[Any]:
    hints = get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())[1:]
    fields: list[Any] = [
        (p.name, hints[p.name]) if p.default is p.empty else (p.name, hints[p.name], p.default)
        for p in parameters
    ]
    arguments_type = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
    (schema,), components = msgspec.json.schema_components([arguments_type], ref_template="{name}")
    description = " ".join((function.__doc__ or "").split())

    async def run(context: Any, arguments: str) -> str | Result:
        try:
            given = msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any] | None) or {}
            # Models write null for an argument that they mean to leave out.
            present = {name: value for name, value in given.items() if value is not None}
            values = msgspec.convert(present, arguments_type, strict=False)
        except msgspec.DecodeError as error:
            expected = ", ".join(p.name + ("" if p.default is p.empty else "?") for p in parameters)
            raise UserError(
                f"Bad arguments: {error}. Call {function.__name__}({expected}) with JSON."
            ) from error
        return await function(context, **msgspec.structs.asdict(values))

    return Tool(ToolSpec(function.__name__, description, _plain(schema, components), basic), run)


def basic_tool(function: Callable[..., Awaitable[str | Result]]) -> Tool[Context]:
    """A file, shell or web tool: a backend with its own loop uses its own instead."""
    return tool(function, basic=True)


def _plain(schema: dict[str, Any], components: dict[str, Any]) -> dict[str, Any]:
    """The schema in the subset that every provider takes: no references, no null, no extras."""
    if "$ref" in schema:
        return _plain(components[schema["$ref"]], components)
    if "anyOf" in schema:
        return _plain(next(option for option in schema["anyOf"] if option.get("type") != "null"), components)
    plain = {key: schema[key] for key in ("type", "enum", "required") if schema.get(key)}
    plain.setdefault("type", "string")
    if "items" in schema:
        plain["items"] = _plain(schema["items"], components)
    if "properties" in schema:
        plain["properties"] = {name: _plain(item, components) for name, item in schema["properties"].items()}
    return plain
