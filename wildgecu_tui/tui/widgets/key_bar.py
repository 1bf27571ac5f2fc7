"""The bottom line: the keys that work now."""

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.tui.drawing.lines import hint

_GAP = Content("  ")
_LAST = {"f1": 1, "ctrl+q": 2}


class KeyBar(Widget):
    """Replaces Textual's footer, which is slow: it mounts a widget for each key whenever the focus moves."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        shown: dict[object, Content] = {}
        active = sorted(self.screen.active_bindings.values(), key=lambda it: _LAST.get(it.binding.key, 0))
        for node, binding, enabled, _ in active:
            if binding.show and enabled and binding.description:
                key, press = self.app.get_key_display(binding), f"app.simulate_key({binding.key!r})"
                shown.setdefault((node, binding.action), hint(key, binding.description, press))
        hints = list(shown.values())
        # Keys are dropped until the rest fit. The last two stay: Help, which lists them all, and Quit.
        while len(hints) > 2 and _GAP.join(hints).cell_length > self.size.width:
            del hints[-3]
        return _GAP.join(hints)
