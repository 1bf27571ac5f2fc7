"""Cost or tokens by day, as bars."""

import math
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby
from typing import ClassVar, NamedTuple

from textual import events, on
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from wildgecu_tui.store.usage_report import Total
from wildgecu_tui.tui.screens.usage.drawing import short_count
from wildgecu_tui.tui.screens.usage.figures import Figures

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_MARGIN = 7  # the width of the scale


class Column(NamedTuple):
    """A day, or several where there is no room for a bar each."""

    days: list[date]
    total: Total
    escalated: Total


class Chart(Widget, can_focus=True):
    """Bars whose lower part is the escalated share. The chosen bar's figures stand under the chart."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step(-1)", show=False),
        Binding("right", "step(1)", "Day", key_display="←→"),
    ]

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._figures = Figures()
        self._in_usd = True
        self._columns: list[Column] = []
        self._arranged_for = 0  # the width that the columns were made for
        self._back = 0  # how many columns before the last the chosen one is

    def present(self, figures: Figures, *, in_usd: bool) -> None:
        if len(figures.days) != len(self._figures.days):
            self._back = 0
        self._figures, self._in_usd = figures, in_usd
        self._arrange()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._arranged_for != self._room:  # The news of a resize comes only after the frame is painted.
            self._arrange()
        return super().render_lines(crop)

    @on(events.MouseMove)
    @on(events.Click)  # Some terminals report clicks, but not where the pointer moves.
    def _point_at(self, event: events.MouseEvent) -> None:
        if (offset := event.get_content_offset(self)) is not None and self._columns:
            self._choose(len(self._columns) - 1 - (offset.x - _MARGIN) // self._pitch)

    def action_step(self, by: int) -> None:
        self._choose(self._back - by)

    def render(self) -> Content:
        height = self.size.height - 2
        if not self._columns or height < 3:
            return Content()
        top = _round_up(max(self._value(column.total) for column in self._columns))
        rows = (height - 1) // 2 * 2  # An even count has a middle mark, and leaves a row for a "?".
        scale = {rows - 1: top, rows // 2 - 1: top / 2}
        width = self._thickness  # Asking for the widget's size is too slow to do for each cell.
        lines, gap = [], " " * (self._pitch - width)
        for row in reversed(range(height)):
            label = f"{self._amount(scale[row], top):>5} ╴" if row in scale else " " * _MARGIN
            cells = (self._cell(column, row, rows / top, width) for column in self._columns)
            bars = Content.assemble(*_spans(cells, gap)).right_crop(len(gap))
            lines.append(Content.styled(label, "$text-disabled") + bars)
        return Content("\n").join([*lines, self._axis(), self._dates()])

    @property
    def _room(self) -> int:
        return max(2, self.size.width - _MARGIN)

    @property
    def _pitch(self) -> int:
        return max(2, self._room // len(self._columns))

    @property
    def _thickness(self) -> int:
        return self._pitch - 1 - self._pitch // 5

    def _arrange(self) -> None:
        days, self._arranged_for = self._figures.days, self._room
        each = math.ceil(2 * len(days) / self._room) or 1  # A bar and its gap need two cells.
        groups = [days[max(0, end - each) : end] for end in range(len(days), 0, -each)]
        self._columns = [
            Column(
                [it.day for it in group],
                sum((it.total for it in group), Total()),
                sum((it.escalated for it in group), Total()),
            )
            for group in reversed(groups)
        ]
        what = "Cost" if self._in_usd else "Tokens"
        title = Content(f"{what} by day" if each == 1 else f"{what}, {each} days a bar")
        if self._figures.escalated.calls:
            title += Content.assemble("  ", ("■", "$secondary"), (" escalated", "$text-muted"))
        if self._in_usd and self._figures.total.unpriced_calls:
            title += Content.assemble("  ", ("?", "$warning"), (" price unknown", "$text-muted"))
        self.border_title = title
        self._choose(self._back)

    def _value(self, total: Total) -> float:
        return total.known_cost_usd if self._in_usd else total.tokens

    def _amount(self, value: float, top: float) -> str:
        """A mark of the scale. Its top chooses between cents and dollars, so that all marks have one unit."""
        if not self._in_usd:
            return short_count(value)
        if top < 0.1:
            return f"{100 * value:.2g}¢"
        return f"${value:.2f}" if value % 1 else f"${short_count(value)}"

    def _choose(self, back: int) -> None:
        self._back = max(0, min(back, len(self._columns) - 1))
        if self._columns:
            days, total, _ = self._columns[-1 - self._back]
            when = (
                f"{_short(days[0])} to {_short(days[-1])}" if days[1:] else f"{days[0]:%a} {_short(days[0])}"
            )
            self.border_subtitle = f"{when} · {total.cost_in_words} · {short_count(total.tokens)} tokens"
        self.refresh()

    def _cell(self, column: Column, row: int, rows_per_unit: float, width: int) -> tuple[str, str]:
        whole, foot = (
            math.ceil(round(8 * self._value(total) * rows_per_unit, 6)) - 8 * row
            for total in (column.total, column.escalated)
        )
        if whole <= 0:
            unknown = self._in_usd and column.total.unpriced_calls and whole > -8
            return ("?".center(width), "$warning") if unknown else (" " * width, "")
        if foot <= 0 or (whole < 8 and foot < whole / 2):
            glyph, style = _EIGHTHS[min(whole, 8)], "$primary"
        elif whole < 8 or foot >= 8:  # A cell has two colours, and one is the background above the bar.
            glyph, style = _EIGHTHS[min(whole, 8)], "$secondary"
        else:
            glyph, style = _EIGHTHS[foot], "$secondary on $primary"
        return glyph * width, style

    def _axis(self) -> Content:
        start = (len(self._columns) - 1 - self._back) * self._pitch
        rest = len(self._columns) * self._pitch - start - self._thickness
        return Content.assemble(
            (" " * _MARGIN + "─" * start, "$border-blurred"),
            ("━" * self._thickness, "$foreground"),
            ("─" * rest, "$border-blurred"),
        )

    def _dates(self) -> Content:
        """The dates under the bars. If they do not all fit, every seventh is shown, ending with the last."""
        every = 1 if self._pitch >= 7 else 7
        line = ""
        for index in range((len(self._columns) - 1) % every, len(self._columns), every):
            label = _short(self._columns[index].days[-1])
            centred = _MARGIN + index * self._pitch + (self._thickness - len(label)) // 2
            line = line.ljust(min(centred, self.size.width - len(label))) + label
        return Content.styled(line, "$text-muted")


def _spans(cells: Iterable[tuple[str, str]], gap: str) -> Iterator[tuple[str, str]]:
    """The cells, each with a gap after it. Cells of one colour are joined, as each span is slow to paint."""
    for style, alike in groupby(cells, key=lambda cell: cell[1]):
        if " on " in style:  # A gap in this style would be filled with the bar's colour.
            yield from (part for cell in alike for part in (cell, (gap, "")))
        else:
            yield "".join(text + gap for text, _ in alike), style


def snug_width(most: int, days: int) -> int | None:
    """The widest chart that so many bars fill to its edge, or None if they do not fit."""
    frame = _MARGIN + 4
    pitch = (most - frame) // days
    return frame + days * pitch if pitch >= 2 else None


def _short(day: date) -> str:
    return f"{day.day} {day:%b}"


def _round_up(value: float) -> float:
    """Round up to a figure that reads well on a scale, as does its half."""
    if value <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10, 12) if step * unit >= value)
