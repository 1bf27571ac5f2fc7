"""A dialog that leads through steps, and can go back through them."""

from typing import Any, ClassVar, TypeVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Button, Static

from wildgecu_tui.protocol.events import Emit
from wildgecu_tui.protocol.setup import SetupCommand
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.lines import plain, spinner
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.form import TypingDialog
from wildgecu_tui.tui.screens.wizard.making import has_answers

T = TypeVar("T")


class Status(Widget):
    """What a step is waiting for, or what went wrong."""

    _text = Content()
    _busy = False

    def on_mount(self) -> None:
        self.set_interval(0.25, lambda: self._busy and self.refresh())

    def say(self, text: str = "", style: str = "$text-muted") -> None:
        self._text, self._busy = plain(text, style), False
        self.refresh(layout=True)

    def wait(self, text: str) -> None:
        self.say(text)
        self._busy = True

    def fail(self, error: object) -> None:
        self.say(f"✗ {error}", "$error")

    def render(self) -> Content:
        return Content.assemble((f"{spinner()} ", "$primary"), self._text) if self._busy else self._text


class Step(Vertical):
    """One page. Going back removes it, which also cancels its calls to the engine."""

    app: AppBase
    STAGE: ClassVar[str]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(self, heading: str = "", text: str = "") -> None:
        super().__init__()
        self.status = Status()
        self._heading, self._text = heading, text

    @property
    def dialog(self) -> "StepDialog":
        return cast(StepDialog, self.screen)

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def compose_buttons(self) -> ComposeResult:
        yield from ()

    def enter(self) -> None:
        """Take the focus: when it is first shown, and each time that the user comes back to it."""
        self.query("Input, TextArea, OptionList, Button.-primary").first().focus()

    def compose(self) -> ComposeResult:
        if self._heading:
            yield Static(plain(self._heading), classes="heading")
            yield Static(plain(self._text), classes="muted intro")
        with Vertical(classes="page"):
            yield from self.compose_body()
        with Horizontal(classes="buttons"):
            yield Button(self.dialog.CLOSE, action="screen.cancel", classes="close")
            yield Button("Back", action="screen.back", classes="back")
            yield Static(classes="gap")
            yield from self.compose_buttons()

    def go(self, step: "Step", *, final: bool = False) -> None:
        """Go to the next step, and ignore a repeated call. With `final`, the user cannot come back."""
        if self is self.dialog.steps[-1]:
            self.dialog.open(step, final=final)

    async def call(self, command: SetupCommand, answer: type[T], on_event: Emit | None = None) -> T:
        command.env = client_environment()
        return await self.app.engine.call(command, answer, on_event=on_event)

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        """Run the action of this step that the button's `name` gives."""
        if event.button.name:
            await self.run_action(event.button.name)


class StepDialog(TypingDialog[str]):
    CSS_PATH = stylesheet("wizard")
    AUTO_FOCUS = ""
    CLOSE: ClassVar[str] = "Cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back"),
        Binding("escape", "leave", "Close"),
    ]

    def __init__(self, heading: str, stages: tuple[str, ...]) -> None:
        super().__init__(heading)
        self.steps: list[Step] = []
        self.outcome: str | None = None  # the agent's name, once it is saved
        self._stages = stages
        self._trail = Static(id="trail")

    def first_step(self) -> Step:
        raise NotImplementedError

    def unsaved(self) -> str:
        return "Your answers to the interview are not saved." if has_answers(self.app) else ""

    def compose_body(self) -> ComposeResult:
        yield self._trail

    def on_mount(self) -> None:
        self.open(self.first_step())

    def open(self, step: Step, *, final: bool = False) -> None:
        earlier, self.steps = self.steps, [step] if final else [*self.steps, step]
        step.display = False
        step.set_class(len(self.steps) == 1, "-first")
        self.call_later(self._show, earlier if final else [], step)

    def return_to(self, step: Step) -> None:
        kept = self.steps.index(step) + 1
        left, self.steps = self.steps[kept:], self.steps[:kept]
        self.call_later(self._show, left)

    def action_back(self) -> None:
        if len(self.steps) > 1:
            self.return_to(self.steps[-2])

    def action_leave(self) -> None:
        self.finish(self.outcome)

    def check_action(self, action: str, parameters: tuple[Any, ...]) -> bool:
        return {"back": len(self.steps) > 1, "leave": len(self.steps) == 1}.get(action, True)

    async def _show(self, left: list[Step], new: Step | None = None) -> None:
        """Show the current step and remove those in `left` within one frame, so that nothing flashes."""
        for step in left:
            self.workers.cancel_node(step)
        with self.app.batch_update():
            self.set_focus(None)
            box = self.query_one("#dialog")
            if new:
                await box.mount(new)
            current = self.steps[-1]
            for step in box.query_children(Step):
                step.display = step is current
            if current.is_mounted:
                self._mark()
                current.enter()
        # A text area that is removed while the layout still holds it fails to draw.
        self.call_after_refresh(box.remove_children, left)

    def _mark(self) -> None:
        # A step that the trail does not name, such as the wizard's provider, belongs to the one before it.
        named = [step.STAGE for step in self.steps if step.STAGE in self._stages]
        at = self._stages.index(named[-1]) if named else len(self._stages)
        marks = (
            Content.styled(f"✓ {name}", "$text-muted")
            if number < at
            else Content.styled(f"● {name}", "bold $primary")
            if number == at
            else Content.styled(f"○ {name}", "$text-disabled")
            for number, name in enumerate(self._stages)
        )
        self._trail.update(Content.styled(" ── ", "$border-blurred").join(marks))
