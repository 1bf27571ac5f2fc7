"""The controls that the steps share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList, Static, TextArea
from textual.widgets.option_list import Option

from wildgecu_tui.errors import UserError
from wildgecu_tui.text import best_matches, one_line, printable
from wildgecu_tui.tui.screens.dialogs import Choice

T = TypeVar("T")


class Menu(OptionList, Generic[T]):
    """Choices with a detail beside each. A string among them is a heading."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "cursor_down", "Move", key_display="↑↓"),
        Binding("enter", "select", "Choose"),
    ]

    def __init__(self, chosen: Callable[[T], object]) -> None:
        super().__init__()
        self._chosen = chosen
        self._rows: Sequence[Choice[T] | str] = ()

    @property
    def current(self) -> Choice[T] | None:
        row = None if self.highlighted is None else self._rows[self.highlighted]
        return None if isinstance(row, str) else row

    def fill(self, rows: Sequence[Choice[T] | str], current: T | None = None) -> None:
        choices = {number: row for number, row in enumerate(rows) if not isinstance(row, str)}
        width = min(32, max((len(choice.label) for choice in choices.values()), default=0))
        self._rows = rows
        self.set_options(
            Option(Content.styled(row, "$text-muted"), disabled=True)
            if isinstance(row, str)
            else Content.assemble(
                f"{one_line(row.label, 200):<{width}}  ", (one_line(row.detail, 200), "$text-muted")
            )
            for row in rows
        )
        self.highlighted = min(choices, key=lambda number: choices[number].value != current, default=None)

    def on_option_list_option_selected(self) -> None:
        if choice := self.current:
            self._chosen(choice.value)


class Finder(Vertical):
    """A list of names that is filtered by typing. What is typed can be chosen too."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step('cursor_up')", show=False),
        Binding("down", "step('cursor_down')", "Move", key_display="↑↓"),
        Binding("pageup", "step('page_up')", show=False),
        Binding("pagedown", "step('page_down')", show=False),
    ]

    def __init__(self, placeholder: str, chosen: Callable[[str], object]) -> None:
        super().__init__()
        self._input = LineInput(placeholder=placeholder)
        self._menu = Menu(chosen)
        self._menu.can_focus = False
        self._choices: list[Choice[str]] = []

    def compose(self) -> ComposeResult:
        yield self._input
        yield self._menu

    def fill(self, choices: list[Choice[str]], current: str = "") -> None:
        self._choices, typed = choices, self._input.value.strip()
        found = best_matches(typed, choices, lambda choice: choice.label)
        if typed and typed not in (choice.label for choice in found):
            found.append(Choice(typed, typed, "as typed"))
        self._menu.fill(found, None if typed else current)

    def on_input_changed(self) -> None:
        self.fill(self._choices)

    def on_input_submitted(self) -> None:
        self._menu.action_select()

    async def action_step(self, action: str) -> None:
        await self._menu.run_action(action)


class LineInput(Input):
    """An input that handles Enter as a key event. As a binding, Enter could overtake the last letter."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", "Next")]

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.stop()
            await self.action_submit()


class Form(Vertical):
    """Labelled lines. Enter moves on to the next, and from the last one it submits."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(
        self, lines: Sequence[tuple[str, LineInput, Callable[[str], str]]], submit: Callable[[], object]
    ) -> None:
        super().__init__()
        self._lines, self._submit = lines, submit

    def compose(self) -> ComposeResult:
        for label, line, _ in self._lines:
            yield Static(Content(label))
            yield line

    def values(self) -> list[str]:
        """The cleaned value of each line. A line that is not valid gets the focus, and raises `UserError`."""
        cleaned = []
        for _, line, clean in self._lines:
            try:
                cleaned.append(clean(line.value))
            except UserError:
                line.focus()
                raise
        return cleaned

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self._lines[-1][1]:
            self._submit()
        else:
            self.screen.focus_next()


class AnswerBox(TextArea):
    """Enter sends, and Ctrl+J adds a line."""

    @dataclass
    class Sent(Message):
        text: str

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.text = printable("\n".join(event.text.splitlines()))

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            self.post_message(self.Sent(self.text))
        elif event.key in ("ctrl+j", "shift+enter"):
            self.insert("\n")
        else:
            return
        event.stop()
        event.prevent_default()
