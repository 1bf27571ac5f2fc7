"""The Tasks tab: the whole team at work, and the transcript of one run."""

import asyncio
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.protocol.tasks import SayToRun, StopRun
from wildgecu_tui.store import sessions
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import one_line
from wildgecu_tui.tui.chat.conversation import Conversation
from wildgecu_tui.tui.chat.timeline import Timeline
from wildgecu_tui.tui.drawing.lines import plain
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.screens.dialogs import AskText, Confirm
from wildgecu_tui.tui.screens.jobs import run_actions
from wildgecu_tui.tui.screens.jobs.reading import read_aside
from wildgecu_tui.tui.screens.jobs.run_view import RunTranscript, change_keys, outcome
from wildgecu_tui.tui.screens.tasks.new_task import NewTask
from wildgecu_tui.tui.screens.tasks.question import RunQuestion
from wildgecu_tui.tui.screens.tasks.table import TaskHeading, TaskRow, TaskTable, read_rows
from wildgecu_tui.tui.widgets.empty_state import EmptyState

_PAGE = 100
_WHAT_COMES_HERE = (
    "A task is work that an agent does in the background.\n"
    "Start one here, or ask an agent in chat to hand one out.\n"
    "Running jobs show here too."
)


class TasksScreen(TabScreen):
    CSS_PATH = stylesheet("tasks")
    SIDEBAR = False
    WATCHES = ("runs", "agents", "mode")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "new", "New"),
        Binding("enter", "answer", "Answer"),
        Binding("m", "message", "Message"),
        Binding("x", "stop", "Stop"),
        Binding("d", "diff", "Diff"),
        Binding("u", "undo", "Undo"),
        Binding("c", "chat", "Continue in chat"),
        Binding("escape", "back", "Back"),
        Binding("ctrl+t", "details", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = TaskTable()
        self._transcript = RunTranscript(change_keys("d", "u"), classes="pane")
        self._reason = Static(id="reason")
        self._question = RunQuestion()
        self._empty = EmptyState("No tasks yet", _WHAT_COMES_HERE, ("n", "New task"), ("f2", "Chat"))
        self._due = asyncio.Event()
        self._limit = _PAGE
        self._arriving = True
        self._watched: Conversation | None = None

    @property
    def _run(self) -> Run | None:
        return self._table.current.run if self._table.current else None

    def compose_body(self) -> ComposeResult:
        with Vertical(id="tasks"):
            yield Vertical(TaskHeading(self._table), self._table, id="table", classes="pane")
            yield from (self._transcript, self._reason, self._question)
        yield self._empty

    def on_mount(self) -> None:
        self.run_worker(self._keep_reading())
        self.set_interval(0.25, self._spin)
        self.set_interval(1, self._look_again)

    def on_screen_suspend(self) -> None:
        if self.app.tab is not self:
            self._arriving = True
            self._watch_run(None)
            self._transcript.clear()

    def on_descendant_focus(self) -> None:
        self.set_class(self.focused is not self._table, "-reading")

    def reload(self) -> None:
        self._due.set()

    def on_row_list_moved(self) -> None:
        with self.app.reporting():
            self._present()
            self._mark_read()
        if self._table.cursor == len(self._table.rows) - 1 >= self._limit - 1:
            self._limit *= 2
            self._due.set()

    def on_transcript_view_scrolled(self) -> None:
        near_top = self._transcript.scroll_y < self._transcript.size.height
        if near_top and self._watched and self._watched.load_older():
            self._transcript.sync()

    def on_run_question_left(self) -> None:
        self._table.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self._run
        if self.focused is self._question:  # The question takes all letters while it has the focus.
            return action == "details"
        if action in ("diff", "undo"):
            can_undo = run and not run.is_open
            return bool((can_undo or action == "diff") and run_actions.changed_files(self.app, run))
        possible = {
            "answer": run and run.question,
            "message": run and run.is_open and run.session_id,
            "stop": run and run.is_open,
            "chat": run and not run.is_open and run.session_id,
            "back": self.focused is self._transcript,
        }
        return bool(possible.get(action, True))

    def action_new(self) -> None:
        self.app.push_screen(NewTask(), lambda run: self.app.action_show_run(run.id if run else 0))

    def action_answer(self) -> None:
        self.set_focus(self._question)

    def action_back(self) -> None:
        self._table.focus()

    def action_details(self) -> None:
        self._transcript.toggle_details()

    def action_message(self) -> None:
        if self._run:
            self.app.attempt(self._say(self._run))

    def action_stop(self) -> None:
        if self._run:
            self.app.attempt(self._stop(self._run))

    def action_diff(self, _message_id: int = 0) -> None:
        if self._run:
            run_actions.show_diff(self.app, self._run)

    def action_undo(self) -> None:
        if self._run:
            self.app.attempt(run_actions.undo(self.app, self._run))

    def action_chat(self) -> None:
        if self._run:
            run_actions.continue_in_chat(self.app, self._run)

    async def _say(self, run: Run) -> None:
        question = AskText(f"Message to {run.name}", f"{run.agent} reads it before its next step.")
        if text := await self.app.push_screen_wait(question):
            run = await self.app.engine.call(SayToRun(run.id, text), Run)
            when = "once its question is answered" if run.question else "at its next step"
            self.app.notify(f"{run.agent} reads it {when}.", timeout=3)

    async def _stop(self, run: Run) -> None:
        text = f"This ends “{one_line(run.title or run.job)}”, and all the tasks that it started."
        if await self.app.push_screen_wait(Confirm(f"Stop {run.name}", text, yes="Stop", danger=True)):
            await self.app.engine.call(StopRun(run.id), Run)
            self.app.announce(Changed("runs", run.agent))

    def _mark_read(self) -> None:
        """A run that lacked a permission stays unread, since the inbox is where the user can grant it."""
        if self._run and not self._run.denied:
            run_actions.mark_read(self.app, self._run)

    def _spin(self) -> None:
        if self.is_current and self.app.team.activities:
            self._table.refresh()

    def _look_again(self) -> None:
        """Read the runs again, since no event tells of a run's next call or of its cost so far."""
        if self.app.tab is self and any(row.run.status == "running" for row in self._table.rows):
            self._due.set()

    async def _keep_reading(self) -> None:
        while await self._due.wait():
            self._due.clear()
            at_work = {activity.run_id for activity in self.app.team.activities.values()}
            sought, self.app.sought_run = self.app.sought_run, 0
            kept = sought or (self._run.id if self._run and not self._arriving else 0)
            with self.app.reporting():
                read = partial(read_rows, limit=self._limit, at_work=at_work, kept=kept)
                self._paint(await read_aside(self.app.home, read), sought)
            await asyncio.sleep(0.1)  # Runs may end many times a second, and can share a reading.

    def _paint(self, rows: list[TaskRow], sought: int) -> None:
        if self.app.tab is not self:
            return
        arriving, self._arriving = self._arriving, False
        before = self._run
        self._table.show(rows, sought or (rows[0].run.id if rows and arriving else None))
        if before and before.is_open and self._run and self._run.id == before.id:
            self._mark_read()  # A run that ends while the user watches it has been read.
        counts = {
            words: sum(row.run.status == status for row in rows)
            for status, words in (("running", "at work"), ("waiting", "waiting for you"))
        }
        title = " · ".join(f"{count:,} {words}" for words, count in counts.items() if count)
        pane = self.query_one("#table")
        pane.border_title = title or "Nobody is at work"
        pane.styles.height = len(rows) + 3  # The heading and the border take three lines.
        self.set_class(bool(rows), "-filled")
        self._empty.display = not rows
        self._present()
        if rows and (arriving or self.focused is None):
            self._table.focus()

    def _present(self) -> None:
        run = self._run
        self._watch_run(run)
        self._question.show(run)
        self._reason.display = bool(run and run.failed and run.reason)
        if run:
            self._transcript.border_title = Content(f"{one_line(run.name)} · {run.agent}")
            self._transcript.border_subtitle = None if run.is_open else outcome(run)
            self._reason.update(plain(one_line(run.reason, 400), "$warning"))
        self._show_transcript()
        self.refresh_bindings()

    def _watch_run(self, run: Run | None) -> None:
        session_id = run.session_id if run else ""
        if session_id == (self._watched.session_id if self._watched else ""):
            return
        self.app.chats.stop_watching()
        self._watched = None
        if run and (session := sessions.find(self.app.db, session_id)):
            agent = self.app.home.agent(run.agent)
            if run.is_open:
                self._watched = self.app.chats.watch(agent, session)
            else:
                self._watched = Conversation(self.app.db, agent, session)
            self._watched.on_change = self._show_transcript

    def _show_transcript(self) -> None:
        if self.app.tab is not self:
            return
        timeline = self._watched.timeline if self._watched else Timeline()
        if self._run and self._run.question:
            timeline.pause()
        timeline.follow_tasks(self.app.team.agenda.open_runs, self.app.db)
        if timeline is self._transcript.timeline:
            self._transcript.sync_soon()
        else:
            self._transcript.present(timeline)
