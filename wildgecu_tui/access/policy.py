"""The one judge of whether an action is free, asks the user, or is refused."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from wildgecu_tui.access import keeping, outside_text, sandbox
from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.access.addresses import canonical, is_listed, is_public_name
from wildgecu_tui.access.guard import Guard, Zone, without_links
from wildgecu_tui.access.processes import Processes
from wildgecu_tui.access.repository import steers_git
from wildgecu_tui.errors import UserError
from wildgecu_tui.home import manual, rules
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import PermissionMode, strictest
from wildgecu_tui.protocol.events import Approval
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import encodable

# An approver puts a question to the user. It gives None when there is nobody to ask.
Approver = Callable[[Approval], Awaitable[AnswerApproval | None]]
Describer = Callable[[Action], Awaitable[Action]]

_PLANNING = "Denied: this is plan mode, in which nothing may change. Put this step in your plan."
_STEERS_GIT = "Git runs what this file says, outside the sandbox."
_UNLISTED = "A confined command wants to reach this host, which is not in permissions.hosts."
_MADE_UP = "The model made this address up after reading text from outside, so it could carry data out."


class Denied(UserError):
    has_advice = False  # the user said what to do instead


@dataclass
class Policy:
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
    _: KW_ONLY
    mode: Callable[[], PermissionMode] = lambda: "ask"  # the user can change it during a turn
    writable: list[str] = field(default_factory=list)
    readable: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    history: Callable[[], list[Message]] = list  # all that led to the call, in the delegating turns too
    waited: Callable[[float], None] = lambda _: None  # hears how many seconds each question stood open
    record: Callable[[Action], Awaitable[None]] | None = None  # takes a checkpoint before a change
    call: str = ""  # the id of the tool call that is being judged
    processes: Processes = field(default_factory=Processes)  # where the commands that it permits are run
    # It is told whether the call's command is confined, and is given its last lines.
    show_output: Callable[[bool, str], None] = lambda _confined, _lines: None

    def for_delegate(self, delegate: Home, deny: list[str], mode: PermissionMode | None = None) -> "Policy":
        """The same permissions and records, less what the delegate's own config takes away."""
        return replace(
            self,
            speaker=delegate,
            deny=[*self.deny, *deny],
            mode=lambda: strictest(self.mode(), mode or "auto"),
        )

    async def permit(self, action: Action, describe: Describer | None = None) -> Permit:
        """Judge the action, asking the user where that is needed. A no is raised as `Denied`.

        `describe` fills in what takes work to find out, once nothing forbids the action outright.
        """
        permit = await self._judge(action, describe)
        await self.before(permit.action)
        return permit

    async def before(self, action: Action) -> None:
        """Take a checkpoint before an action that may change files. In plan mode none can."""
        if self.record and action.effect in ("write", "command", "change") and self.mode() != "plan":
            await self.record(action)

    async def _judge(self, action: Action, describe: Describer | None) -> Permit:
        named, action = action, await self.screen(action)
        if describe:
            screened, action = action, await describe(action)
            if (action.subject, action.unconfined) != (screened.subject, screened.unconfined):
                named, action = action, await self.screen(action)
        if action.effect == "command":
            return await self._permit_command(action)
        if action.effect == "write" and await asyncio.to_thread(
            steers_git, Path(action.subject), self.folder
        ):
            permit = await self._approved(replace(action, reason=_STEERS_GIT), exactly=True)
        elif (why := await self._why_it_asks(action)) is None:
            return Permit(action)
        else:
            permit = await self._approved(replace(action, reason=why or action.reason))
        # An approval can wait for hours. The mode can change meanwhile, and a link can be put in the way.
        if permit.asked and (await self.screen(named)).subject != action.subject and _on_path(action):
            raise UserError(f"{named.subject} leads somewhere else now. Call {action.tool} again.")
        return permit

    async def screen(self, action: Action) -> Action:
        """The action with its path resolved, unless the guard, a deny rule or the mode refuses it.

        It never asks.
        """
        if _on_path(action):
            path, _ = await self.reach(action.tool, action.subject, write=action.effect == "write")
            action = replace(action, subject=str(path))
        else:
            if action.effect == "fetch":
                action = replace(action, subject=str(canonical(action.subject)))
            self._apply_deny_rules(action.tool, encodable(action.subject), keeping.own_rule(action))
        if self.mode() == "plan" and (action.effect in ("note", "write", "change") or action.unconfined):
            raise self._forbid(keeping.own_rule(action), _PLANNING)
        return action

    async def reach(self, tool: str, path_text: str, *, write: bool) -> tuple[Path, Zone]:
        return await asyncio.to_thread(self.reach_now, tool, path_text, write=write)

    def reach_now(self, tool: str, path_text: str, *, write: bool) -> tuple[Path, Zone]:
        """The resolved path and its zone, unless the home guard or a deny rule refuses it. Never asks."""
        path = self.resolve(path_text)
        rule = rules.exact(tool, encodable(str(path)))
        zone = Guard.survey(self.home, self.speaker or self.home).zone(path)
        if zone == "closed" or (write and zone == "skills"):
            raise self._forbid(
                rule,
                f"Denied: {path_text} belongs to WildGecu's home folder. File tools reach only your "
                "workspace there, and can read your skills. No approval changes that.",
            )
        for spelling in (str(path), os.path.normpath(self._absolute(path_text))):
            self._apply_deny_rules(tool, spelling, rule)
        return path, zone

    async def ask(self, approval: Approval) -> AnswerApproval | None:
        started, approval.call = time.monotonic(), self.call
        try:
            return await self.approver(approval) if self.approver else None
        finally:
            self.waited(time.monotonic() - started)

    def is_readable(self, path: Path) -> bool:
        return self._among(path, [".", *self.readable, *self.writable])

    def unattended(self) -> "Policy":
        """A copy for reading on an agent's behalf. It asks nobody, and a no does not block the turn."""
        return replace(self, approver=None, denied=[], forbidden=[])

    @property
    def folder(self) -> Path:
        """The working folder, with no link left in its path."""
        return self.resolve(".")

    def resolve(self, path_text: str) -> Path:
        """The absolute path, with no link left in it."""
        return without_links(self.workdir, path_text)

    async def guard(self) -> Guard:
        return await asyncio.to_thread(Guard.survey, self.home, self.speaker or self.home)

    def refuse(self, rule: str, message: str) -> Denied:
        if rule not in self.denied:
            self.denied.append(rule)
        return Denied(message)

    async def _why_it_asks(self, action: Action) -> str | None:
        """None if the action is free.

        Else why it asks, which is empty where the action's own reason says so.
        """
        match action.effect:
            case "read" | "write":
                return await self._why_a_path_asks(Path(action.subject), write=action.effect == "write")
            case "fetch":
                return self._why_an_address_asks(action)
            case "connect":
                listed = is_listed(action.subject, self.hosts, public=is_public_name(action.subject))
                return None if listed else ""
            case "hand_over":
                return "" if action.needs_consent else None
            case "look" | "note":
                return None
        return ""

    async def _why_a_path_asks(self, path: Path, *, write: bool) -> str | None:
        inside = path.is_relative_to(self.folder)
        if not write:
            free = (
                self.is_readable(path)
                or path.is_relative_to(manual.FOLDER)
                or (await self.guard()).zone(path) == "skills"
            )
        elif self.mode() == "auto":
            free = inside or self._among(path, self.writable)
        else:
            free = inside and self._in_workspace
        return None if free else "" if inside else "This is outside the working folder."

    def _why_an_address_asks(self, action: Action) -> str | None:
        if self.mode() == "ask":
            return None if action.public else ""
        host = urlsplit(action.subject).hostname or ""
        if is_listed(host, self.hosts, public=action.public):
            return None
        if not action.public:
            return ""
        history = self.history()
        if action.redirected or not outside_text.holds_outside_text(history):
            return None
        return None if outside_text.was_given(action.subject, history) else _MADE_UP

    async def _permit_command(self, action: Action) -> Permit:
        mode, reason = self.mode(), f"Runs in {self.workdir}"
        if mode != "ask" and action.unconfined:
            reason += ", outside the sandbox"
        elif mode == "plan" or (mode == "auto" and not self._allowed(action)):
            if not (problem := await sandbox.problem()):
                asking = self._after_its_call() if action.background else self
                return Permit(action, confinement=asking.confinement())
            if mode == "plan":
                message = f"Denied: plan mode runs commands only in the sandbox. {problem}"
                raise self._forbid(keeping.own_rule(action), message)
            reason += f", unconfined. {problem}"
        permit = await self._approved(replace(action, reason=action.reason or reason))
        await self.screen(replace(action, unconfined=True))  # the mode may have become plan meanwhile
        return permit

    def confinement(self) -> sandbox.Confinement:
        """The sandbox for one command. An answer about a host lasts as long as that command."""

        async def ask_host(host: str) -> bool:
            try:
                return bool(await self.permit(Action(rules.NETWORK, "connect", host, _UNLISTED)))
            except Denied:
                return False

        return sandbox.Confinement(
            home=self.home,
            workdir=self.folder,
            read_only=self.mode() == "plan",
            writable=self.writable,
            readable=self.readable,
            ask_host=ask_host,
            deny=self.deny,
            speaker=self.speaker,
        )

    def _after_its_call(self) -> "Policy":
        approver = self.approver and partial(self.processes.ask, self.approver)
        return replace(self, approver=approver, waited=lambda _: None)

    def _allowed(self, action: Action, *, exactly: bool = False) -> bool:
        allowing = [*self.allow, *self.granted]
        if action.grants:
            return self.yes or keeping.own_rule(action) + rules.only_as(action.digest) in allowing
        if exactly:
            return self.yes or keeping.own_rule(action) in allowing
        subject = encodable(action.subject)
        return self.yes or rules.allows(allowing, action.tool, subject, self.workdir, action.digest)

    async def _approved(self, action: Action, *, exactly: bool = False) -> Permit:
        """Get a permit from `--yes`, a rule or the user.

        With `exactly`, only a rule for just this action counts.
        """
        if self._allowed(action, exactly=exactly):
            return Permit(action)
        agent = (self.speaker or self.home).name
        approval = keeping.approval(agent, action, self.folder, in_workspace=self._in_workspace)
        approval.wider = [] if exactly else approval.wider
        answer = await self.ask(approval)
        if answer is None or answer.decision == "no":
            denial = self.refuse(approval.rule, keeping.refusal(answer))
            denial.has_advice = bool(answer and answer.reason.strip())
            raise denial
        if kept := approval.kept_by(answer):
            self.granted.append(kept)
            if answer.decision == "always":
                await asyncio.to_thread(rules.save_allowed, self.home, kept)
        return Permit(action, asked=True)

    @property
    def _in_workspace(self) -> bool:
        return self.folder.is_relative_to(os.path.realpath(self.home.workspace))

    def _among(self, path: Path, folders: list[str]) -> bool:
        return any(path.is_relative_to(os.path.realpath(self._absolute(folder))) for folder in folders)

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


def _on_path(action: Action) -> bool:
    return action.effect in ("read", "write")
