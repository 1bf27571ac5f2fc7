"""The three questions that any screen may ask: yes or no, one of a list, a line of text."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Button, Input, OptionList, Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.text import best_matches, one_line, printable
from wildgecu_tui.tui.screens.base import Dialog

T = TypeVar("T")


class Confirm(Dialog[bool]):
    """Asks yes or no, and gives None for Esc. With `danger`, the focus starts on the safe button."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "answer(True)", "Yes"),
        Binding("n", "answer(False)", "No"),
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(
        self, heading: str, text: str, *, yes: str = "Yes", no: str = "Cancel", danger: bool = False
    ) -> None:
        super().__init__(heading)
        self._text, self._yes, self._no, self._danger = text, yes, no, danger

    def compose_body(self) -> ComposeResult:
        yield Static(Content(printable(self._text)))
        with Horizontal(classes="buttons"):
            yield Button(Content(self._no), id="no")
            yield Button(Content(self._yes), "error" if self._danger else "primary", id="yes")

    def on_mount(self) -> None:
        self.query_one("#no" if self._danger else "#yes").focus()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.finish(event.button.id == "yes")

    def action_answer(self, yes: bool) -> None:
        self.finish(yes)


class Choice(NamedTuple, Generic[T]):
    value: T
    label: str
    detail: str = ""


class Pick(Dialog[T]):
    """Gives the value of one choice. Typing filters the list, and with `other` can be the answer itself."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move('cursor_up')", show=False),
        Binding("down", "move('cursor_down')", "Move", key_display="↑↓"),
        Binding("pageup", "move('page_up')", show=False),
        Binding("pagedown", "move('page_down')", show=False),
        Binding("enter", "choose", "Choose", priority=True),
    ]
    CLICK_OUTSIDE_CLOSES = True
    NOTHING = "Nothing matches."

    def __init__(
        self,
        heading: str,
        choices: Sequence[Choice[T]] = (),
        *,
        text: str = "",
        current: T | None = None,
        placeholder: str = "Type to filter",
        other: Callable[[str], T] | None = None,
    ) -> None:
        super().__init__(heading)
        self._choices, self._text, self._current, self._other = choices, text, current, other
        self._input = Input(placeholder=placeholder)
        self._list = OptionList()
        self._list.can_focus = False
        self._shown: list[Choice[T]] = []
        self._query: str | None = None

    def compose_body(self) -> ComposeResult:
        if self._text:
            yield Static(Content(printable(self._text)), classes="intro")
        yield self._input
        yield self._list

    def find(self, query: str) -> list[Choice[T]]:
        found = best_matches(query, self._choices, lambda choice: choice.label)
        found += [it for it in self._choices if query.lower() in it.detail.lower() and it not in found]
        if self._other and query and all(choice.label != query for choice in found):
            found.append(Choice(self._other(query), query, "as typed"))
        return found

    def present(self, choice: Choice[T], label_width: int) -> Content:
        label = one_line(choice.label, 200).ljust(min(label_width, 32))
        return Content.assemble(label, "  ", (one_line(choice.detail, 200), "$text-muted"))

    def offer(self, choices: Sequence[Choice[T]]) -> None:
        """Show these choices instead. What is typed stays, and so does the cursor."""
        under_cursor = self._shown[self._list.highlighted or 0].value if self._shown else None
        self._choices, self._query = choices, None
        self._filter()
        values = [choice.value for choice in self._shown]
        if under_cursor in values and under_cursor != self._query:
            self._list.highlighted = values.index(under_cursor)

    def on_mount(self) -> None:
        self._filter()

    def on_input_changed(self) -> None:
        self._filter()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(self._shown[event.option_index].value)

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)

    def action_choose(self) -> None:
        # Enter overtakes the keys that were typed just before it, so it goes to the back of their queue.
        self._input.call_later(self._choose)

    def _choose(self) -> None:
        self._filter()
        if self._shown:
            self.finish(self._shown[self._list.highlighted or 0].value)

    def _filter(self) -> None:
        query = self._input.value.strip()
        if query == self._query:
            return
        self._query, self._shown = query, self.find(query)
        width = max((len(choice.label) for choice in self._shown), default=0)
        self._list.set_options(self.present(choice, width) for choice in self._shown)
        if not self._shown:
            self._list.add_option(Content(self.NOTHING)).disable_option_at_index(0)
            return
        values = [choice.value for choice in self._shown]
        self._list.highlighted = values.index(self._current) if self._current in values and not query else 0


class AskText(Dialog[str]):
    """Asks for a line of text. `check` refuses one by raising `UserError`, and `ok` labels the button."""

    def __init__(
        self,
        heading: str,
        text: str = "",
        *,
        value: str = "",
        placeholder: str = "",
        password: bool = False,
        check: Callable[[str], object] = str,
        ok: str = "OK",
    ) -> None:
        super().__init__(heading)
        self._text, self._check, self._ok = text, check, ok
        self._input = Input(value, placeholder, password=password)
        self._problem = Static(classes="error")

    def compose_body(self) -> ComposeResult:
        if self._text:
            yield Static(Content(printable(self._text)), classes="intro")
        yield self._input
        yield self._problem
        with Horizontal(classes="buttons"):
            yield Button("Cancel", action="screen.cancel")
            yield Button(self._ok, "primary", action="screen.submit")

    def on_input_changed(self) -> None:
        self._problem.update()

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        value = self._input.value.strip()
        try:
            self._check(value)
        except UserError as error:
            self._problem.update(Content(printable(str(error))))
            self._input.focus()
        else:
            self.finish(value)
