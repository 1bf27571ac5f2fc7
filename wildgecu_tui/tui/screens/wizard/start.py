"""The wizard that makes an agent or interviews one again, and its first steps: a name and a model."""

from textual.app import ComposeResult
from textual.widgets import Button, Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import resolve, short_name
from wildgecu_tui.home.setup import Plan, model_choices
from wildgecu_tui.tui.screens.dialogs import Choice
from wildgecu_tui.tui.screens.wizard.fields import Finder, LineInput
from wildgecu_tui.tui.screens.wizard.interview import InterviewStep
from wildgecu_tui.tui.screens.wizard.making import Making, resume
from wildgecu_tui.tui.screens.wizard.provider import SetupPurpose, SourceStep
from wildgecu_tui.tui.screens.wizard.ready_made import TemplateStep
from wildgecu_tui.tui.screens.wizard.steps import Step, StepDialog

# These two choices begin with a line break, so that they cannot be mistaken for a model's reference.
_SET_UP, _LATER = "\nset up", "\nlater"
_AHEAD = (
    "Next it interviews you, for about a minute, and drafts its own soul. "
    "Or start from a template. Nothing is written until you press Create."
)


class NameStep(Step):
    STAGE = "Name"

    def __init__(self, making: Making) -> None:
        super().__init__(
            "What is the new agent called?",
            "It gets a soul, a memory and jobs of its own.",
        )
        self._making = making
        self._line = LineInput(making.interview.name, "researcher, coder, travel-scout…")

    def compose_body(self) -> ComposeResult:
        yield self._line
        yield self.status
        yield Static(_AHEAD, classes="muted ahead")

    def compose_buttons(self) -> ComposeResult:
        yield Button("Next", "primary", name="next")

    def on_input_changed(self) -> None:
        self._check()

    def on_input_submitted(self) -> None:
        self.action_next()

    def action_next(self) -> None:
        if self._check():
            self.go(ModelStep(self._making))
        elif not self._line.value.strip():
            self.status.fail("Type a name first.")

    def _check(self) -> bool:
        name = self._making.interview.name = self._line.value.strip()
        try:
            self.app.home.check_new_name(name)
        except UserError as error:
            if name:
                self.status.fail(error)
            else:
                self.status.say("Letters, digits and hyphens.")
            return False
        kept = " Your earlier answers are kept." if self._making.interview.exchanges else ""
        self.status.say(f"✓ {name} is free.{kept}", "$success")
        return True


class ModelStep(Step):
    STAGE = "Model"

    def __init__(self, making: Making) -> None:
        super().__init__(
            f"Which model should {making.interview.name} run on?",
            "It leads the interview too. You can change it later.",
        )
        self._making = making
        self._finder = Finder("Type to filter, or give provider/model", self._choose)

    def compose_body(self) -> ComposeResult:
        yield self._finder
        yield self.status

    def enter(self) -> None:
        known = model_choices(self.app.team.config)
        choices = [Choice(ref, short_name(label), short_name(detail)) for ref, label, detail in known]
        if choices:
            choices.append(Choice(_SET_UP, "Another provider…"))
        else:
            choices = [
                Choice(_SET_UP, "Set up a model…", "there is none yet"),
                Choice(_LATER, "Later", "start from a template or a short form"),
            ]
        self._finder.fill(choices, self._making.interview.model)
        super().enter()

    def on_input_changed(self) -> None:
        self.status.say()

    def _choose(self, ref: str) -> None:
        if ref == _LATER:
            self.go(TemplateStep(self._making))
            return
        if ref == _SET_UP:
            purpose = SetupPurpose(not model_choices(self.app.team.config), self._set_up)
            self.go(SourceStep(purpose, "Where should the model come from?", "All your agents can use it."))
            return
        try:
            if ref:
                resolve(self.app.team.config, ref)
        except UserError as error:
            self.status.fail(error)
        else:
            self._making.interview.model = ref
            self.go(InterviewStep(self._making))

    def _set_up(self, _last: Step, plan: Plan) -> None:
        is_default = model_choices(self.app.team.config)[0][1] == plan.ref
        self._making.interview.model = "" if is_default else plan.ref
        self.dialog.return_to(self)
        self.go(InterviewStep(self._making, plan.saved))


class Wizard(StepDialog):
    """Gives the agent's name if the agent was saved."""

    def __init__(self, agent: Home | None = None) -> None:
        stages = ("Interview", "Review") if agent else ("Name", "Model", "Interview", "Review")
        super().__init__(f"Interview {agent.name}" if agent else "New agent", stages)
        self._making = resume(self.app, agent)

    def first_step(self) -> Step:
        return InterviewStep(self._making) if self._making.agent else NameStep(self._making)
