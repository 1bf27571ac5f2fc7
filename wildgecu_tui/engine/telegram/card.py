"""An approval as a message with buttons. One that asks questions has a card for each in turn."""

from dataclasses import dataclass, field

from wildgecu_tui.engine.telegram.styled import Styled
from wildgecu_tui.home.rules import exact
from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.protocol.requests import AnswerApproval, Decision
from wildgecu_tui.text import clip, one_line, printable, visible

_MAX_DIFF_CHARS = 10_000
_DECISIONS: dict[str, Decision] = {
    "Yes, once": "once",
    "Yes, for this session": "session",
    "Always": "always",
    "No": "no",
}


@dataclass
class Card:
    approval: Approval
    answers: dict[str, str] = field(default_factory=dict)  # to the questions before this one
    step: int = 0
    message_id: int = 0

    @property
    def question(self) -> Question | None:
        return self.approval.questions[self.step] if self.approval.questions else None

    @property
    def choices(self) -> dict[str, str]:
        """By the data of their buttons, which name this card and no other."""
        if self.question:
            labels = self.question.options
        else:
            labels = list(_DECISIONS) if self.approval.rule else ["Yes, once", "No"]
        return {f"{self.approval.id}:{self.step}:{number}": label for number, label in enumerate(labels)}

    @property
    def buttons(self) -> list[tuple[str, str]]:
        return [(one_line(label, 60) or "…", data) for data, label in self.choices.items()]

    def text(self) -> Styled:
        approval, out = self.approval, Styled()
        if question := self.question:
            hint = "Pick one, or type several." if question.multiple else "Pick one, or type your own."
            out.add(printable(question.text), "bold").add("\n")
            return out.add(hint if question.options else "Type your answer.", "italic")
        out.add(f"{approval.agent} wants to use {visible(approval.tool)}", "bold")
        if approval.subject:
            out.add("\n").add(visible(approval.subject), "pre")
        if approval.reason:
            out.add("\n" + visible(approval.reason))
        if approval.diff:
            diff = clip(visible(approval.diff.replace("\r\n", "\n")), _MAX_DIFF_CHARS)
            out.add("\n").add(diff.rstrip("\n"), "pre", detail="diff")
        if approval.rule not in ("", exact(approval.tool, approval.subject)):
            out.add("\nA lasting yes allows ").add(visible(approval.rule), "code")
        return out

    def closed(self, outcome: str) -> Styled:
        """What its last message becomes."""
        return self.text().split()[-1].add("\n\n").add(f"→ {one_line(outcome, 40)}", "bold")

    def choose(self, choice: str) -> "AnswerApproval | Card":
        """The whole answer, or the card of the next question."""
        approval = self.approval
        if not self.question:
            return AnswerApproval(approval.session_id, approval.id, _DECISIONS[choice])
        answers = self.answers | {self.question.text: choice}
        if self.step + 1 < len(approval.questions):
            return Card(approval, answers, self.step + 1)
        return AnswerApproval(approval.session_id, approval.id, "once", answers)
