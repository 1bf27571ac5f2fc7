"""The dialogs that complete an answer to an approval: an agent's questions, or the reason for a no."""

from typing import Protocol

from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.protocol.requests import Decision
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens.dialogs import AskText, Choice, Pick
from wildgecu_tui.tui.widgets.approval_box import ApprovalBox

_PLACEHOLDER = "Choose, or type your own answer"


class Answerable(Protocol):
    """A chat, or a run that waits."""

    def answer(
        self,
        approval: Approval,
        decision: Decision,
        answers: dict[str, str] | None = None,
        *,
        rule: str = "",
        reason: str = "",
    ) -> None: ...


def respond(app: AppBase, asker: Answerable, event: ApprovalBox.Answered) -> None:
    """Send the choice that was made in the box, after asking for any answers or reason that it needs."""
    if event.approval.questions and event.decision != "no" and not event.answers:
        app.attempt(ask(app, asker, event.approval))
    elif event.with_reason:
        app.attempt(ask_why(app, asker, event.approval))
    else:
        asker.answer(event.approval, event.decision, event.answers, rule=event.rule)


async def ask(app: AppBase, conversation: Answerable, approval: Approval) -> None:
    """Ask the approval's questions one by one. Esc at any of them leaves the approval open."""
    answers = {}
    for question in approval.questions:
        answer = await _ask_one(app, f"{approval.agent} asks", question)
        if answer is None:
            return
        answers[question.text] = answer
    conversation.answer(approval, "once", answers)


async def ask_why(app: AppBase, conversation: Answerable, approval: Approval) -> None:
    """Ask for a reason, and deny with it. Esc leaves the approval open."""
    text = f"{approval.agent} is told why, or what to do instead."
    if (reason := await app.push_screen_wait(AskText("Deny, and say why", text, ok="Deny"))) is not None:
        conversation.answer(approval, "no", reason=reason)


async def _ask_one(app: AppBase, heading: str, question: Question) -> str | None:
    if not question.options:
        return await app.push_screen_wait(AskText(heading, question.text))
    chosen: list[str] = []
    while True:
        options = dict.fromkeys([*question.options, *chosen])
        choices = [Choice(option, option, "✓ chosen" if option in chosen else "") for option in options]
        done = [Choice("", "Done", ", ".join(chosen))] if chosen else []
        dialog = Pick(heading, [*done, *choices], text=question.text, placeholder=_PLACEHOLDER, other=str)
        answer = await app.push_screen_wait(dialog)
        if answer is None or not question.multiple:
            return answer
        if not answer:
            return ", ".join(chosen)
        chosen = [option for option in chosen if option != answer] if answer in chosen else [*chosen, answer]
