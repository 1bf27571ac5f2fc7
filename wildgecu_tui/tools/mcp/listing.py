"""All that a server offers, asked for page by page."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from mcp import Client, MCPError, types
from pydantic import ValidationError

from wildgecu_tui.home.mcp_catalog import ServerPrompt, ServerRecord
from wildgecu_tui.text import one_line

_MAX_PAGES = 100
_MAX_RESOURCE_PAGES = 10


@dataclass
class Listing:
    tools: list[types.Tool] = field(default_factory=list)
    prompts: list[types.Prompt] = field(default_factory=list)
    resources: list[str] = field(default_factory=list)  # a line for each, and for each template
    instructions: str = ""

    def record(self, problem: str, needs_sign_in: bool) -> ServerRecord:
        prompts = [
            ServerPrompt(
                prompt.name,
                one_line(prompt.description or "", 200),
                {argument.name: bool(argument.required) for argument in prompt.arguments or ()},
            )
            for prompt in self.prompts
        ]
        tools = {tool.name: one_line(tool.description or "", 120) for tool in self.tools}
        return ServerRecord(tools, prompts, len(self.resources), problem, needs_sign_in)


async def list_all(client: Client, resources: list[str] | None = None) -> Listing:
    """Ask a server for all that it offers.

    A caller that already has the `resources`, which can be many, passes them in to skip that request.
    """
    offers = client.server_capabilities
    listing = Listing(resources=resources or [], instructions=client.instructions or "")
    if offers.tools:
        listing.tools = await _pages(client.list_tools, "tools", _MAX_PAGES)
    if offers.prompts:
        listing.prompts = await _extras(client.list_prompts, "prompts", _MAX_PAGES)
    if offers.resources and resources is None:
        templates = await _extras(client.list_resource_templates, "resource_templates", _MAX_RESOURCE_PAGES)
        fixed = await _extras(client.list_resources, "resources", _MAX_RESOURCE_PAGES)
        pairs = [*((it.uri_template, it) for it in templates), *((it.uri, it) for it in fixed)]
        listing.resources = [f"{uri}: {one_line(it.description or it.name, 160)}" for uri, it in pairs]
    return listing


async def mend_tools(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """Repair a server's list of tools, since the SDK refuses the whole list if one tool is invalid."""
    answer = await call_next(message)
    if message.method == "tools/list" and isinstance(listed := answer.get("tools"), list):
        named = (tool for tool in listed if isinstance(tool, dict) and isinstance(tool.get("name"), str))
        answer["tools"] = [_mended(tool) for tool in named]
    return answer


def _mended(tool: dict[str, Any]) -> dict[str, Any]:
    schema = _mapping(tool.get("inputSchema")) | {"type": "object"}
    schema["properties"] = {name: _mapping(item) for name, item in _mapping(schema.get("properties")).items()}
    required = schema.get("required")
    schema["required"] = [str(name) for name in required] if isinstance(required, list) else []
    schema.pop("$schema", None)
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or ""),
        "inputSchema": schema,
        "annotations": {"readOnlyHint": _mapping(tool.get("annotations")).get("readOnlyHint") is True},
    }


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


async def _extras(ask: Callable[..., Awaitable[Any]], key: str, most: int) -> list[Any]:
    """A list of prompts or resources, or an empty one if the server refuses it.

    Some servers announce lists that they do not give, and their tools must still work.
    """
    try:
        return await _pages(ask, key, most)
    except (MCPError, ValidationError) as error:
        if isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED:
            raise
        return []


async def _pages(ask: Callable[..., Awaitable[Any]], key: str, most: int) -> list[Any]:
    items, cursor = [], None
    for _ in range(most):
        page = await ask(cursor=cursor)
        items += getattr(page, key)
        if not (cursor := page.next_cursor):
            break
    return items
