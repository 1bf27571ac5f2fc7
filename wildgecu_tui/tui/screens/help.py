"""The keys and the commands, on one page."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from wildgecu_tui.protocol import slash
from wildgecu_tui.tui import registry
from wildgecu_tui.tui.drawing.lines import Block, Line, clickable, indent, plain, wrap
from wildgecu_tui.tui.screens.base import Dialog
from wildgecu_tui.tui.widgets.block_view import BlockView

CHAT_KEYS = [
    ("Enter", "Send. During a turn it steers; /queue keeps it for afterwards"),
    ("Ctrl+J", "Add a line, as Shift+Enter does in some terminals"),
    ("↑ ↓", "Recall earlier prompts"),
    ("Tab", "Complete a /command or an @file"),
    ("!", "Run a shell command of your own, as in !ls"),
    ("Shift+Tab", "Change the mode: ask, plan, auto"),
    ("Ctrl+G", "Edit the draft in $EDITOR"),
    ("Esc", "Close the innermost thing, else stop the turn"),
    ("Ctrl+C", "Copy the selection, else clear the draft, else stop the turn"),
    ("PgUp PgDn", "Scroll. Ctrl+End goes to the end"),
    ("Ctrl+T", "Open or close tool calls and reasoning. A click does one"),
    ("Ctrl+R", "Find an earlier session"),
]
_KEY_WIDTH = 17


class _Section(Block):
    """A title over rows of keys. `presses` gives the key that a click on a row presses, by its label."""

    def __init__(
        self, title: str, rows: list[tuple[str, str]], presses: Mapping[str, str], *, gap: bool = True
    ) -> None:
        super().__init__(gap=gap)
        self.height = len(rows) + 2
        self._title, self._rows, self._presses = title, rows, presses

    def draw(self, width: int) -> list[Line]:
        lines = [Line(Content.styled(self._title, "bold"))]
        for key, what in self._rows:
            label, meaning = plain(key.ljust(_KEY_WIDTH), "$primary"), plain(what)
            if press := self._presses.get(key):
                label, meaning = (clickable(part, f"screen.press({press!r})") for part in (label, meaning))
            text = wrap(meaning, width - _KEY_WIDTH)
            if len(key) >= _KEY_WIDTH:
                lines += [*wrap(label, width), *indent(text, Content(" " * _KEY_WIDTH))]
            else:
                lines += indent(text, Content(" " * _KEY_WIDTH), label)
        return lines


class Help(Dialog[None]):
    CLICK_OUTSIDE_CLOSES = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,f1", "cancel", "Close")]

    def __init__(self) -> None:
        super().__init__("Help")

    def compose_body(self) -> ComposeResult:
        everywhere = [
            (
                f"{registry.TABS[0].key}–{registry.TABS[-1].key}".upper(),
                ", ".join(tab.title for tab in registry.TABS),
            ),
            ("Ctrl+O", "Go to an agent. Ctrl+↑ and Ctrl+↓ step through them"),
            ("Ctrl+N", "Make a new agent"),
            ("Ctrl+P", "Find any command, and switch the theme"),
            ("Ctrl+Q", "Quit"),
        ]
        commands = [
            (f"/{it.name} {it.args}".strip(), it.description) for it in slash.available(self.app.home)
        ]
        view = BlockView()
        view.auto_links = False
        in_chat = self.app.current_mode == self.app.DEFAULT_MODE
        view.blocks = [
            _Section("Everywhere", everywhere, _ctrl_keys("ONPQ"), gap=False),
            *self._tab_keys(),
            _Section("Chat", CHAT_KEYS, _ctrl_keys("GRT") if in_chat else {}),
            _Section("Commands", commands, {}),
        ]
        yield view

    def action_press(self, key: str) -> None:
        """Close the help and press the key, so that the mouse reaches keys that the key bar leaves out."""
        self.finish(None)
        self.app.simulate_key(key)

    def _tab_keys(self) -> list[Block]:
        """The keys of the tab under this dialog, some of which a narrow key bar leaves out."""
        app = self.app
        active = [it.binding for it in app.tab.active_bindings.values() if it.node is not app]
        shown = {app.get_key_display(binding): binding for binding in active if binding.show}
        if not shown or app.current_mode == app.DEFAULT_MODE:
            return []
        rows = [(label, binding.description) for label, binding in shown.items()]
        return [_Section(app.current_mode, rows, {label: binding.key for label, binding in shown.items()})]


def _ctrl_keys(letters: str) -> dict[str, str]:
    return {f"Ctrl+{letter}": f"ctrl+{letter.lower()}" for letter in letters}
