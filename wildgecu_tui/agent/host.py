"""Our policy and tools, as lent to a backend that runs its own loop."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wildgecu_tui.access.action import Action
from wildgecu_tui.access.policy import Policy
from wildgecu_tui.access.sandbox import Confinement
from wildgecu_tui.home.env import variables
from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.tools.registry import TOOLS

_EFFECTS = {tool.spec.name: tool.effect for tool in TOOLS}


@dataclass
class TurnHost:
    permissions: Policy
    fill: Callable[[Call, Message], Awaitable[None]]

    @property
    def workdir(self) -> Path:
        return self.permissions.workdir

    @property
    def deny_rules(self) -> list[str]:
        return self.permissions.deny

    @property
    def is_planning(self) -> bool:
        return self.permissions.mode() == "plan"

    def confinement(self) -> Confinement:
        return self.permissions.confinement()

    async def screen(self, tool: str, subject: str) -> None:
        await self.permissions.screen(_action(tool, subject))

    async def expect(self, tool: str, subject: str) -> None:
        action = _action(tool, subject)
        if action.effect == "write":
            action = replace(action, subject=str(self.permissions.resolve(subject)))
        await self.permissions.before(action)

    async def permit(self, tool: str, subject: str, *, diff: str = "", reason: str = "") -> None:
        from wildgecu_tui.tools.download import locate

        action = _action(tool, subject, reason, diff)
        look_up = partial(locate, variables(self.permissions.home)) if action.effect == "fetch" else None
        await self.permissions.permit(action, look_up)

    async def ask(self, questions: list[Question]) -> dict[str, str]:
        agent = self.permissions.speaker or self.permissions.home
        answer = await self.permissions.ask(Approval(agent.name, "ask", "", questions=questions))
        return answer.answers if answer and answer.decision != "no" else {}

    async def run_call(self, call: Call) -> Message:
        result = Message("tool", call_id=call.id)
        await self.fill(call, result)
        return result


def _action(tool: str, subject: str, reason: str = "", diff: str = "") -> Action:
    """The action of an external agent's own call.

    It has the effect of our tool of that name, but our sandbox cannot confine it.
    """
    effect = _EFFECTS.get(tool, "change")
    return Action(tool, effect, subject, reason, diff, unconfined=effect == "command")
