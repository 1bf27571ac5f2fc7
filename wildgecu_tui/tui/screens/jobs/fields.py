"""The parts that the editor's forms are made of."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Static, TextArea

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.text import one_line, printable
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.lines import plain
from wildgecu_tui.tui.screens.dialogs import Pick

MODE_LABELS: dict[PermissionMode | None, str] = {
    None: "The agent's",
    "plan": "Plan",
    "ask": "Ask",
    "auto": "Auto",
}


class Field(VerticalGroup):
    """A label and its controls, over a line that explains them or says what is wrong."""

    def __init__(self, label: str, *controls: Widget, about: str = "", id: str | None = None) -> None:
        super().__init__(id=id)
        self.problem = ""
        self._label, self._controls, self._about = label, controls, Content(about)
        self._note = Static(self._about, classes="note")

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(Label(self._label), *self._controls)
        yield self._note

    def on_click(self) -> None:
        """A click on the label goes to the field, which shows its explanation and changes nothing."""
        if not self.has_focus_within:
            self.focus_control()

    def say(self, problem: str = "", about: Content | None = None) -> None:
        self.problem = problem
        self.set_class(bool(problem), "-wrong")
        note = plain(f"✗ {one_line(problem, 300)}", "$error") if problem else about or self._about
        if note != self._note.content:
            self._note.update(note)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Show a `UserError` from the block under this field. If there is none, clear the last one."""
        try:
            yield
        except UserError as error:
            self.say(str(error))
        else:
            self.say()

    def focus_control(self) -> None:
        self._controls[0].focus()


class TextLine(Input):
    """A line of text that hides control characters. Its `answer` keeps them unless the text was edited."""

    def __init__(self, original: str = "", placeholder: str = "", classes: str | None = None) -> None:
        self._original, self._shown = original, printable(original).replace("\n", " ")
        super().__init__(self._shown, placeholder, classes=classes)

    @property
    def answer(self) -> str:
        return self._original if self.value == self._shown else self.value.strip()


class TextBox(TextArea):
    """Several lines of text. Up on the first line and Down on the last go to the neighbouring field."""

    def __init__(self, text: str, placeholder: str) -> None:
        super().__init__(text, placeholder=placeholder, highlight_cursor_line=False)

    def action_cursor_up(self, select: bool = False) -> None:
        if self.navigator.is_first_wrapped_line(self.cursor_location) and not select:
            self.screen.focus_previous()
        else:
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location) and not select:
            self.screen.focus_next()
        else:
            super().action_cursor_down(select)


class Picker(Button):
    """A value that is chosen from a long list. `blank` is shown while the value is empty."""

    app: AppBase

    class Changed(Message):
        pass

    def __init__(self, value: str, blank: str, ask: Callable[[str], Pick[str]]) -> None:
        self.value, self._blank, self._ask = value, blank, ask
        super().__init__(self._caption())

    def on_button_pressed(self) -> None:
        self.app.push_screen(self._ask(self.value), self._take)

    def _take(self, value: str | None) -> None:
        if value is not None:
            self.value = value
            self.label = self._caption()
            self.refresh(layout=True)
            self.post_message(self.Changed())

    def _caption(self) -> Content:
        return Content(f"{one_line(self.value or self._blank, 60)} ▾")
