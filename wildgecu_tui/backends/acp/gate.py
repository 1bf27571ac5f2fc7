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
        self._forbidden: list[str] = []  # the refusals that nobody was asked about
        self._told: set[str] = set()

    async def allows(self, call: AgentCall | None) -> bool:
        """Whether the call may run. Any error counts as a refusal.

        `call` is None for a lent tool, which is allowed here because it is judged when it runs.
        """
        if call is None or call.kind == "think":
            return True
        call.asked, began, screened = True, time.monotonic(), False
        try:
            # A change of mode is refused, since in another mode the agent would stop asking.
            if self._host is None or call.kind == "switch_mode":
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
        """Why calls were refused, to be sent as a prompt, since an ACP refusal cannot carry a reason.

        The user's advice is always included. A rule's reason is included once, and only if the agent
        `gave_up` after the refusal.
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
    """The answer to a permission request. `allowed` is None if the turn was stopped.

    A yes is given for this call only where the agent offers that, so that it goes on asking.
    """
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
