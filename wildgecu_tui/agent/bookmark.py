"""How a run waits for the user and holds nothing: it stops at the call that asks, and marks the place."""

from msgspec import Struct
from msgspec.structs import replace

from wildgecu_tui.access.policy import Denied
from wildgecu_tui.protocol.events import Approval
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.store.messages import Message

TRY_AGAIN = "This needs the user, who has been asked. End your turn now, and try it again after the answer."


class Postponed(Denied):
    """The user has been asked. A call that can be paused is left open, and any other fails with this."""

    def __init__(self) -> None:
        super().__init__(TRY_AGAIN)


class Bookmark(Struct):
    """Where a paused turn stands. A delegate's call is known by its whole path."""

    question: Approval | None = None
    open_calls: dict[str, list[Message]] = {}  # each with the steps that its delegate has taken so far
    answers: list[tuple[Approval, AnswerApproval]] = []

    async def approve(self, approval: Approval) -> AnswerApproval:
        """The run's approver. An answer counts only for just what the user was shown."""
        for entry in self.answers:
            shown, answer = entry
            if shown.call and replace(shown, id="") == approval:
                # The answer is kept until its call ends, since the call may pause again for another question.
                return answer
            if not shown.call and _wish(shown) == _wish(approval):
                self.answers.remove(entry)
                return answer
        self.question = self.question or approval
        raise Postponed

    def answer(self, given: AnswerApproval) -> bool:
        """Keep the answer to the question. False if its call failed, since it could not be paused."""
        assert self.question
        is_open = self.question.call in self.open_calls
        self.answers.append((self.question if is_open else replace(self.question, call=""), given))
        self.question = None
        return is_open

    def close(self, call: str) -> None:
        self.answers = [entry for entry in self.answers if entry[0].call != call]


def _wish(approval: Approval) -> object:
    """The parts of an approval that stay the same when a model repeats a call."""
    return approval.agent, approval.tool, approval.subject, approval.diff, approval.rule, approval.questions
