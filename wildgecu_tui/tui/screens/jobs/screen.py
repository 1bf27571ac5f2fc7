"""The Jobs tab: the table, the selected job's runs, and the week ahead."""

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import Static

from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job, read_job
from wildgecu_tui.home.recipes import Recipe
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import job_changes
from wildgecu_tui.store.job_list import without_long_finished
from wildgecu_tui.text import one_line, plural
from wildgecu_tui.tui.drawing.lines import hint, plain
from wildgecu_tui.tui.editor import edit_file
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.screens.dialogs import Confirm
from wildgecu_tui.tui.screens.jobs import run_actions
from wildgecu_tui.tui.screens.jobs.editor import JobEditor, pick_recipe
from wildgecu_tui.tui.screens.jobs.forecast import Week
from wildgecu_tui.tui.screens.jobs.reading import read_aside, shown_zone, wall_clock
from wildgecu_tui.tui.screens.jobs.runs_pane import RunsPane
from wildgecu_tui.tui.screens.jobs.table import JobTable, Listed, TableHeading, list_jobs
from wildgecu_tui.tui.screens.jobs.week_view import WeekView, make_series
from wildgecu_tui.tui.widgets.empty_state import EmptyState

_WHAT_JOBS_ARE = (
    "A job is a prompt that runs by itself, such as\n\n"
    "Weekdays at 09:00, summarise the news in my field\n"
    "When a PDF lands in Downloads, sum it up\n\n"
    "Its results wait for you in the Inbox."
)
_TABLE_SHARE = 0.3  # The table takes at most this much of the height.
_NEED_A_JOB = ("edit", "run_now", "suspend", "delete", "open_file", "week")


