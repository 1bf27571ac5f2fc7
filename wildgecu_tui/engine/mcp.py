"""The engine's side of the `mcp` commands, of servers' prompts, and of the tools that a turn lends out."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress

from msgspec import structs

from wildgecu_tui.backends.external import lending
from wildgecu_tui.engine.engine import Engine, Handlers
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import mcp_catalog
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.mcp_catalog import ServerPrompt, ServerRecord
from wildgecu_tui.home.mcp_entries import find_server
from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.mcp import (
    CallLentTool,
    CheckServer,
    DropServer,
    FinishSignIn,
    LentResult,
    LentTool,
    ListLentTools,
    StartSignIn,
)
from wildgecu_tui.store.messages import Attachment
from wildgecu_tui.tools.mcp.servers import load_sdk


async def _check(engine: Engine, command: CheckServer, _emit: Emit) -> ServerRecord:
    return await engine.runtime.mcp.check(command.name, command.server, command.env or os.environ)


async def _sign_in(engine: Engine, command: StartSignIn | FinishSignIn | DropServer, _emit: Emit) -> str:
    name, env = command.name, command.env or os.environ
    settings = find_server(engine.runtime.settings.config(command.env), name)
    await load_sdk()
    from wildgecu_tui.tools.mcp import sign_in

    if isinstance(command, StartSignIn):
        return await sign_in.start(name, settings, engine.home, env, command.port)
    if isinstance(command, FinishSignIn):
        await sign_in.finish(name, settings, engine.home, env, command.callback)
    elif settings.signs_in:
        await sign_in.forget(name, settings, engine.home, env)
    engine.runtime.mcp.stop(name)
    return ""


async def prompt_attachments(
    engine: Engine, home: Home, environ: Mapping[str, str] | None, command: str, args: str
) -> list[Attachment]:
    """The text and images of the prompt that a slash command names, or nothing if it names none.

    It is `server:prompt`, `mcp__server__prompt`, or just `prompt` where only one server has such a one.
    """
    if command.startswith("mcp__"):
        command = command.removeprefix("mcp__").replace("__", ":", 1)
    elif len(same := [c for c in mcp_catalog.prompts_of(home) if c.partition(":")[2] == command]) == 1:
        command = same[0]
    runtime, config = engine.runtime, engine.runtime.settings.config(environ)
    own = mcp_catalog.servers_of(config, runtime.settings.agent_config(home, environ).mcp)
    names = [name for name in own if command.startswith(mcp_catalog.command_name(name, ""))]
    for connection in await runtime.mcp.connect(config, environ or os.environ, lambda _: None, names):
        if connection.problem:
            raise UserError(f"The MCP server {connection.name} {connection.problem}.")
        for prompt in connection.record().prompts:
            if mcp_catalog.command_name(connection.name, prompt.name) == command:
                result = await connection.prompt(prompt.name, _arguments(prompt, command, args))
                images = (structs.replace(it, name=f"{command} {it.name}") for it in result.images)
                return [Attachment(f"prompt {command}", f"Follow this prompt.\n\n{result.text}"), *images]
    return []


def _arguments(prompt: ServerPrompt, command: str, text: str) -> dict[str, str]:
    """Read a prompt's arguments, given in order or as `name=value`.

    The last takes all the words that are left.
    """
    words = text.split()
    with suppress(ValueError):  # A lone apostrophe is not a quote, so such a text stays split at its spaces.
        words = shlex.split(text)
    pairs = (word.partition("=") for word in words)
    values = {name: value for name, equals, value in pairs if equals and name in prompt.arguments}
    rest = [word for word in words if "=" not in word or word.partition("=")[0] not in values]
    unset = [name for name in prompt.arguments if name not in values]
    if len(prompt.arguments) == 1 and unset and len(rest) > 1:
        rest = [text.strip()]
    elif len(rest) > len(unset) > 0:
        rest[len(unset) - 1 :] = [" ".join(rest[len(unset) - 1 :])]
    values |= zip(unset, rest, strict=False)
    if missing := [name for name, required in prompt.arguments.items() if required and name not in values]:
        raise UserError(f"/{command} needs {', '.join(missing)}. Write /{command} {prompt.usage}.")
    return values


async def _use_lent_tool(
    _engine: Engine, command: ListLentTools | CallLentTool, _emit: Emit
) -> list[LentTool] | LentResult | str:
    return await lending.find(command.token).answer(command)


HANDLERS: Handlers = {
    CheckServer: _check,
    **dict.fromkeys((StartSignIn, FinishSignIn, DropServer), _sign_in),
    **dict.fromkeys((ListLentTools, CallLentTool), _use_lent_tool),
}
