"""Decides whether a call may go ahead, asking the user where the rules do not say."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import rules
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Approval
from wildgecu_tui.protocol.requests import AnswerApproval

# Gives None when there is nobody to ask.
Approver = Callable[[Approval], Awaitable[AnswerApproval | None]]


class Denied(UserError):
    pass


@dataclass
class Permissions:
    home: Home  # the agent whose permissions these are: `always` is saved in its config
    workdir: Path
    allow: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    yes: bool = False
    approver: Approver | None = None
    granted: list[str] = field(default_factory=list)  # the session's own list, which outlives the turn
    denied: list[str] = field(default_factory=list)  # for each refused call, the rule that matches just it
    speaker: Home | None = None  # the delegate that is making the calls, if any

    def for_delegate(self, delegate: Home, deny: list[str]) -> "Permissions":
        """The same permissions and records, less what the delegate's own config denies."""
        return replace(self, speaker=delegate, deny=[*self.deny, *deny])

    async def check(
        self, tool: str, subject: str = "", *, free: bool = False, diff: str = "", reason: str = ""
    ) -> None:
        """Return if the call may go ahead; else raise `Denied`. A `free` call only a deny rule stops."""
        rule = rules.exact(tool, subject)
        if denying := rules.denying(self.deny, tool, subject):
            raise self.refuse(rule, f"Denied by the rule {denying}. Do not try another way.")
        if free or self.yes or rules.allows([*self.allow, *self.granted], tool, subject):
            return
        approval = Approval((self.speaker or self.home).name, tool, subject, reason, diff, rule)
        answer = await self.approver(approval) if self.approver else None
        if answer is None:
            raise self.refuse(rule, "Denied: this needs the user's approval, and there is nobody to ask.")
        if answer.decision == "no":
            raise self.refuse(rule, "Denied by the user. Do not try another way.")
        if answer.decision in ("session", "always"):
            self.granted.append(rule)
        if answer.decision == "always":
            rules.save_allowed(self.home, rule)

    def refuse(self, rule: str, message: str) -> Denied:
        if rule not in self.denied:
            self.denied.append(rule)
        return Denied(message)