class JobsScreen(TabScreen):
    CSS_PATH = stylesheet("jobs")
    WATCHES = ("jobs", "runs", "agents", "config", "mode")
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "new", "New"),
        Binding("enter", "edit", "Edit"),
        Binding("r", "run_now", "Run now"),
        Binding("space", "suspend(True)", "Pause"),
        Binding("space", "suspend(False)", "Resume"),
        Binding("d", "delete", "Delete"),
        Binding("c", "chat", "Continue in chat"),
        Binding("a", "allow", "Allow"),
        Binding("v", "diff", "Diff"),
        Binding("z", "undo", "Undo"),
        Binding("p", "recipe", "Recipes"),
        Binding("f", "finished", "Finished"),
        Binding("t", "team", "All agents"),
        Binding("w", "week", "Week"),
        Binding("o", "open_file", "Open file"),
        Binding("k", "keep_running", "Keep running"),
        Binding("escape", "app.focus('table')", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table, self._runs, self._week_view = JobTable(), RunsPane(), WeekView()
        self._table.id = "table"
        self._heading, self._empty, self._where = TableHeading(self._table), EmptyState(), Static(id="where")
        self._pane = VerticalGroup(self._heading, self._table, id="jobs", classes="pane")
        self._jobs: dict[str, list[Listed]] = {}  # by the agent's name
        self._fresh: set[str] = set()  # the agents whose jobs have not changed since they were read
        self._due = asyncio.Event()
        self._week: Week | None = None
        self._whole_team = self._all_finished = False
        self._finished = 0  # the number of old one-off jobs, which are hidden unless `_all_finished`
        self._select: Path | None = None  # the job that was just saved, for the cursor to go to

    def compose_body(self) -> ComposeResult:
        yield from (self._pane, self._runs, self._week_view, self._empty, self._where)

    def on_mount(self) -> None:
        for widget in (self._pane, self._runs, self._week_view, self._where):
            widget.auto_links = False
        self.run_worker(self._keep_reading())
        self.set_interval(1, self._count_down)
        self.set_interval(60, self.reload)  # The week ahead moves on with the clock.

    def on_screen_suspend(self) -> None:
        if self.app.tab is not self:  # A hidden tab is not told of changes.
            self._fresh.clear()

    def on_resize(self) -> None:
        self.call_after_refresh(self._label)

    def note(self, change: Changed) -> None:
        if change.what in ("jobs", "runs") and change.agent:
            self._fresh.discard(change.agent)
        elif change.what in self.WATCHES:
            self._fresh.clear()

    def reload(self) -> None:
        self._due.set()

    def on_row_list_moved(self) -> None:
        self._follow_cursor()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        listed, run = self._table.current, self._runs.run
        match action:
            case "chat":
                return bool(listed and run and run.session_id and run.finished_at)
            case "allow":
                return bool(listed and run and run.denied)
            case "diff" | "undo":
                return bool(listed and run_actions.changed_files(self.app, run))
            case "finished":
                return bool(self._finished)
            case "keep_running":
                return self.app.engine.status.mode == "worker" and listed is not None
            case "suspend" | "run_now" if listed:
                return not listed.row.job.error and parameters != (listed.row.job.settings.suspended,)
        return listed is not None or action not in _NEED_A_JOB

    def action_new(self) -> None:
        self.app.push_screen(JobEditor(self.app.home), self._saved)

    def action_recipe(self) -> None:
        def start(recipe: Recipe | None) -> None:
            if recipe:
                self.app.push_screen(JobEditor(self.app.home, recipe=recipe), self._saved)

        self.app.push_screen(pick_recipe(), start)

    def action_finished(self) -> None:
        self._all_finished = not self._all_finished
        self._due.set()

    def action_edit(self) -> None:
        job, cost = self._job(), self._selected().cost
        if not job.settings.name:  # The front matter cannot be read, so the form has nothing to show.
            self.action_open_file()
            return
        self.app.push_screen(
            JobEditor(job.home, job, run_usd=cost.per_run_usd if cost else None), self._saved
        )

    def action_open_file(self) -> None:
        job = self._job()
        with self.app.reporting():
            edit_file(self.app, job.path)
        self.app.announce(Changed("jobs", job.home.name))

    def action_run_now(self) -> None:
        self.app.attempt(run_actions.run_now(self.app, *self._job().key))

    def action_suspend(self, _shown_as_pause: bool) -> None:
        job = self._job()
        with self.app.reporting():
            job_changes.set_suspended(self.app.db, job, self.app.team.config, not job.settings.suspended)
        self.app.announce(Changed("jobs", job.home.name))

    def action_delete(self) -> None:
        self.app.attempt(self._delete(self._selected().row.job))

    def action_chat(self) -> None:
        if self._runs.run:
            run_actions.continue_in_chat(self.app, self._runs.run)

    def action_allow(self) -> None:
        if self._runs.run:
            self.app.attempt(run_actions.allow_and_run(self.app, self._runs.run))

    def action_diff(self) -> None:
        if self._runs.run:
            run_actions.show_diff(self.app, self._runs.run)

    def action_undo(self) -> None:
        if self._runs.run:
            self.app.attempt(run_actions.undo(self.app, self._runs.run))

    def action_team(self) -> None:
        self._whole_team = not self._whole_team
        if not all(agent.name in self._jobs for agent in self._agents()):
            self._pane.border_title = Content("Reading every agent's jobs…")
        self._due.set()

    def action_week(self) -> None:
        self.toggle_class("-swapped")
        self._table.focus()
        self._label()

    def action_keep_running(self) -> None:
        self.app.attempt(self._promote())

    async def _promote(self) -> None:
        await self.app.engine.promote()
        self.app.announce(Changed("mode"))

    async def _delete(self, job: Job) -> None:
        text = f"{job.home.name}'s job {one_line(job.name)} will be deleted. Its past results stay."
        if following := await asyncio.to_thread(
            job_changes.followers, job.home, self.app.team.config, job.name
        ):
            text += f" What runs after it will stop: {', '.join('/'.join(it.key) for it in following)}."
        if await self.app.push_screen_wait(Confirm("Delete job?", text, yes="Delete", danger=True)):
            job_changes.remove(self.app.db, job)
            self.app.announce(Changed("jobs", job.home.name))

    def _saved(self, job: Job | None) -> None:
        self._select = job.path if job else None
        self._due.set()

    def _selected(self) -> Listed:
        return self._table.rows[self._table.cursor]

    def _job(self) -> Job:
        """The selected job as its file stands now."""
        job = self._selected().row.job
        return read_job(job.home, self.app.team.config, job.path)

    def _agents(self) -> list[Home]:
        return self.app.team.agents if self._whole_team else [self.app.home]

    async def _keep_reading(self) -> None:
        """Read the jobs of the agents that changed. Changes that come meanwhile share the next reading."""
        while await self._due.wait():
            self._due.clear()
            if self.app.tab is not self:
                continue
            config, began = self.app.team.config, time.monotonic()
            week = Week(wall_clock(config).date(), shown_zone(config))
            if week != self._week:
                self._week, self._fresh = week, set()
            stale = [agent for agent in self._agents() if agent.name not in self._fresh]
            self._fresh.update(agent.name for agent in stale)
            with self.app.reporting():
                if stale:
                    query = partial(list_jobs, agents=stale, config=config, week=week)
                    self._jobs |= await read_aside(self.app.home, query)
                self._paint(week)
            await asyncio.sleep(time.monotonic() - began)  # This pause leaves half of the time for keys.

    def _paint(self, week: Week) -> None:
        jobs = [job for agent in self._agents() for job in self._jobs.get(agent.name, ())]
        shown = {row.job.path for row in without_long_finished([it.row for it in jobs])}
        self._finished = len(jobs) - len(shown)
        jobs = [it for it in jobs if self._all_finished or it.row.job.path in shown]
        owners = [it.row.job.home.name if self._whole_team else it.row.job.name for it in jobs]
        series = make_series(
            (name, it.marks) for name, it in zip(owners, jobs, strict=True) if it.row.next_run
        )
        symbols = [series[name].symbol if name in series else Content(" ") for name in owners]
        self._table.fill(jobs, symbols, agents=self._whole_team, select=self._select)
        if jobs and self._selected().row.job.path == self._select:
            self._select = None
        self._week_view.show(week, list(series.values()))
        self.set_class(bool(jobs), "-filled")
        self._empty.display = not jobs
        if not jobs:
            self._invite()
        elif self.focused is None or not self.focused.display:
            self._table.focus()
        self._heading.refresh()
        self._label()
        self._follow_cursor()

    def _invite(self) -> None:
        who = "No agent has jobs yet" if self._whole_team else f"{self.app.home.name} has no jobs yet"
        others = self.app.team.agenda.active_jobs and not self._whole_team
        keys = [("n", "New job"), ("p", "From a recipe"), *[("t", "All agents' jobs")] * bool(others)]
        self._empty.say(who, _WHAT_JOBS_ARE, *keys, *[("f", "Finished jobs")] * bool(self._finished))

    def _follow_cursor(self) -> None:
        if listed := self._table.current:
            self._runs.show(listed.row)
            self._week_view.select(listed.marks)
        self.refresh_bindings()

    def _label(self) -> None:
        if not self._table.rows:
            return
        self._table.styles.height = min(len(self._table.rows), max(3, int(self.size.height * _TABLE_SHARE)))
        whose, other = (
            ("all agents", self.app.home.name) if self._whole_team else (self.app.home.name, "All agents")
        )
        self._pane.border_title = Content(f"{plural(len(self._table.rows), 'job')} of {whose}")
        team = hint("t", f"Only {other}" if self._whole_team else other, "screen.team")
        self._pane.border_subtitle = team
        if self._finished:
            verb = "Hide" if self._all_finished else "Show"
            finished = hint("f", f"{verb} {self._finished:,} finished", "screen.finished")
            self._pane.border_subtitle = finished + "  " + team
        week_shows = self.has_class("-tall") != self.has_class("-swapped")
        self._runs.border_subtitle = Content() if week_shows else hint("w", "Week ahead", "screen.week")
        back = hint("w", "Hide" if self.has_class("-tall") else "Runs", "screen.week")
        self._week_view.border_title = Content("Week ahead  ") + back
        self._where.update(self._where_jobs_run(), layout=False)

    def _where_jobs_run(self) -> Content:
        engine = self.app.engine
        if engine.problem:
            return plain(f"✗ No jobs are running: {one_line(engine.problem, 200)}", "$error")
        if engine.status.mode == "daemon":
            return Content("✓ Jobs run in the daemon, also after you quit.")
        if engine.status.mode == "worker":
            warning = Content.styled("! Jobs run only while this app is open.  ", "$warning")
            return warning + hint("k", "Keep them running after I quit", "screen.keep_running")
        return Content()

    def _count_down(self) -> None:
        if self.is_active:
            self._table.refresh()
