"""The selected job's runs, beside the report of the selected run."""

from collections.abc import Hashable

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from wildgecu_tui.home.schedule_words import day_and_time
from wildgecu_tui.store import runs
from wildgecu_tui.store.job_list import JobRow
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import clip, one_line
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.entries import NoticeBlock
from wildgecu_tui.tui.drawing.lines import Block, hint, plain, spread
from wildgecu_tui.tui.screens.jobs.reading import wall_clock
from wildgecu_tui.tui.screens.jobs.run_actions import mark_read
from wildgecu_tui.tui.screens.jobs.run_view import RunView, Words, change_keys, glyph, report_with_files
from wildgecu_tui.tui.widgets.row_list import RowList

_PAGE = 50


class RunList(RowList[Run]):
    app: AppBase

    def identify(self, row: Run) -> Hashable:
        return row.id

    def draw(self, row: Run, line: int, width: int) -> Content:
        started = day_and_time(wall_clock(self.app.team.config, row.started_at).replace(second=0))
        return spread(glyph(row.status) + f" {started}", Content.styled("●" * row.unread, "$primary"), width)


class RunsPane(Horizontal):
    app: AppBase

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._list, self._view = RunList(), RunView()
        self._row: JobRow | None = None
        self._limit = _PAGE

    @property
    def run(self) -> Run | None:
        return self._list.current

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._view

    def show(self, row: JobRow) -> None:
        """A new run takes the cursor, unless the user has gone back to an earlier one."""
        same_job = self._row is not None and self._row.job.key == row.job.key
        self._row, self._limit = row, self._limit if same_job else _PAGE
        history = [] if row.job.error else runs.history(self.app.db, *row.job.key, self._limit)
        browsing = same_job and (self._list.cursor or self._view.scroll_y)
        self.border_title = Content(f"Runs of {one_line(row.job.name)}")
        self._list.display = bool(history)
        self._list.show(history, history[0].id if history and not browsing else None)
        self._present(row)

    def on_row_list_moved(self, event: RowList.Moved) -> None:
        event.stop()
        if self._row is None or self.run is None:
            return
        if self._list.cursor == self._limit - 1:
            self._limit *= 2
            self.show(self._row)
        self._present(self._row)
        mark_read(self.app, self.run)

    def _present(self, row: JobRow) -> None:
        job, run = row.job, self.run
        notes = [*row.problems, *job.warnings]
        if row.failures > 1 and row.next_run:
            notes.append(f"It failed {row.failures} times in a row, so it now waits longer between tries.")
        blocks: list[Block] = [NoticeBlock(note, "warning") for note in notes]
        if job.error:
            keys = [hint("enter", "Mend it", "screen.edit"), hint("o", "Open the file", "screen.open_file")]
            blocks += [NoticeBlock(job.error, "error"), Words(Content("    ").join(keys))]
        elif run is None:
            invitation = Content.styled("No runs yet.  ", "$text-muted") + hint(
                "r", "Run now", "screen.run_now"
            )
            blocks += [Words(invitation), Words(plain(clip(job.prompt, 5000)))]
        else:
            headline, *rest = report_with_files(self.app.db, run, change_keys("v", "z"))
            blocks += [headline, *([Words(plain(run.wants, "bold"))] if run.question else []), *rest]
        state = (run.id, run.status, run.asked_at, run.delivery_error) if run else job.prompt
        self._view.present((job.key, job.error, notes, state), blocks)
        self.screen.refresh_bindings()
