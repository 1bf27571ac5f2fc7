"""The table of tasks and running jobs."""

from collections.abc import Hashable, Set
from contextlib import suppress
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.errors import UserError
from wildgecu_tui.store import checkpoints, runs, task_list
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.runs import GLYPHS, Run
from wildgecu_tui.text import dollars, one_line, plural, span, visible
from wildgecu_tui.tui.drawing.lines import spinner
from wildgecu_tui.tui.drawing.tasks import CHECKS, LOOKS
from wildgecu_tui.tui.widgets.row_list import RowList

_WIDE = 100
_COST_WIDTH = 7


class TaskRow(NamedTuple):
    run: Run
    state: str


def read_rows(db: Database, limit: int, at_work: Set[int], kept: int) -> list[TaskRow]:
    """Read the table's rows. The run `kept` is among them even if it is old, or is a job's and has ended."""
    found = task_list.listed(db, limit, jobs=True)
    if kept and all(run.id != kept for run in found):
        with suppress(UserError):  # The run may have been deleted with its agent.
            found.insert(sum(run.is_open for run in found), runs.get(db, kept))
    return [TaskRow(run, _state(db, run, at_work=run.id in at_work)) for run in found]


def _state(db: Database, run: Run, *, at_work: bool) -> str:
    if run.question:
        if run.question.get("questions"):
            return f"asks: {run.wants}"
        tool, subject = run.question["tool"], run.question["subject"]
        if tool != "bash" and subject.startswith("/"):  # The start of a path would fill the column.
            subject = subject.rpartition("/")[2]
        return f"waits: {visible(subject[:200]) or tool}"
    if run.is_open:
        doing = task_list.current_tool(db, run) if at_work else task_list.pause_in_words(db, run)
        return f"{one_line(doing, 16) or 'working'} · {span(run.seconds)}"
    files = checkpoints.count_files(db, run.session_id)
    word = CHECKS[run.checked] or LOOKS[run.status][0].lower()
    if run.checked and run.failed:
        word = LOOKS[run.status][0].lower()
    return f"{word} · {plural(files, 'file')}" if files else word


class TaskTable(RowList[TaskRow]):
    def identify(self, row: TaskRow) -> Hashable:
        return row.run.id

    def draw(self, row: TaskRow, line: int, width: int) -> Content:
        run, style = row.run, LOOKS[row.run.status][1]
        title = Content.assemble(
            (spinner() if run.status == "running" else GLYPHS[run.status], style),
            (f" {run.id} ", "$text-muted"),
            (one_line(run.title or run.job, 200), "bold" if run.is_open or run.unread else ""),
        )
        return _columns(
            width,
            title,
            Content(run.agent),
            Content.styled(run.started_by if run.is_task else "job", "$text-muted"),
            Content.styled(one_line(row.state), "$text-muted" if run.status == "success" else style),
            Content.styled(dollars(run.cost_usd).rjust(_COST_WIDTH), "$text-muted"),
        )


class TaskHeading(Widget):
    def __init__(self, table: TaskTable) -> None:
        super().__init__()
        self._table = table

    def render(self) -> Content:
        names = ("  Task", "Agent", "From", "State", "Cost".rjust(_COST_WIDTH))
        return _columns(self._table.row_width, *map(Content, names)).pad_left(1)


def _columns(width: int, *cells: Content) -> Content:
    """A narrow table leaves out who started each task, to have room for what the task is."""
    others = (14, 12, 30, _COST_WIDTH) if width >= _WIDE else (10, 0, 21, _COST_WIDTH)
    widths = (max(8, width - sum(room + 2 for room in others if room)), *others)
    shown = ((cell, room) for cell, room in zip(cells, widths, strict=True) if room)
    return Content("  ").join(cell.truncate(room, ellipsis=True, pad=True) for cell, room in shown)
