"""What a waiting run asks, as a message with buttons.

A button names its question, and a reply quotes it. So both still work after any number of restarts.
"""

import re
from dataclasses import dataclass
from typing import Self

from wildgecu_tui.engine.telegram.card import Card
from wildgecu_tui.engine.telegram.styled import Styled
from wildgecu_tui.protocol.requests import Decision
from wildgecu_tui.protocol.tasks import AnswerRun, question_of
from wildgecu_tui.store import runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import Run
from wildgecu_tui.store.task_list import how_to_answer
from wildgecu_tui.text import one_line, printable

_DECISIONS: dict[str, Decision] = {"Yes, once": "once", "Always": "always", "No": "no"}
_BUTTON = re.compile(r"run:(\d{1,18}):(\w+):(\d{1,4})")
_COMMAND = re.compile(r"wildgecu inbox answer (\d{1,18}) --text \S+\s*$")
_MOST_OPTIONS = 20


@dataclass
class RunCard:
    run: Run
    card: Card

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """The card of a run, or None unless the run is waiting."""
        approval = question_of(run)
        return cls(run, Card(approval, in_run=True)) if approval else None

    @classmethod
    def pressed(cls, db: Database, data: str) -> tuple[Self, str] | None:
        """The card of that button and the button's label, if its question is still open."""
        button = _BUTTON.fullmatch(data)
        card = cls._find(db, int(button[1])) if button else None
        return (card, card._choices[data]) if card and data in card._choices else None

    @classmethod
    def quoted(cls, db: Database, text: str) -> Self | None:
        """The card that a reply quotes, if it asks a question that is still open."""
        command = _COMMAND.search(text)
        card = cls._find(db, int(command[1])) if command else None
        return card if card and card.text().split()[-1].text.split() == text.split() else None

    @property
    def buttons(self) -> list[tuple[str, str]]:
        return [(one_line(label, 60) or "…", data) for data, label in self._choices.items()]

    def text(self) -> Styled:
        run, questions = self.run, self.card.approval.questions
        out = Styled().add(f"! {one_line(run.name)} ({run.agent}) waits for you", "bold").add("\n")
        if run.title:
            out.add(one_line(run.title, 200), "italic").add("\n")
        out.add("\n")
        if questions:
            for question in questions:
                out.add(printable(question.text), "bold").add("\n")
                out.add("".join(f"• {printable(option)}\n" for option in question.options))
            out.add("Reply to this message to answer in your own words.", "italic")
        else:
            self.card.text(out)
        return out.add("\n\n").add(how_to_answer(run), "code")

    def closed(self, outcome: str) -> Styled:
        return self.text().split()[-1].add("\n\n").add(f"→ {one_line(outcome, 40)}", "bold")

    def answer(self, choice: str) -> AnswerRun:
        """`choice` is a button's label or, for a question, any text."""
        approval = self.card.approval
        if approval.questions:
            return AnswerRun(self.run.id, text=choice, question_id=approval.id)
        return AnswerRun(self.run.id, _DECISIONS[choice], question_id=approval.id)

    @property
    def _choices(self) -> dict[str, str]:
        approval = self.card.approval
        if approval.questions:
            labels = approval.questions[0].options[:_MOST_OPTIONS] if len(approval.questions) == 1 else []
        else:
            labels = [label for label in self.card.choices.values() if label in _DECISIONS]
        return {f"run:{self.run.id}:{approval.id}:{number}": label for number, label in enumerate(labels)}

    @classmethod
    def _find(cls, db: Database, run_id: int) -> Self | None:
        return next((cls.of(run) for run in runs.select(db, "WHERE id = ?", run_id)), None)
