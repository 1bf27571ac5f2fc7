"""What the screens share and may ask of the app. It imports no screen, so every screen can import it."""

import sqlite3
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from subprocess import Popen
from typing import Any, ClassVar, cast

from textual.app import App
from textual.events import Event
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import Worker

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import sessions
from wildgecu_tui.store.db import connect
from wildgecu_tui.text import printable
from wildgecu_tui.tui.chat.conversations import Conversations
from wildgecu_tui.tui.link import EngineLink
from wildgecu_tui.tui.team import Team


class TabBase(Screen[None]):
    """What the app asks of the tab that is showing."""

    WATCHES: ClassVar[tuple[str, ...]] = ()  # the kinds of `Changed` that call for a `repaint`

    def note(self, change: Changed) -> None:
        """The app calls this for each change while the tab shows, before any `repaint` that follows."""

    def repaint(self) -> None:
        raise NotImplementedError

    def repaint_frame(self) -> None:
        """Repaint only what all tabs have: the tab bar and the sidebar."""
        raise NotImplementedError


class AppBase(App[None]):
    DEFAULT_MODE = "Chat"

    def __init__(self, home: Home, started: Popen[bytes] | None = None) -> None:
        super().__init__()
        self.db = connect(home)
        self.engine = EngineLink(home, started)
        self.chats = Conversations(self.db, self.engine)
        self.team = Team(home)
        self.holds_back: Callable[[Event], bool] | None = None  # An open form sets it, to keep keys in order.
        self.sought_run = 0  # the run that the Tasks tab is to go to next

    @property
    def home(self) -> Home:
        """The current agent."""
        return self.team.current

    @property
    def tab(self) -> TabBase:
        """The tab that is showing, maybe under a dialog."""
        if self.screen_stack:  # On quitting, the screens are gone a moment before the workers are.
            self._tab = cast(TabBase, self.screen_stack[0])
        return self._tab

    async def on_event(self, event: Event) -> None:
        if not (self.holds_back and self.holds_back(event)):
            await super().on_event(event)

    def on_unmount(self) -> None:
        self.db.close()

    def action_do(self, name: str) -> None:
        """Run the function of that name in the module `actions`."""
        raise NotImplementedError

    async def action_show_tab(self, title: str) -> None:
        if title != self.current_mode:
            await self.switch_mode(title)
            self.tab.repaint()

    def action_show_run(self, run_id: int) -> None:
        """Go to that run on the Tasks tab."""
        self.sought_run = run_id
        if self.current_mode == "Tasks":
            self.tab.repaint()
        else:
            self.call_later(self.action_show_tab, "Tasks")

    async def run_command(self, text: str) -> None:
        """Go to the chat, and run a slash command there."""
        await self.action_show_tab(self.DEFAULT_MODE)
        self.tab.call_later(self.tab.run_action, f"command({text!r})")

    def select_agent(self, name: str) -> None:
        """Switch to the agent of that name, and stay on the tab that is showing."""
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
        """Repaint whatever shows the change. A screen calls this to show its own change without delay."""
        agent = self.home
        self.tab.note(change)
        if change.was:
            renamed = Home(agent.root, change.agent)
            self.chats.follow_rename(change.was, renamed)
            self.team.current = renamed if agent.name == change.was else agent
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
        """Show a toast. Unlike in Textual, its text is not read as markup by default."""
        super().notify(printable(message), title=title, severity=severity, timeout=timeout, markup=markup)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an expected failure as a toast, and go on."""
        try:
            yield
        except (UserError, OSError, sqlite3.Error) as error:
            self.notify(explain(error), severity="error", timeout=10)

    def attempt(self, work: Coroutine[Any, Any, object]) -> Worker[None]:
        """Run the work in the background, where it may wait for dialogs. An expected failure is a toast."""

        async def run() -> None:
            with self.reporting():
                await work

        return self.run_worker(run())
