"""The approvals that a session's turn is waiting for."""

import asyncio
from collections.abc import Callable

from wildgecu_tui.protocol.events import Approval, ApprovalClosed, Emit
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.store.sessions import new_id
from wildgecu_tui.text import is_clipped

_TOO_LARGE = "This change is too large to show whole, so it cannot be allowed. Make it in smaller edits."


class Approvals:
    def __init__(self, emit: Emit, answerable: Callable[[], bool], changed: Callable[[], None]) -> None:
        self._emit, self._answerable, self._changed = emit, answerable, changed
        self._open: dict[str, tuple[Approval, asyncio.Future[AnswerApproval | None]]] = {}

    @property
    def waiting(self) -> bool:
        return bool(self._open)

    async def ask(self, approval: Approval) -> AnswerApproval | None:
        if not self._answerable():
            return None
        approval.id = new_id()
        answer: asyncio.Future[AnswerApproval | None] = asyncio.get_running_loop().create_future()
        self._open[approval.id] = (approval, answer)
        self._emit(approval)
        self._changed()
        try:
            return await answer
        finally:
            del self._open[approval.id]
            self._emit(ApprovalClosed(approval.id))
            self._changed()

    def answer(self, given: AnswerApproval) -> None:
        """Take the first answer to an approval.

        One that keeps a rule also settles the same approval of parallel calls.
        """
        if given.id not in self._open or self._open[given.id][1].done():
            return
        shown, answer = self._open[given.id]
        # A call whose diff was clipped is refused, whichever client answers, since nobody has seen all of it.
        if is_clipped(shown.diff):
            given = AnswerApproval(given.session_id, given.id, "no", reason=given.reason or _TOO_LARGE)
        answer.set_result(given)
        if kept := shown.kept_by(given):
            for twin, other in self._open.values():
                rules = (twin.rule, *(choice.rule for choice in twin.wider))
                if kept in (rule + twin.scope for rule in rules) and not other.done():
                    other.set_result(AnswerApproval(given.session_id, twin.id, "once"))

    def drop_unanswerable(self) -> None:
        if not self._answerable():
            for _, answer in self._open.values():
                if not answer.done():
                    answer.set_result(None)
