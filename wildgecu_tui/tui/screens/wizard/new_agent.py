"""The wizard that makes an agent, or interviews an existing one again."""

from wildgecu_tui.home.home import Home
from wildgecu_tui.tui.screens.wizard.interview import InterviewStep
from wildgecu_tui.tui.screens.wizard.making import resume
from wildgecu_tui.tui.screens.wizard.start import NameStep
from wildgecu_tui.tui.screens.wizard.steps import Step, StepDialog


class Wizard(StepDialog):
    """Dismissed with the agent's name once that is saved."""

    def __init__(self, agent: Home | None = None) -> None:
        stages = ("Interview", "Review") if agent else ("Name", "Model", "Interview", "Review")
        super().__init__(f"Interview {agent.name}" if agent else "New agent", stages)
        self._making = resume(self.app, agent)

    def first_step(self) -> Step:
        return InterviewStep(self._making) if self._making.agent else NameStep(self._making)
