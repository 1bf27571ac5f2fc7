"""The bottom line: the keys that work now."""

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.tui.drawing.lines import clickable

_GAP = "  "


class KeyBar(Widget):
    """One widget, where Textual's footer mounts one for each key whenever the focus moves."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        shown: dict[object, Content] = {}
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and enabled and binding.description:
                key = (self.app.get_key_display(binding), "bold $primary")
                hint = Content.assemble(key, " ", binding.description)
                shown.setdefault(
                    (node, binding.action), clickable(hint, f"app.simulate_key({binding.key!r})")
                )
        hints = list(shown.values())
        # The last two are Help, which lists the others, and Quit.
        while len(hints) > 2 and sum(hint.cell_length + len(_GAP) for hint in hints) > self.size.width + 2:
            del hints[-3]
        return Content(_GAP).join(hints)
