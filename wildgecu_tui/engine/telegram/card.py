"""An approval as a message with buttons. A button that leads to a further question leads to a new card."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from wildgecu_tui.engine.telegram.styled import Styled
from wildgecu_tui.home.rules import exact
from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.protocol.requests import AnswerApproval, Decision
from wildgecu_tui.text import clip, is_clipped, one_line, printable, visible

_MAX_DIFF_CHARS = 10_000
_DECISIONS: dict[str, Decision] = {
    "Yes, once": "once",
    "Yes, for this session": "session",
    "Always": "always",
    "No": "no",
}
_WHY = "No, and say why"
_BACK = "Back"


@dataclass
class Card:
    approval: Approval
    answers: dict[str, str] = field(default_factory=dict)  # to the questions before this one
    step: int = 0
    message_id: int = 0
    wider_rule: str = ""  # set while it asks how long this is to hold
    asks_why: bool = False
    in_run: bool = False

    @property
    def takes_text(self) -> bool:
        return self.asks_why or self.question is not None

    @property
    def question(self) -> Question | None:
        return self.approval.questions[self.step] if self.approval.questions else None

    @property
    def choices(self) -> dict[str, str]:
        """The card's choices, keyed by their buttons' data, which names this card and no other."""
        if self.question:
            labels = self.question.options
        elif self.asks_why:
            labels = ["No"]
        elif self.wider_rule:
            labels = ["Yes, for this session", "Always", _BACK]
        elif is_clipped(self._diff):
            labels = ["No", _WHY]
        else:
            lasting = ["Yes, for this session", "Always", *self._wider] if self.approval.rule else []
            labels = ["Yes, once", *lasting, "No", _WHY]
        return {f"{self.approval.id}:{self.step}:{number}": label for number, label in enumerate(labels)}

    @property
    def buttons(self) -> list[tuple[str, str]]:
        return [(one_line(label, 60) or "…", data) for data, label in self.choices.items()]

    def text(self, heading: Styled | None = None) -> Styled:
        approval, out = self.approval, heading or Styled()
        if question := self.question:
            hint = "Pick one, or type several." if question.multiple else "Pick one, or type your own."
            out.add(printable(question.text), "bold").add("\n")
            return out.add(hint if question.options else "Type your answer.", "italic")
        if self.asks_why:
            return out.add(f"Write why not, and {approval.agent} is told.")
        if self.wider_rule:
            return (
                out.add(f"Allow this for {approval.agent}?", "bold")
                .add("\n")
                .add(visible(self.wider_rule), "pre")
            )
        out.add(f"{approval.agent} wants to {visible(approval.wish)}", "bold")
        if approval.subject:
            out.add("\n").add(visible(approval.subject), "pre")
        if approval.reason:
            out.add("\n" + visible(approval.reason))
        if approval.diff:
            out.add("\n").add(self._diff.rstrip("\n"), "pre", detail="diff")
        if is_clipped(approval.diff):
            out.add("\nThis change is too large to show whole, so it cannot be allowed.", "bold")
        elif is_clipped(self._diff):
            place = "F7 Tasks" if self.in_run else "^r History"
            out.add(f"\nThis change is too large to show here. Allow it in the app, under {place}.", "bold")
        elif approval.rule not in ("", exact(approval.tool, approval.subject)):
            out.add("\nA lasting yes allows ").add(visible(approval.rule), "code")
        return out

    def closed(self, outcome: str) -> Styled:
        """The text that replaces the card's last message once it is closed."""
        return self.text().split()[-1].add("\n\n").add(f"→ {one_line(outcome, 40)}", "bold")

    def choose(self, choice: str) -> "AnswerApproval | Card":
        """The whole answer, or the next card."""
        approval = self.approval
        if not self.question:
            return self._decide(choice)
        answers = self.answers | {self.question.text: choice}
        if self.step + 1 < len(approval.questions):
            return Card(approval, answers, self.step + 1)
        return AnswerApproval(approval.session_id, approval.id, "once", answers)

    def _decide(self, choice: str) -> "AnswerApproval | Card":
        answer = AnswerApproval(self.approval.session_id, self.approval.id, "no")
        if self.asks_why:
            answer.reason = "" if choice == "No" else choice
        elif choice in _DECISIONS:
            answer.decision, answer.rule = _DECISIONS[choice], self.wider_rule
        else:
            wider_rule = self._wider.get(choice, "")
            return replace(self, step=self.step + 1, wider_rule=wider_rule, asks_why=choice == _WHY)
        return answer

    @property
    def _wider(self) -> dict[str, str]:
        return {f"Wider: {visible(wider.label)}": wider.rule for wider in self.approval.wider}

    @cached_property
    def _diff(self) -> str:
        return clip(visible(self.approval.diff.replace("\r\n", "\n")), _MAX_DIFF_CHARS)
