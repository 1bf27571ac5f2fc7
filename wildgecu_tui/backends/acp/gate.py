"""Answers an agent's requests for permission, by our policy and our user."""

import asyncio
import time
from pathlib import Path

from acp import schema

from wildgecu_tui.access.policy import Denied
from wildgecu_tui.backends.acp.calls import AgentCall
from wildgecu_tui.backends.base import Host, Json
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.diff import proposed_diff
from wildgecu_tui.text import encodable


class PermissionGate:
    def __init__(self, host: Host | None) -> None:
        self._host = host
        self._advice: list[str] = []  # the refusals that came with words of the user's
        self._forbidden: list[str] = []  # those that nobody was asked about
        self._told: set[str] = set()

    async def allows(self, call: AgentCall | None) -> bool:
        """Whatever goes wrong is a refusal. None stands for a lent tool, which is judged when it runs."""
        if call is None or call.kind == "think":
            return True
        call.asked, began, screened = True, time.monotonic(), False
        try:
            if self._host is None or call.kind == "switch_mode":  # in another mode it would stop asking
                raise UserError("Denied: that is not possible here.")
            for tool, subject in call.may_do():  # nobody is asked about a call of which a part is forbidden
                await self._host.screen(tool, subject)
            screened = True
            await self._permit(self._host, call)
        except Exception as error:
            call.refusal = explain(error)
            if not screened:
                self._forbidden.append(call.refusal)
            elif isinstance(error, Denied) and error.has_advice:
                self._advice.append(call.refusal)
            return False
        finally:
            call.began += time.monotonic() - began
        return True

    def reasons(self, *, gave_up: bool) -> str:
        """The protocol's no has no place for a reason, so this follows as a prompt.

        The user's words always do. A rule's do once, and only to an agent that gave up at the no.
        """
        untold = [it for it in dict.fromkeys(self._forbidden) if gave_up and it not in self._told]
        reasons, self._advice, self._forbidden = [*untold, *self._advice], [], []
        self._told.update(untold)
        return "\n".join(reasons)

    async def _permit(self, host: Host, call: AgentCall) -> None:
        for tool, subject in call.actions():
            diff = await asyncio.to_thread(_diff_of, call, subject, host.workdir)
            if call.approved.get((tool, subject)) != diff:  # opencode can ask twice about one call
                await host.permit(tool, subject, diff=diff, reason=_reason(call))
                call.approved[tool, subject] = diff


def outcome(options: list[schema.PermissionOption], allowed: bool | None) -> Json:
    """None is for a turn that was stopped. A yes is for this once, so that the agent goes on asking."""
    kinds = ("allow_once", "allow_always") if allowed else ("reject_once", "reject_always")
    chosen = next((it.option_id for kind in kinds for it in options if it.kind == kind), None)
    if allowed is None or chosen is None:
        return {"outcome": {"outcome": "cancelled"}}
    return {"outcome": {"outcome": "selected", "optionId": chosen}}


def _diff_of(call: AgentCall, path: str, folder: Path) -> str:
    edits = (edit for edit in call.edits if edit.path == path)
    return "\n".join(proposed_diff(folder / path, edit.old_text, edit.new_text) for edit in edits)


def _reason(call: AgentCall) -> str:
    if call.kind in ("delete", "move"):
        return f"It wants to {call.kind} this file."
    return encodable(str(call.arguments.get("description") or call.arguments.get("justification") or ""))
