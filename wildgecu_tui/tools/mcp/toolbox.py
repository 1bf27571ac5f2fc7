"""The MCP tools of one turn. If they are too many to send, the model loads them with `find_tools`."""

import math
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from wildgecu_tui.access.action import Action, Effect
from wildgecu_tui.backends.base import ToolSpec
from wildgecu_tui.errors import UserError
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import clip, one_line, plural
from wildgecu_tui.tools.mcp.schema import acceptable, tool_name
from wildgecu_tui.tools.ranking import best_first
from wildgecu_tui.tools.tool import Context, Result, Tool

if TYPE_CHECKING:
    from wildgecu_tui.tools.mcp.connection import ServerConnection

Notify = Callable[[str], None]

MAX_SCHEMA_CHARS = 16_000
MAX_TOOLS = 40
READ_RESOURCE = "read_resource"
_FIND_TOOLS = "find_tools"
_FOUND_AT_ONCE = 6
_FOUND_LINE = re.compile(r"^- (mcp__[\w-]+):", re.MULTILINE)
_MAX_DESCRIPTION = 2000
_MAX_INSTRUCTIONS = 2000
_INDEX_CHARS = 1500  # for all servers' tool names together, and again for their instructions


@dataclass
class ServerTools:
    name: str
    instructions: str
    tools: list[Tool[Context]]


@dataclass(frozen=True)
class Toolbox:
    servers: list[ServerTools] = field(default_factory=list)
    room: float = math.inf  # for schemas, in characters

    @cached_property
    def tools(self) -> dict[str, Tool[Context]]:
        """All that can be called, whether or not its schema was sent."""
        return {tool.spec.name: tool for server in self.servers for tool in server.tools}

    def left_out(self, messages: Sequence[Message]) -> set[str]:
        """The names of the tools whose schemas are not sent.

        A tool is sent for as long as `messages` show that it was found or called, up to `MAX_TOOLS` of the
        latest.
        """
        if not self.is_crowded:
            return set()
        searches, known = set(), list[str]()
        for message in messages:
            searches |= {call.id for call in message.calls if call.name == _FIND_TOOLS}
            known += [call.name for call in message.calls]
            known += _FOUND_LINE.findall(message.content) if message.call_id in searches else []
        own = self.tools
        latest_first = [name for name in dict.fromkeys(reversed(known)) if name in own]
        return set(own) - set(latest_first[:MAX_TOOLS])

    def only(self, wanted: Callable[[str], bool]) -> "Toolbox":
        servers = (replace(s, tools=[t for t in s.tools if wanted(t.spec.name)]) for s in self.servers)
        return replace(self, servers=[server for server in servers if server.tools])

    def blamed(self, refusal: str, sent: Sequence[ToolSpec]) -> str | None:
        """The tool that a provider's refusal points at, by its name or its place, if it is one of these."""
        places = re.findall(r"(?:tools|function_declarations)[.\[](\d+)", refusal)[-1:]
        named = [*re.findall(r"mcp__[\w-]+", refusal), *(s.name for p in places for s in sent[int(p) :][:1])]
        return next((name for name in named if name in self.tools), None)

    def notes(self) -> str:
        """What the end of the system prompt says about the servers."""
        crowded, share, parts = self.is_crowded, self._share, []
        for server in self.servers:
            text = clip(server.instructions.strip(), share if crowded else _MAX_INSTRUCTIONS)
            if crowded:
                names = ", ".join(tool.spec.name.split("__", 2)[-1] for tool in server.tools)
                count = plural(len(server.tools), "tool")
                text = f"{count}, to load with {_FIND_TOOLS}: {one_line(names, share)}\n{text}"
            if text.strip():
                parts.append(f"\n\n# From the MCP server {server.name}\n\n{text.strip()}")
        return "".join(parts)

    @cached_property
    def is_crowded(self) -> bool:
        specs = [tool.spec for tool in self.tools.values()]
        return self.room < math.inf and (
            len(specs) > MAX_TOOLS or len(msgspec.json.encode(specs)) > self.room
        )

    def find(self, query: str) -> str:
        own = self.tools
        found = best_first(query, {name: tool.spec.description for name, tool in own.items()})
        if not found:
            return (
                f"No tool matches. Try other words, or one of these names: {one_line(', '.join(own), 6000)}"
            )
        loaded, others = found[:_FOUND_AT_ONCE], found[_FOUND_AT_ONCE:]
        lines = [f"- {name}: {one_line(own[name].spec.description, 160)}" for name in loaded]
        if others:
            lines.append(f"These match less well, and are not loaded: {one_line(', '.join(others), 600)}")
        for server in self.servers:
            if len(server.instructions) > self._share and any(t.spec.name in loaded for t in server.tools):
                lines.append(f"{server.name} says: {one_line(server.instructions, _MAX_INSTRUCTIONS)}")
        return "\n".join(["You can call these now:", *lines])

    @property
    def _share(self) -> int:
        return max(20, _INDEX_CHARS // max(1, len(self.servers)))


def tools_of(connection: "ServerConnection", notify: Notify) -> Iterator[tuple[str, Tool[Context]]]:
    """Each tool as ours, with the name that its server gives it."""
    for listed in connection.tools:
        effect: Effect = "query" if listed.annotations and listed.annotations.read_only_hint else "change"
        yield (
            listed.name,
            _tool(connection, listed.name, listed.description, listed.input_schema, effect, notify),
        )
    if connection.listing.resources and all(tool.name != READ_RESOURCE for tool in connection.tools):

        async def read(values: dict[str, Any]) -> Result:
            return await connection.read(str(values.get("uri") or ""))

        description = f"Read a resource of {connection.name}. Without `uri`, list them."
        schema = {"properties": {"uri": {"type": "string"}}}
        yield READ_RESOURCE, _tool(connection, READ_RESOURCE, description, schema, "query", notify, read)


def _tool(
    connection: "ServerConnection",
    name: str,
    description: str | None,
    schema: object,
    effect: Effect,
    notify: Notify,
    work: Callable[[dict[str, Any]], Awaitable[Result]] | None = None,
) -> Tool[Context]:
    parameters, true_names = acceptable(schema)
    spec = ToolSpec(tool_name(connection.name, name), clip(description or name, _MAX_DESCRIPTION), parameters)

    async def run(context: Context, arguments: str) -> Result:
        try:
            given = msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any] | None) or {}
        except msgspec.DecodeError as error:
            raise UserError(f"Bad arguments: {error}. Call {spec.name} with a JSON object.") from error
        values = {true_names.get(key, key): value for key, value in given.items()}
        shown = msgspec.json.format(msgspec.json.encode(values), indent=0).decode()
        reason = f"Calls {name} on the MCP server {connection.name}. A kept rule covers any arguments."
        await context.permissions.permit(Action(spec.name, effect, shown, reason, whole_tool=True))
        try:
            return await (work(values) if work else connection.use(name, values))
        finally:
            connection.report(notify)

    return Tool(spec, run, effect)
