"""The week ahead: a line for each day, and a symbol for each run."""

import time
from collections import defaultdict
from datetime import timedelta
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.text import one_line
from wildgecu_tui.tui.jobs.forecast import DAY_MINUTES, Marks, Week

# Four colours and five shapes make twenty pairs, and neighbours differ in both.
_COLOURS = ("$primary", "$secondary", "$code-keyword", "$warning")
_SHAPES = "●■▲◆▼"
_LINE = "─"
_LABEL_WIDTH = 8
_TICKS = 8


class Series(NamedTuple):
    """One job, or all the jobs of one agent."""

    name: str
    marks: list[Marks]


def symbol(index: int) -> Content:
    return Content.styled(_SHAPES[index % len(_SHAPES)], _colour(index))


class WeekView(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._week: Week | None = None
        self._series: list[Series] = []
        self._selected = Marks()
        self._grid: tuple[int, dict[int, tuple[str, str]]] | None = None  # for that many columns

    def show(self, week: Week, series: list[Series]) -> None:
        self._week, self._series, self._grid = week, series, None
        self.on_resize()

    def select(self, marks: Marks) -> None:
        self._selected = marks
        self.refresh()

    def on_resize(self) -> None:
        self.border_subtitle = self._legend()
        self.refresh()

    def render(self) -> Content:
        columns = (self.size.width - _LABEL_WIDTH) // _TICKS * _TICKS
        if self._week is None or columns <= 0:
            return Content()
        if self._grid is None or self._grid[0] != columns:
            self._grid = columns, self._cells(columns)
        cells, tick = dict(self._grid[1]), columns // _TICKS
        for place in _places(self._selected, columns) & cells.keys():
            cells[place] = cells[place][0], f"{cells[place][1]} on $foreground 14%"
        now = _place(self._week.minute(time.time()), columns)
        cells.setdefault(now, ("▏", "$text-muted"))
        hours = "".join(f"{number * 24 // _TICKS:02}".ljust(tick) for number in range(_TICKS))
        lines = [Content.styled(" " * _LABEL_WIDTH + hours, "$text-muted")]
        for number in range(7):
            day = self._week.first + timedelta(days=number)
            label = (
                (f"{day:%a} {day.day}".ljust(_LABEL_WIDTH), "$text-muted") if number else ("Today   ", "bold")
            )
            row = (
                cells.get(place) or (("·", "$text-disabled") if place % tick == 0 else " ")
                for place in range(number * columns, (number + 1) * columns)
            )
            lines.append(Content.assemble(label, *row))
        return Content("\n").join(lines)

    def _cells(self, columns: int) -> dict[int, tuple[str, str]]:
        """Single runs lie over the lines of jobs that run often. Where series meet, their number shows."""
        lines, runs = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for index, series in enumerate(self._series):
            hours = frozenset[int]().union(*(marks.hours for marks in series.marks))
            minutes = frozenset[int]().union(*(marks.minutes for marks in series.marks))
            for found, marks in ((lines, Marks(hours=hours)), (runs, Marks(minutes))):
                for place in _places(marks, columns):
                    found[place].append(index)
        cells = {}
        for place, (first, *others) in lines.items():
            cells[place] = ("═", "$text-disabled") if others else (_LINE, f"{_colour(first)} 45%")
        for place, (first, *others) in runs.items():
            count = str(len(others) + 1) if len(others) < 9 else "+"
            cells[place] = (count, "bold $foreground") if others else (symbol(first).plain, _colour(first))
        return cells

    def _legend(self) -> Content:
        entries = []
        for index, series in enumerate(self._series):
            shape = symbol(index) if any(marks.minutes for marks in series.marks) else Content()
            line = _LINE if any(marks.hours for marks in series.marks) else ""
            if shape or line:
                entries.append(
                    Content.assemble(shape, (line, _colour(index)), f" {one_line(series.name, 20)}")
                )
        shown, room = list[Content](), self.size.width - 12
        for entry in entries:
            if (room := room - entry.cell_length - 2) < 0:
                shown.append(Content(f"+{len(entries) - len(shown)} more"))
                break
            shown.append(entry)
        return Content("  ").join(shown)


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _place(minute: int, columns: int) -> int:
    return minute * columns // DAY_MINUTES


def _places(marks: Marks, columns: int) -> set[int]:
    places = {_place(minute, columns) for minute in marks.minutes}
    for hour in marks.hours:
        places.update(range(_place(hour * 60, columns), _place(hour * 60 + 59, columns) + 1))
    return places
