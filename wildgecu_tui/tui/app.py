"""The app: it holds what the screens share, and moves between them."""

import sqlite3
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from subprocess import Popen
from typing import Any, ClassVar, cast

from textual.app import App
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel
from textual.worker import Worker

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.effort import Effort
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import connect
from wildgecu_tui.text import printable
from wildgecu_tui.tui import actions, news, registry
from wildgecu_tui.tui.chat.conversations import Conversations
from wildgecu_tui.tui.link import EngineLink
from wildgecu_tui.tui.look import DARK, LIGHT, stylesheet
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.team import Team
from wildgecu_tui.tui.widgets.sidebar import FOLDS_UNDER


class WildGecuApp(App[None]):
    TITLE = "WildGecu"
    CSS_PATH = [stylesheet("app"), stylesheet("chat")]  # noqa: RUF012
    ENABLE_COMMAND_PALETTE = False
    DEFAULT_MODE = "Chat"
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
        super().__init__()
        self.animation_level = "none"
        self.db = connect(home)
        self.engine = EngineLink(home, started)
        self.chats = Conversations(self.db, self.engine)
        if session_id:
            session = sessions.get(self.db, session_id)
            home = home.agent(session.agent)
            self.chats.open(home, session, model=model, mode=mode)
        else:
            self.chats.open_latest(home, work_dir or "", model, mode)
        self.chats.of(home).first_effort = effort
        self.team = Team(home)
        self._leaving: Worker[None] | None = None
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = LIGHT.name if self.team.config.theme == LIGHT.name else DARK.name
        self.stylesheet.set_variables(self.get_css_variables())
        self._styled_for = self.theme
        for tab in registry.TABS:
            self.add_mode(tab.title, partial(_make_screen, tab.screen))
            # With priority, since a text area has its own use for F6.
            self._bindings.bind(tab.key, f"show_tab({tab.title!r})", show=False, priority=True)

    @property
    def home(self) -> Home:
        """The current agent."""
        return self.team.current

    @property
    def tab(self) -> TabScreen:
        """The tab that is showing, maybe under a dialog."""
        return cast(TabScreen, self.screen_stack[0])

    def on_ready(self) -> None:
        self.run_worker(news.follow_engine(self))
        self.run_worker(news.follow_agenda(self))
        if not (
            self.team.model(self.home) or self.team.config_problem or self.chats.of(self.home).state.model
        ):
            self.call_later(self.run_action, "do('first_run')")

    def on_unmount(self) -> None:
        self.db.close()

    def refresh_css(self, animate: bool = True) -> None:
        """Textual also asks at the start and for each new tab, and would parse every stylesheet again."""
        if self.theme != self._styled_for:
            self._styled_for = self.theme
            super().refresh_css(animate)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("do", "show_tab", "step_agent") or self.screen is self.tab

    def action_do(self, name: str) -> None:
        """Run one of `actions`."""
        self.attempt(getattr(actions, name)(self))

    async def action_quit(self) -> None:
        if self._leaving and self._leaving.is_running:  # a second Ctrl+Q, at the first one's question
            self.exit()
        else:
            self._leaving = self.attempt(actions.leave(self))

    def action_help_quit(self) -> None:
        self.notify("Press Ctrl+Q to quit.")

    async def action_show_tab(self, title: str) -> None:
        if title != self.current_mode:
            await self.switch_mode(title)
            self.tab.repaint()

    def action_step_agent(self, by: int) -> None:
        agents = self.team.agents
        with self.reporting():
            self.select_agent(agents[(agents.index(self.home) + by) % len(agents)].name)

    async def run_command(self, text: str) -> None:
        """Go to the chat, and run a slash command there."""
        await self.action_show_tab(self.DEFAULT_MODE)
        self.tab.call_later(self.tab.run_action, f"command({text!r})")

    def select_agent(self, name: str) -> None:
        """Make it the current agent, on the tab that is showing."""
        self.team.current = self.home.agent(name)
        self.team.reload()
        self.team.outdate_agenda()
        self.tab.repaint()

    def open_chat(self, agent: str, session_id: str | None = None, message_id: int = 0) -> None:
        """Go to the agent's chat: on that session and at that message, where they are given."""
        if session_id:
            conversation = self.chats.open(self.home.agent(agent), sessions.get(self.db, session_id))
            if message_id:
                conversation.seek(message_id)
        self.switch_mode(self.DEFAULT_MODE)
        self.select_agent(agent)

    def announce(self, change: Changed) -> None:
        """Repaint what shows it. The engine announces changes too, but a screen need not wait for that."""
        agent = self.home
        self.tab.note(change)
        if change.what in ("agents", "config"):
            self.team.reload()
            self.chats.keep_only(self.team.agents)
        if change.what in ("agents", "config", "jobs", "runs"):
            self.team.outdate_agenda(change.agent)
        if change.what in self.tab.WATCHES or self.home != agent:
            self.tab.repaint()
        else:
            self.tab.repaint_frame()

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """A toast, whose text is never markup unless asked."""
        super().notify(printable(message), title=title, severity=severity, timeout=timeout, markup=markup)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an expected failure as a toast, and go on."""
        try:
            yield
        except (UserError, OSError, sqlite3.Error) as error:
            self.notify(explain(error), severity="error", timeout=10)

    def attempt(self, work: Coroutine[Any, Any, object]) -> Worker[None]:
        """Run it in the background, `reporting`. It may wait for dialogs with `push_screen_wait`."""

        async def run() -> None:
            with self.reporting():
                await work

        return self.run_worker(run())


def _make_screen(target: str) -> TabScreen:
    return cast(TabScreen, registry.load(target)())
