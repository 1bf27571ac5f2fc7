"""What a waiting run asks, at the foot of the Tasks tab and of the inbox."""

from textual.message import Message

from wildgecu_tui.protocol.events import Approval, Changed
from wildgecu_tui.protocol.requests import AnswerApproval, Decision
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.protocol.tasks import as_run_answer, question_of
from wildgecu_tui.store import runs
from wildgecu_tui.store.runs import Run
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.chat.questions import respond
from wildgecu_tui.tui.widgets.approval_box import ApprovalBox


class RunQuestion(ApprovalBox):
    """A waiting run's question. It takes keys only once the user goes to it, and Esc leaves it unanswered."""

    app: AppBase
    SESSION = "This run"

    class Left(Message):
        """The focus is to go back to the list."""

    def __init__(self) -> None:
        super().__init__(None)
        self._run_ids: dict[str, int] = {}  # by question id, since a dialog may answer an earlier question
        self._shown_question: Approval | None = None

    @property
    def listening(self) -> bool:
        return self.has_focus

    def show(self, run: Run | None) -> None:
        question_id = run.question.get("id") if run else None
        if question_id == (self._shown_question.id if self._shown_question else None):
            return
        if self.has_focus:  # Keys that were meant for one question must not answer the next.
            self.post_message(self.Left())
        # The run is read again, since a list holds its runs without the diffs of their questions.
        self._shown_question = question_of(runs.get(self.app.db, run.id)) if run and question_id else None
        if run and self._shown_question:
            self._run_ids[self._shown_question.id] = run.id
            self.present(self._shown_question, 1)
        else:
            self.display = False

    def wait_for_quiet(self) -> None:
        """This box needs no pause in the typing, since it never takes the focus from something else."""

    def escape(self) -> None:
        self.post_message(self.Left())

    def usage(self) -> str:
        return super().usage().replace("esc denies", "esc goes back") if self.has_focus else "enter answers"

    def on_approval_box_answered(self, event: ApprovalBox.Answered) -> None:
        respond(self.app, self, event)

    def answer(
        self,
        approval: Approval,
        decision: Decision,
        answers: dict[str, str] | None = None,
        *,
        rule: str = "",
        reason: str = "",
    ) -> None:
        given = AnswerApproval("", approval.id, decision, answers or {}, rule, reason)

        async def send() -> None:
            command = as_run_answer(self._run_ids[approval.id], given, client_environment())
            self.app.announce(Changed("runs", (await self.app.engine.call(command, Run)).agent))

        self.post_message(self.Left())
        self.app.attempt(send())
