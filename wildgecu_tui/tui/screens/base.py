"""What every tab and every dialog is built on."""

from typing import Any, ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.reactive import Reactive
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from wildgecu_tui.text import printable
from wildgecu_tui.tui.app_base import AppBase, TabBase
from wildgecu_tui.tui.widgets.key_bar import KeyBar
from wildgecu_tui.tui.widgets.sidebar import FOLDS_UNDER, Sidebar
from wildgecu_tui.tui.widgets.tab_bar import TabBar

T = TypeVar("T")


class _QuickScreen(Screen[T]):
    """Leaves out two passes over the whole screen, which Textual makes although nothing changes in them."""

    focused = Reactive[Widget | None](None, repaint=False)  # the two widgets repaint themselves
    _last_theme = ""

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        """Restyle only if the theme changed while it was hidden. A new screen has just been styled."""
        event.refresh_styles = self._last_theme not in ("", self.app.theme)
        self._last_theme = self.app.theme


class TabScreen(TabBase, _QuickScreen[None]):
    """The tab bar, the agents and the keys, around a body that a subclass composes and fills."""

    app: AppBase
    SIDEBAR: ClassVar[bool] = True

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Fill the body. This is called when the tab shows, and when the agent or a watched thing changes."""

    def compose(self) -> ComposeResult:
        _mark_width(self)
        yield TabBar()
        with Horizontal(id="frame"):
            if self.SIDEBAR:
                yield Sidebar()
            with Vertical(id="body"):
                yield from self.compose_body()
        yield KeyBar()

    def repaint(self) -> None:
        self.repaint_frame()
        self.call_later(self._reload)

    def repaint_frame(self) -> None:
        self.query(TabBar).refresh()
        for sidebar in self.query(Sidebar):
            sidebar.repaint()

    def _compositor_refresh(self) -> None:
        """Skip Textual's needless paints: during a batch of updates, and just before a full repaint."""
        if self.app._batch_count or self._repaint_required:
            self.check_idle()
        else:
            super()._compositor_refresh()

    def _reload(self) -> None:
        with self.app.reporting():
            self.reload()


class Dialog(ModalScreen[T | None], _QuickScreen[T | None]):
    """A titled box over the tab. Esc dismisses it with None."""

    app: AppBase
    CLICK_OUTSIDE_CLOSES: ClassVar[bool] = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", "Cancel")]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def unsaved(self) -> str:
        """What quitting now would lose, as a sentence."""
        return ""

    def compose(self) -> ComposeResult:
        _mark_width(self)
        with Vertical(id="dialog") as box:
            box.border_title = Content(printable(self.heading))
            yield from self.compose_body()
        yield KeyBar()

    def finish(self, result: T | None) -> None:
        """Dismiss the dialog. A second call, from a key that was still on its way, does nothing."""
        if self.app.screen is self:
            self.dismiss(result)

    def on_click(self, event: events.Click) -> None:
        # The second half of a double click must not close what the first half opened.
        if self.CLICK_OUTSIDE_CLOSES and event.chain == 1:
            parts = self.query("#dialog, KeyBar, Toast")
            if not any(part.region.contains_point(event.screen_offset) for part in parts):
                self.action_cancel()

    def action_cancel(self) -> None:
        self.finish(None)


def _mark_width(screen: Screen[Any]) -> None:
    """Set the width's CSS class early. Textual sets it after the first layout, which costs a second one."""
    screen.add_class("-narrow" if screen.app.size.width < FOLDS_UNDER else "-wide", update=False)
