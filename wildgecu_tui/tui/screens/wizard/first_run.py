"""First run: another tool's agents if there are any, a model, then the interview if there is no soul yet."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.setup import Plan
from wildgecu_tui.importing.plan import ImportPlan
from wildgecu_tui.tui.screens.wizard.interview import InterviewStep
from wildgecu_tui.tui.screens.wizard.making import resume
from wildgecu_tui.tui.screens.wizard.moving_in import ImportOfferStep
from wildgecu_tui.tui.screens.wizard.provider import SetupPurpose, SourceStep
from wildgecu_tui.tui.screens.wizard.steps import Step, StepDialog


class FirstRun(StepDialog):
    CLOSE = "Skip setup"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back"),
        Binding("escape", "leave", CLOSE),
    ]

    def __init__(self, imports: Sequence[ImportPlan] = ()) -> None:
        self._imports = imports
        stages = ("Provider", "Model", "Test", *(() if self._has_soul else ("Interview", "Review")))
        super().__init__("Welcome to WildGecu", ("Move in", *stages) if imports else stages)

    @property
    def _has_soul(self) -> bool:
        return bool(read_text(self.app.home.soul_file).strip())

    def first_step(self) -> Step:
        return ImportOfferStep(self._imports, self._source_step) if self._imports else self._source_step()

    def _source_step(self) -> Step:
        return SourceStep(
            SetupPurpose(default=True, then=self._saved),
            "Your agents need a model to think with",
            "Choose where it comes from. You can add others later.",
        )

    def _saved(self, last: Step, plan: Plan) -> None:
        if self._has_soul:
            self.app.notify(plan.saved)
            self.finish(None)
        else:
            last.go(InterviewStep(resume(self.app, self.app.home), plan.saved), final=True)
