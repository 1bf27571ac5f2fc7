"""Decides whether a call may go ahead, asking the user where the rules do not say."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import rules
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Approval
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.text import encodable
from wildgecu_tui.tools.guard import Guard, Zone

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
    forbidden: list[str] = field(default_factory=list)  # those among them that no approval would lift
    speaker: Home | None = None  # the delegate that is making the calls, if any

    def for_delegate(self, delegate: Home, deny: list[str]) -> "Permissions":
        """The same permissions and records, less what the delegate's own config denies."""
        return replace(self, speaker=delegate, deny=[*self.deny, *deny])

    async def check(
        self,
        tool: str,
        subject: str = "",
        *,
        free: bool = False,
        diff: str = "",
        reason: str = "",
        whole_tool: bool = False,
    ) -> None:
        """Return if the call may go ahead; else raise `Denied`. A `free` call only a deny rule stops.

        With `whole_tool`, what the user is offered to keep is a rule for every call of the tool.
        """
        subject = encodable(subject)
        rule = tool if whole_tool else rules.exact(tool, subject)
        self._apply_deny_rules(tool, subject, rule)
        if free or self.yes or rules.allows([*self.allow, *self.granted], tool, subject, self.workdir):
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
            await asyncio.to_thread(rules.save_allowed, self.home, rule)

    async def check_path(self, tool: str, path_text: str, *, write: bool, diff: str = "") -> Path:
        """The resolved path, if the call may go ahead on it; else raise `Denied`."""
        path, zone = await self.reach(tool, path_text, write=write)
        workdir = self.resolve(".")
        inside = path.is_relative_to(workdir)
        if write:
            free = inside and workdir.is_relative_to(os.path.realpath(self.home.workspace))
        else:
            free = inside or zone == "skills"
        reason = "" if inside else "This is outside the working folder."
        await self.check(tool, str(path), free=free, diff=diff, reason=reason)
        # An approval can wait for hours, and a link can be put in the way meanwhile.
        if not free and (await self.reach(tool, path_text, write=write))[0] != path:
            raise UserError(f"{path_text} leads somewhere else now. Nothing was done. Call {tool} again.")
        return path

    async def reach(self, tool: str, path_text: str, *, write: bool) -> tuple[Path, Zone]:
        """The resolved path and its zone, unless the home guard or a deny rule refuses it. Never asks."""
        path = self.resolve(path_text)
        rule = rules.exact(tool, encodable(str(path)))
        zone = (await self.guard()).zone(path)
        if zone == "closed" or (write and zone == "skills"):
            raise self._forbid(
                rule,
                f"Denied: {path_text} belongs to WildGecu's home folder. File tools reach only your "
                "workspace there, and can read your skills. No approval changes that.",
            )
        for spelling in (str(path), os.path.normpath(self._absolute(path_text))):
            self._apply_deny_rules(tool, spelling, rule)
        return path, zone

    def resolve(self, path_text: str) -> Path:
        """The absolute path, with no link left in it."""
        if "\0" in path_text:
            raise UserError("A path cannot hold a NUL character.")
        path = Path(os.path.realpath(self._absolute(path_text)))
        # `realpath` gives up at a loop, and leaves the links after it.
        if any(os.path.islink(each) for each in (path, *path.parents)):  # noqa: PTH114
            raise UserError(f"{path_text} goes through a loop of links.")
        return path

    async def guard(self) -> Guard:
        return await asyncio.to_thread(Guard.survey, self.home, self.speaker or self.home)

    def refuse(self, rule: str, message: str) -> Denied:
        if rule not in self.denied:
            self.denied.append(rule)
        return Denied(message)

    def _forbid(self, rule: str, message: str) -> Denied:
        if rule not in self.forbidden:
            self.forbidden.append(rule)
        return self.refuse(rule, message)

    def _absolute(self, path_text: str) -> Path:
        return self.workdir / os.path.expanduser(path_text)  # noqa: PTH111

    def _apply_deny_rules(self, tool: str, subject: str, rule: str) -> None:
        denying = rules.denying(self.deny, tool, subject)
        if denying is None:
            return
        try:
            rules.parse(denying)
        except UserError as error:
            raise self._forbid(rule, f"Denied until the user mends a deny rule: {error}") from error
        raise self._forbid(rule, f"Denied by the rule {denying}. Do not try another way.")
