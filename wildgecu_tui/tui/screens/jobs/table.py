"""The table of jobs."""

from collections.abc import Hashable
from datetime import datetime
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.schedule_words import in_words
from wildgecu_tui.store import runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.job_list import JobRow, job_rows
from wildgecu_tui.text import dollars, one_line
from wildgecu_tui.tui.screens.jobs.forecast import Marks, Week, marks
from wildgecu_tui.tui.screens.jobs.run_view import glyph
from wildgecu_tui.tui.widgets.row_list import RowList

_NEXT, _RECENT, _COST = 10, 10, 8
_GAP = 2
_MOST_WHEN = 56
_LEAST_WHEN = 20  # With less room than this for When, the cost column is dropped.


class Listed(NamedTuple):
    """A job, with all that is slow to work out about it."""

    row: JobRow
    when: str
    cost: runs.Cost | None
    marks: Marks


def list_jobs(db: Database, agents: list[Home], config: Config, week: Week) -> dict[str, list[Listed]]:
    costs = runs.costs(db)
    return {
        agent.name: [
            Listed(row, _when(row, week), costs.get(row.job.key), marks(row, week))
            for row in job_rows(db, [agent], config)
        ]
        for agent in agents
    }


class JobTable(RowList[Listed]):
    def __init__(self) -> None:
        super().__init__()
        self._symbols: dict[Hashable, Content] = {}
        self._longest_name = self._longest_agent = 0

    def fill(self, jobs: list[Listed], symbols: list[Content], *, agents: bool, select: Hashable) -> None:
        """Show the jobs, each with the symbol that marks it in the week ahead."""
        self._symbols = dict(zip(map(self.identify, jobs), symbols, strict=True))
        self._longest_name = max((len(job.row.job.name) for job in jobs), default=0)
        self._longest_agent = max((len(job.row.job.home.name) for job in jobs), default=0) if agents else 0
        self.show(jobs, select)

    def identify(self, row: Listed) -> Hashable:
        return row.row.job.path

    def heading(self) -> Content:
        cells = map(Content, ("Job", "Agent", "When", "Next", "Last runs", "30 days"))
        return self._columns(Content(" "), *cells).pad_left(1)

    def draw(self, row: Listed, line: int, width: int) -> Content:
        job, active = row.row.job, row.row.status == "active"
        name = Content.styled(one_line(job.name), "bold" if active else "$text-muted")
        agent = Content.styled(job.home.name, "$text-muted")
        if job.error:
            start = self._named(Content.styled("✗", "$error"), name, agent)
            return start + Content.styled(row.when, "$error")
        symbol = self._symbols[job.path] if active else Content(" ")
        cost = "" if row.cost is None else dollars(row.cost.total_usd)
        return self._columns(
            symbol,
            name,
            agent,
            Content.styled(row.when, "" if active else "$text-muted"),
            _next(row.row),
            Content().join(map(glyph, row.row.recent)),
            Content.styled(cost, "$text-muted"),
        )

    def _named(self, symbol: Content, name: Content, agent: Content) -> Content:
        start = symbol.pad_right(1) + _cell(name, min(max(self._longest_name, 8), self.row_width // 4) + _GAP)
        if not self._longest_agent:
            return start
        return start + _cell(agent, min(max(self._longest_agent, 5), self.row_width // 7) + _GAP)

    def _columns(self, symbol: Content, *cells: Content) -> Content:
        name, agent, when, coming, recent, cost = cells
        start = self._named(symbol, name, agent)
        room = self.row_width - start.cell_length - _NEXT - _RECENT - _COST
        if room < _LEAST_WHEN and self._longest_agent:
            return start + _cell(when, room + _COST) + _cell(coming, _NEXT) + recent
        middle = (
            _cell(when, min(room, _MOST_WHEN)) + _cell(coming, _NEXT) + recent.truncate(_RECENT, pad=True)
        )
        return start + middle + cost.pad_left(max(0, _COST - cost.cell_length))


class TableHeading(Widget):
    ALLOW_SELECT = False

    def __init__(self, table: JobTable) -> None:
        super().__init__()
        self._table = table

    def render(self) -> Content:
        return self._table.heading()


def _cell(text: Content, width: int) -> Content:
    return text.truncate(max(1, width - _GAP), ellipsis=True, pad=True).pad_right(_GAP)


def _next(row: JobRow) -> Content:
    if row.recent[-1:] == ["running"]:
        return Content.styled("running", "$primary")
    if row.recent[-1:] == ["waiting"]:
        return Content.styled("waiting", "$warning")
    if row.problems and row.status == "active":
        return Content.styled(row.next_in_words, "$warning")
    return Content.styled(row.next_in_words, "" if row.status == "active" else "$text-muted")


def _when(row: JobRow, week: Week) -> str:
    job = row.job
    if job.schedule is None:
        return one_line(job.error.removeprefix(str(job.path)).lstrip(",: "), 200)
    elsewhere = (
        ":" in in_words(job.schedule)
        and len({datetime.now(it).utcoffset() for it in (job.schedule.zone, week.zone)}) > 1
    )
    return (
        f"{row.when}, {job.schedule.zone.key.rpartition('/')[2].replace('_', ' ')}" if elsewhere else row.when
    )
