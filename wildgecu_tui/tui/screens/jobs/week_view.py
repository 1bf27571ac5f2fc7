"""The week ahead: a line for each day, and a symbol for each run."""

import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from itertools import accumulate, chain, cycle, groupby
from operator import itemgetter
from typing import NamedTuple

from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from wildgecu_tui.text import one_line
from wildgecu_tui.tui.drawing.lines import to_strip
from wildgecu_tui.tui.screens.jobs.forecast import DAY_MINUTES, Marks, Week

# Four colours and five shapes make twenty pairs, and neighbours differ in both.
_COLOURS = ("$primary", "$secondary", "$code-keyword", "$warning")
_SHAPES = "●■▲◆▼"
_LINE, _LINES = "─", "═"
_BARS = "▂▃▄▅▆"
_LABEL_WIDTH = 8
_TICKS = 8

Cell = tuple[str, str]  # a character and its style


class Series(NamedTuple):
    """One job, or all the jobs of one agent."""

    name: str
    marks: Marks
    shape: str
    colour: str

    @property
    def symbol(self) -> Content:
        return Content.styled(
            self.shape if self.marks.minutes or not self.marks.hours else _LINE, self.colour
        )


def make_series(named: Iterable[tuple[str, Marks]]) -> dict[str, Series]:
    """Join the marks that share a name into one series."""
    groups = defaultdict[str, list[Marks]](list)
    for name, marks in named:
        groups[name].append(marks)
    return {
        name: Series(
            name, Marks(*(frozenset(chain(*part)) for part in zip(*group, strict=True))), shape, colour
        )
        for (name, group), shape, colour in zip(groups.items(), cycle(_SHAPES), cycle(_COLOURS))
    }


class WeekView(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._week: Week | None = None
        self._series: list[Series] = []
        self._selected = Marks()
        self._columns = 0  # the width of one day
        self._cells: dict[int, Cell] = {}  # by place, which counts columns through all seven days
        self._lit: set[int] = set()

    def show(self, week: Week, series: list[Series]) -> None:
        if (week, series) != (self._week, self._series):
            self._week, self._series = week, series
            self.on_resize()
        self.refresh()

    def select(self, marks: Marks) -> None:
        if marks != self._selected:
            self._selected, self._lit = marks, _places(marks, self._columns)
            self.refresh()

    def on_resize(self) -> None:
        self._columns = max(0, self.size.width - _LABEL_WIDTH) // _TICKS * _TICKS
        self._cells, self._lit = _cells(self._series, self._columns), _places(self._selected, self._columns)
        self.border_subtitle = self._legend()

    def render_line(self, y: int) -> Strip:
        line = Content()
        if self._week and self._columns and y <= 7:
            line = self._day(self._week, y - 1) if y else self._hours()
        return to_strip(line, self.visual_style, self.size.width)

    def _hours(self) -> Content:
        hours = (f"{number * 24 // _TICKS:02}".ljust(self._columns // _TICKS) for number in range(_TICKS))
        return Content.styled(" " * _LABEL_WIDTH + "".join(hours), "$text-muted")

    def _day(self, week: Week, number: int) -> Content:
        day, now = week.first + timedelta(days=number), _place(week.minute(time.time()), self._columns)
        label, style = (f"{day:%a} {day.day}", "$text-muted") if number else ("Today", "bold")
        cells = (
            self._cell(place, now) for place in range(number * self._columns, (number + 1) * self._columns)
        )
        # A span for each cell would take ten times as long to draw.
        spans = (("".join(text for text, _ in run), look) for look, run in groupby(cells, itemgetter(1)))
        return Content.assemble((label.ljust(_LABEL_WIDTH), style), *spans)

    def _cell(self, place: int, now: int) -> Cell:
        if place >= now and place in self._cells:
            text, style = self._cells[place]
            if place not in self._lit:
                return text, style
            return text, "$foreground" if text in _BARS else f"{style} on $foreground 14%"
        if place == now - (now in self._cells):
            return "▸", "$text-muted"
        return " " if place % (self._columns // _TICKS) else "·", "$text-disabled"

    def _legend(self) -> Content:
        entries = [it.symbol + f" {one_line(it.name, 20)}" for it in self._series if any(it.marks)]
        drawn = {text for text, _ in self._cells.values()}
        crowded = _BARS[0] * bool(drawn & set(_BARS)) + _LINES * (_LINES in drawn)
        room = self.size.width - (24 if crowded else 12)
        shown = sum(used <= room for used in accumulate(entry.cell_length + 2 for entry in entries))
        rest = [f"+{len(entries) - shown} more" if entries[shown:] else "", crowded and f"{crowded} several"]
        return Content("  ").join([*entries[:shown], *filter(None, rest)])


def _cells(all_series: list[Series], columns: int) -> dict[int, Cell]:
    """Single runs lie over the lines of jobs that run often. Where series meet, a bar tells how many."""
    hours, runs = defaultdict[int, list[Series]](list), defaultdict[int, list[Series]](list)
    for series in all_series:
        for hour in series.marks.hours:
            hours[hour].append(series)
        for place in _places(Marks(series.marks.minutes), columns):
            runs[place].append(series)
    cells: dict[int, Cell] = {}
    for hour, (first, *others) in hours.items():
        line = (_LINES, "$text-disabled") if others else (_LINE, f"{first.colour} 50%")
        cells |= dict.fromkeys(_places(Marks(hours=frozenset({hour})), columns), line)
    most = max([len(_BARS), *map(len, runs.values())])
    for place, (first, *others) in runs.items():
        bar = _BARS[(len(others) - 1) * len(_BARS) // most]
        cells[place] = (bar, "$text-disabled") if others else (first.shape, first.colour)
    return cells


def _place(minute: int, columns: int) -> int:
    return minute * columns // DAY_MINUTES


def _places(marks: Marks, columns: int) -> set[int]:
    places = {_place(minute, columns) for minute in marks.minutes}
    for hour in marks.hours:
        places.update(range(_place(hour * 60, columns), _place(hour * 60 + 59, columns) + 1))
    return places
