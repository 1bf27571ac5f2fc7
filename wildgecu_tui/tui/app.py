"""The app: its tabs, its themes, and the keys that work everywhere."""

import asyncio
import gc
from functools import partial
from importlib import import_module
from subprocess import Popen
from typing import ClassVar, cast

from textual.binding import Binding, BindingType
from textual.worker import Worker

from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import Effort, PermissionMode
from wildgecu_tui.store import sessions
from wildgecu_tui.tui import actions, news, registry
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.look import DARK, LIGHT, stylesheet
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.widgets.sidebar import FOLDS_UNDER

_SETTLE_SECONDS = 0.5


class WildGecuApp(AppBase):
    TITLE = "WildGecu"
    CSS_PATH = [stylesheet("app"), stylesheet("chat")]  # noqa: RUF012
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (FOLDS_UNDER, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+o", "do('pick_agent')", "Agents"),
        Binding("ctrl+n", "do('new_agent')", "New agent"),
        Binding("ctrl+up", "step_agent(-1)", show=False),
        Binding("ctrl+down", "step_agent(1)", show=False),
        Binding("ctrl+p", "do('palette')", "Commands"),
        Binding("f1", "do('show_help')", "Help"),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    ]

    def __init__(
        self,
        home: Home,
        *,
        model: str = "",
        work_dir: str | None = None,
        session_id: str | None = None,
        started: Popen[bytes] | None = None,
        mode: PermissionMode | None = None,
        effort: Effort | None = None,
    ) -> None:
        super().__init__(home, started)
        self.animation_level = "none"
        if session_id:
            session = sessions.get(self.db, session_id)
            home = self.team.current = home.agent(session.agent)
            self.chats.open(home, session, model=model, mode=mode)
        else:
            self.chats.open_latest(home, work_dir or "", model, mode)
        self.chats.of(home).first_effort = effort
        self._leaving: Worker[None] | None = None
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = LIGHT.name if self.team.config.theme == LIGHT.name else DARK.name
        self.stylesheet.set_variables(self.get_css_variables())
        self._styled_for = self.theme
        for tab in registry.TABS:
            self.add_mode(tab.title, partial(_make_screen, tab.screen))
            # The tabs' keys have priority, or a focused text area would take F6 for itself.
            self._bindings.bind(tab.key, f"show_tab({tab.title!r})", show=False, priority=True)

    def on_ready(self) -> None:
        self.call_after_refresh(self._after_first_frame)

    def _after_first_frame(self) -> None:
        if not gc.isenabled():
            gc.freeze()  # What the start has loaded stays for good, so no collection need go through it.
            gc.enable()
            self.run_worker(_load_markdown())
        self.run_worker(news.follow_engine(self))
        self.run_worker(news.follow_agenda(self))
        if not (
            self.team.model(self.home) or self.team.config_problem or self.chats.of(self.home).state.model
        ):
            self.call_later(self.run_action, "do('first_run')")

    def refresh_css(self, animate: bool = True) -> None:
        """Restyle only for a new theme. Textual would also parse all stylesheets again for each new tab."""
        if self.theme != self._styled_for:
            self._styled_for = self.theme
            super().refresh_css(animate)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("do", "show_tab", "show_run", "step_agent") or self.screen is self.tab

    def action_do(self, name: str) -> None:
        """Run the function of that name in the module `actions`."""
        self.attempt(getattr(actions, name)(self))

    async def action_quit(self) -> None:
        if self._leaving and self._leaving.is_running:  # A second Ctrl+Q quits without an answer.
            self.exit()
        else:
            self._leaving = self.attempt(actions.leave(self))

    def action_help_quit(self) -> None:
        self.notify("Press Ctrl+Q to quit.")

    def action_step_agent(self, by: int) -> None:
        agents = self.team.agents
        with self.reporting():
            self.select_agent(agents[(agents.index(self.home) + by) % len(agents)].name)


async def _load_markdown() -> None:
    """Load the Markdown parser once the start is over, so that the first reply need not wait for it."""
    await asyncio.sleep(_SETTLE_SECONDS)
    await asyncio.to_thread(import_module, "wildgecu_tui.tui.drawing.markdown")


def _make_screen(target: str) -> TabScreen:
    return cast(TabScreen, registry.load(target)())
