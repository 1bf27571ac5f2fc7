"""The Inbox tab: what all agents did while the user was away."""

import asyncio
import time
from collections.abc import Awaitable, Hashable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.timer import Timer

from wildgecu_tui.home.schedule_words import day_and_time
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import inbox, runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.inbox import Item
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import one_line, span
from wildgecu_tui.tui.drawing.lines import hint, spread
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.screens.jobs import run_actions
from wildgecu_tui.tui.screens.jobs.reading import read_aside, wall_clock
from wildgecu_tui.tui.screens.jobs.run_view import RunView, change_keys, glyph, outcome, report_with_files
from wildgecu_tui.tui.screens.tasks.question import RunQuestion
from wildgecu_tui.tui.widgets.empty_state import EmptyState
from wildgecu_tui.tui.widgets.row_list import RowList
from wildgecu_tui.tui.widgets.sidebar import FOLDS_UNDER

READ_AFTER_SECONDS = 1.0
_PAGE = 100
_WHAT_COMES_HERE = "When a job or a task has run, its result waits here.\nQuestions and failures come first."


class ItemList(RowList[Item]):
    def __init__(self) -> None:
        super().__init__()
        # These were unread during this visit, and keep their place once read. The key is the run's id.
        self.new: dict[int, Item] = {}

    def identify(self, row: Item) -> Hashable:
        return row.run.id

    def section(self, row: Item) -> str:
        if row.run.id not in self.new:
            return "Read"
        return "Needs you" if row.run.failed or row.run.question else "New"

    def draw(self, row: Item, line: int, width: int) -> Content:
        run = row.run
        summary = Content.styled(_summary(run), "$text-muted" if run.unread else "$text-disabled")
        if run.delivery_error:
            summary = Content.styled("not delivered  ", "$warning") + summary
        if line:
            return summary.pad_left(2)
        title = Content.assemble(
            glyph(run.status),
            (f" {one_line(run.name, 30)}", "bold" if run.unread else "$text-muted"),
            (f" ×{row.count}" if row.count > 1 else "", "$error"),
            (f"  {run.agent}", "$text-muted"),
            (f"  {one_line(run.title, 100)}" if run.title else "", "$text-muted"),
        )
        if self.row_height == 1:
            title = title.truncate(width * 2 // 5, ellipsis=True, pad=True).pad_right(2) + summary
        age = Content.styled(f" {span(time.time() - run.started_at):>4} ", "$text-muted")
        return spread(title, age + Content.styled("●" if run.unread else " ", "$primary"), width)


class InboxScreen(TabScreen):
    CSS_PATH = stylesheet("jobs")
    SIDEBAR = False
    WATCHES = ("runs", "jobs", "agents")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "answer", "Answer"),
        Binding("enter", "read", "Read"),
        Binding("a", "allow", "Allow"),
        Binding("c", "chat", "Continue in chat"),
        Binding("d", "diff", "Diff"),
        Binding("z", "undo", "Undo"),
        Binding("r", "run_again", "Run again"),
        Binding("m", "mark_all", "Mark all read"),
        Binding("u", "unread", "Mark unread"),
        Binding("escape", "back", "Back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._list, self._view = ItemList(), RunView()
        self._question = RunQuestion()
        self._list.add_class("pane")
        self._list.auto_links = False
        self._view.add_class("pane")
        self._empty = EmptyState("Nothing here yet", _WHAT_COMES_HERE, ("f3", "Jobs"))
        self._due = asyncio.Event()
        self._limit = _PAGE
        self._unread = 0  # the number of unread items that are loaded
        self._arriving = True  # If set, the next reading sorts the list and puts the cursor at its top.
        self._select: int | None = None  # the run that the cursor goes to once it is listed
        self._dwelling: Timer | None = None

    @property
    def _run(self) -> Run | None:
        return self._list.current.run if self._list.current else None

    def compose_body(self) -> ComposeResult:
        yield Container(self._list, Vertical(self._view, self._question), id="inbox")
        yield self._empty

    def on_mount(self) -> None:
        self.on_resize()
        self.reload()  # The first reading runs while the tab is being laid out.
        self.run_worker(self._keep_reading())
        self.set_interval(10, self._list.refresh)

    def on_screen_suspend(self) -> None:
        self._stop_dwelling()
        self._arriving |= self.app.tab is not self

    def on_resize(self) -> None:
        self._list.row_height = 1 if self.app.size.width < FOLDS_UNDER else 2
        self._list.show(self._list.rows)

    def on_descendant_focus(self) -> None:
        self.set_class(self.focused in (self._view, self._question), "-reading")

    def on_run_question_left(self) -> None:
        self._list.focus()

    def reload(self) -> None:
        self._due.set()

    def repaint_frame(self) -> None:
        super().repaint_frame()
        self._show_count()

    def on_row_list_moved(self) -> None:
        self._select = None
        self._present()
        self._dwell()
        if self._list.cursor == len(self._list.rows) - 1 >= self._limit - 1:
            self._limit *= 2
            self._due.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self._run
        if self.focused is self._question:  # The question takes all letters while it has the focus.
            return False
        if action in ("diff", "undo"):
            return bool(run_actions.changed_files(self.app, run))
        possible = {
            "answer": run and run.question,
            "read": run and not run.question and self.focused is not self._view,
            "back": self.focused is self._view,
            "allow": run and run.denied and not run.is_task,
            "chat": run and run.session_id and not run.is_open,
            "run_again": run and not run.is_task and not run.is_open,
            "mark_all": any(item.run.unread for item in self._list.new.values()),
            "unread": run and not run.unread,
        }
        return bool(possible.get(action, True))

    def action_answer(self) -> None:
        self.set_focus(self._question)

    def action_read(self) -> None:
        self._mark_read()
        self._view.focus()

    def action_back(self) -> None:
        self._list.focus()

    def action_allow(self) -> None:
        if self._run:
            self.app.attempt(self._follow(self._run, run_actions.allow_and_run(self.app, self._run)))

    def action_chat(self) -> None:
        if self._run:
            run_actions.continue_in_chat(self.app, self._run)

    def action_diff(self) -> None:
        if self._run:
            run_actions.show_diff(self.app, self._run)

    def action_undo(self) -> None:
        if self._run:
            self.app.attempt(run_actions.undo(self.app, self._run))

    def action_run_again(self) -> None:
        if run := self._run:
            self._mark_read()
            self.app.notify(f"Running {run.job} again.", timeout=2)
            self.app.attempt(self._follow(run, run_actions.run_now(self.app, run.agent, run.job, run.id)))

    def action_unread(self) -> None:
        if run := self._run:
            self._stop_dwelling()
            runs.update(self.app.db, run, unread=True)
            self.app.announce(Changed("runs", run.agent))

    def action_mark_all(self) -> None:
        inbox.mark_all_read(self.app.db)
        self._list.new.clear()
        self.app.announce(Changed("runs"))

    async def _follow(self, old: Run, rerun: Awaitable[Run | None]) -> None:
        """Show the new result, unless the user has moved on."""
        if (new := await rerun) is None:
            return
        if new.status not in (*runs.REPORTED, "waiting"):  # The inbox never lists such a run.
            self.app.notify(f"{new.job}: {outcome(new).plain}. {new.reason}")
        elif self._run and self._run.id == old.id:
            self._select = new.id
            self._due.set()

    def _dwell(self) -> None:
        """Mark the selected run as read if the cursor stays on it, unless it lacks a permission."""
        self._stop_dwelling()
        if self._run and not self._run.denied and self.is_active:
            self._dwelling = self.set_timer(READ_AFTER_SECONDS, self._mark_read)

    def _stop_dwelling(self) -> None:
        if self._dwelling:
            self._dwelling.stop()

    def _mark_read(self) -> None:
        if self._run:
            run_actions.mark_read(self.app, self._run)

    async def _keep_reading(self) -> None:
        while await self._due.wait():
            self._due.clear()
            with self.app.reporting():
                self._paint(*await read_aside(self.app.home, partial(_read, limit=self._limit)))
            await asyncio.sleep(0.1)  # Runs may end many times a second, and can share a reading.

    def _paint(self, unread: list[Item], read: list[Run], running: list[Run]) -> None:
        arriving, self._arriving = self._arriving, False
        new = {
            item.run.id: item for item in (*([] if arriving else self._read_here(read + running)), *unread)
        }
        items = sorted(
            new.values(), key=lambda item: (not item.run.question, not item.run.failed, -item.run.id)
        )
        items += [Item(run) for run in read if run.id not in new]
        if arriving and items:
            self._select = items[0].run.id
        self._list.new = new
        self._list.show(items, self._select)
        self._unread = len(unread)
        self._show_count()
        self.set_class(bool(items), "-filled")
        self._empty.display = not items
        self._present()
        if items and (arriving or self.focused is None):
            self._list.focus()
        if self._run and self._run.id == self._select:
            self._select = None
            self._dwell()

    def _show_count(self) -> None:
        """Counting a large inbox is slow, so past one page the tab bar's count is taken."""
        total = self._unread
        if total >= _PAGE:
            total = max(total, sum(self.app.team.agenda.unread_runs.values()))
        self._list.border_title = Content(f"{total:,} unread" if total else "All read")
        self._list.border_subtitle = hint("m", "Mark all read", "screen.mark_all") if total else Content()

    def _read_here(self, read: list[Run]) -> list[Item]:
        """The items that were read or answered during this visit, with their runs brought up to date."""
        fresh, agents = {run.id: run for run in read}, {agent.name for agent in self.app.team.agents}
        items = (
            Item(fresh.get(run_id, item.run), item.count)
            for run_id, item in self._list.new.items()
            if run_id in fresh or not item.run.is_open
        )
        return [item for item in items if not item.run.unread and item.run.agent in agents]

    def _present(self) -> None:
        if item := self._list.current:
            run = item.run
            started = day_and_time(wall_clock(self.app.team.config, run.started_at).replace(second=0))
            times = f"{item.count} times" if item.count > 1 else ""
            blocks = report_with_files(self.app.db, run, change_keys("d", "z"), times, started)
            self._view.border_title = Content(f"{one_line(run.name)} · {run.agent}")
            self._view.present((run.id, run.status, run.delivery_error), blocks)
        self._question.show(self._run)
        self.refresh_bindings()


def _read(db: Database, limit: int) -> tuple[list[Item], list[Run], list[Run]]:
    return inbox.unread(db, limit=limit), inbox.already_read(db, limit), runs.unfinished(db)


def _summary(run: Run) -> str:
    """A report's first line, without the marks of a heading or of bold type."""
    first = run.output.lstrip("# \n").partition("\n")[0].replace("**", "")
    return run.summary if run.failed or run.question or not first else one_line(first, 200)
