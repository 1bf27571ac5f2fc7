"""Putting questions to the user about an approval: a backend's own, or why the answer is no."""

from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.chat.conversation import Conversation
from wildgecu_tui.tui.screens.dialogs import AskText, Choice, Pick

_PLACEHOLDER = "Choose, or type your own answer"


async def ask(app: AppBase, conversation: Conversation, approval: Approval) -> None:
    """Esc at any of them leaves the approval open."""
    answers = {}
    for question in approval.questions:
        answer = await _ask_one(app, f"{approval.agent} asks", question)
        if answer is None:
            return
        answers[question.text] = answer
    conversation.answer(approval, "once", answers)


async def ask_why(app: AppBase, conversation: Conversation, approval: Approval) -> None:
    """Esc leaves the approval open."""
    text = f"{approval.agent} is told why, or what to do instead."
    if (reason := await app.push_screen_wait(AskText("Deny, and say why", text))) is not None:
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
