"""What a tool is, and the doorway that each of its calls goes through.

A tool is a typed async function with a docstring, which declares its action with `@does`. The function is
called only with the policy's permit, so it cannot forget to ask.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, get_type_hints
from weakref import WeakValueDictionary

import msgspec

from wildgecu_tui.access.action import Action, Effect
from wildgecu_tui.access.policy import Policy
from wildgecu_tui.backends.base import ToolSpec
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Attachment
from wildgecu_tui.tools.look_alikes import true_name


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
    def permissions(self) -> Policy: ...

    async def grounded_search(self, query: str) -> str | None:
        """The answer of a provider's own web search, or None where no provider is set up for it."""


class Result(msgspec.Struct):
    """What a tool returns if it has more than text. Only `text` and `images` go to the model."""

    text: str
    failed: bool = False
    diff: str = ""
    confined: bool = False
    images: list[Attachment] = []

    @classmethod
    def of_image(cls, image: Attachment) -> "Result":
        return cls("This is an image.", images=[image])


C = TypeVar("C", contravariant=True)


@dataclass(frozen=True)
class Tool(Generic[C]):
    """`run` takes the context and the arguments as JSON. A `UserError` becomes a failed result."""

    spec: ToolSpec
    run: Callable[[C, str], Awaitable[str | Result]]
    effect: Effect = "change"


# These two take the context, then the action or its permit, then the call's arguments by name.
Describe = Callable[..., Awaitable[Action]]
Work = Callable[..., Awaitable[str | Result]]

_writers: WeakValueDictionary[tuple[Path, object], asyncio.Lock] = WeakValueDictionary()


def does(
    effect: Effect, subject: str = "", describe: Describe | None = None, *, basic: bool = False
) -> Callable[[Work], Tool[Any]]:
    """Make a function a tool. Its parameters, after the context and the permit, are the schema.

    `subject` names the parameter that rules are matched against. `describe` checks the call and adds to its
    action what an approval should show. A backend with its own loop uses its own tool for a `basic` one.
    """

    def make(work: Work) -> Tool[Any]:
        spec, read = signature(work, skip=2, basic=basic)

        async def run(context: Context, arguments: str) -> str | Result:
            values = read(arguments)
            action = Action(spec.name, effect, values.get(subject, ""))
            async with _queue(context.permissions, action):
                if subject and effect in ("read", "write"):
                    values[subject] = await asyncio.to_thread(true_name, context.workdir, action.subject)
                    action = replace(action, subject=values[subject])
                permit = await context.permissions.permit(
                    action, describe and partial(describe, context, **values)
                )
                return await work(context, permit, **values)

        return Tool(spec, run, effect)

    return make


def _queue(policy: Policy, action: Action) -> AbstractAsyncContextManager[object]:
    """A lock on a file that is being edited, so that each approval of parallel edits shows a true diff."""
    if action.effect != "write":
        return nullcontext()
    return _writers.setdefault((policy.resolve(action.subject), policy.approver), asyncio.Lock())


def signature(function: Work, *, skip: int, basic: bool) -> tuple[ToolSpec, Callable[[str], dict[str, Any]]]:
    """What a model is told of the function, and a reader of the arguments that a model writes for it."""
    hints = get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    fields: list[Any] = [
        (p.name, hints[p.name]) if p.default is p.empty else (p.name, hints[p.name], p.default)
        for p in parameters
    ]
    arguments_type = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
    (schema,), components = msgspec.json.schema_components([arguments_type], ref_template="{name}")
    description = " ".join((function.__doc__ or "").split())

    def read(arguments: str) -> dict[str, Any]:
        try:
            given = msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any] | None) or {}
            # Models write null for an argument that they mean to leave out.
            present = {name: value for name, value in given.items() if value is not None}
            return msgspec.structs.asdict(msgspec.convert(present, arguments_type, strict=False))
        except msgspec.DecodeError as error:
            expected = ", ".join(p.name + ("" if p.default is p.empty else "?") for p in parameters)
            raise UserError(
                f"Bad arguments: {error}. Call {function.__name__}({expected}) with JSON."
            ) from error

    return ToolSpec(function.__name__, description, _plain(schema, components), basic), read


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
