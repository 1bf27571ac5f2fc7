"""Our permissions and tools, as lent to a backend that runs its own loop."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from wildgecu_tui.home.rules import PATH_TOOLS
from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.tools.permissions import Permissions

_WRITING = ("write_file", "edit_file")


@dataclass
class TurnHost:
    permissions: Permissions
    fill: Callable[[Call, Message], Awaitable[None]]

    @property
    def workdir(self) -> Path:
        return self.permissions.workdir

    @property
    def deny_rules(self) -> list[str]:
        return self.permissions.deny

    async def screen(self, tool: str, subject: str) -> None:
        if tool in PATH_TOOLS:
            await self.permissions.reach(tool, subject, write=tool in _WRITING)
        else:
            await self.permissions.check(tool, subject, free=True)

    async def permit(self, tool: str, subject: str, *, diff: str = "", reason: str = "") -> None:
        if tool in PATH_TOOLS:
            await self.permissions.check_path(tool, subject, write=tool in _WRITING, diff=diff)
            return
        free = tool == "web_search" or (tool == "fetch_url" and await _is_public(subject))
        await self.permissions.check(tool, subject, free=free, diff=diff, reason=reason)

    async def ask(self, questions: list[Question]) -> dict[str, str]:
        approver, agent = self.permissions.approver, self.permissions.speaker or self.permissions.home
        answer = await approver(Approval(agent.name, "ask", "", questions=questions)) if approver else None
        return answer.answers if answer and answer.decision != "no" else {}

    async def run_call(self, call: Call) -> Message:
        result = Message("tool", call_id=call.id)
        await self.fill(call, result)
        return result


async def _is_public(url: str) -> bool:
    from wildgecu_tui.tools import download

    try:
        addresses = await download.resolve(urlsplit(url).hostname or "")
    except ValueError:
        return False
    return bool(addresses) and all(map(download.is_public, addresses))
