"""The first release's way of writing a tool and of asking for permission, on top of the doorway."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from wildgecu_tui.access.action import Action
from wildgecu_tui.access.policy import Policy
from wildgecu_tui.agent import register
from wildgecu_tui.agent.routing import escalation
from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.agent.turn import Handover, Turn
from wildgecu_tui.tools import scheduling
from wildgecu_tui.tools.tool import Context, Result, Tool, signature

READ_ONLY_TOOLS = [scheduling.list_jobs]


def tool(function: Callable[..., Awaitable[str | Result]], *, basic: bool = False) -> Tool[Any]:
    """A tool that asks for itself, with `check` or `check_path`."""
    spec, read = signature(function, skip=1, basic=basic)

    async def run(context: Context, arguments: str) -> str | Result:
        await context.permissions.screen(Action(spec.name, "look"))
        return await function(context, **read(arguments))

    return Tool(spec, run)


def basic_tool(function: Callable[..., Awaitable[str | Result]]) -> Tool[Context]:
    return tool(function, basic=True)


async def check(
    self: Policy,
    tool: str,
    subject: str = "",
    *,
    free: bool = False,
    diff: str = "",
    reason: str = "",
    whole_tool: bool = False,
) -> None:
    await self.permit(Action(tool, "look" if free else "change", subject, reason, diff, whole_tool))


async def check_path(self: Policy, tool: str, path_text: str, *, write: bool, diff: str = "") -> Path:
    return (await self.permit(Action(tool, "write" if write else "read", path_text, diff=diff))).path


async def stop_delegated(self: Runtime, agent: str) -> None:
    await register.stop(self.work.all("delegation", agent=agent))


async def ask_to_hand_over(turn: Turn, handover: Handover, reason: str) -> None:
    await turn.permissions.permit(escalation(handover, reason))


async def schedule_job(context: Context, name: str, schedule: str, prompt: str) -> str:
    arguments = {"name": name, "schedule": schedule, "prompt": prompt}
    return str(await scheduling.schedule_job.run(context, json.dumps(arguments)))


async def list_jobs(context: Context) -> str:
    return str(await scheduling.list_jobs.run(context, ""))


async def remove_job(context: Context, name: str) -> str:
    return str(await scheduling.remove_job.run(context, json.dumps({"name": name})))
