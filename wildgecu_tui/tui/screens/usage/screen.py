"""The Usage tab."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Static

from wildgecu_tui.tui.drawing.lines import clickable, wrap
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.screens.usage.chart import Chart, snug_width
from wildgecu_tui.tui.screens.usage.drawing import budgets, percent, short_count, table
from wildgecu_tui.tui.screens.usage.figures import Figures, read_figures
from wildgecu_tui.tui.widgets.empty_state import EmptyState

Draw = Callable[[int], list[Content]]  # Given a width, it returns the lines.

PERIODS = (7, 30, 90)
_LEAST_BUDGETS_WIDTH = 36
_NO_BUDGET = (
    "No limits are set. Give one agent a budget on its Identity tab (F4). "
    "To limit all agents together, set budget in wildgecu.yaml."
)


class _Lines(Widget):
    """Lines that are drawn during layout and painting, so that the first frame fits any width."""

    def __init__(self, draw: Draw) -> None:
        super().__init__()
        self.draw = draw
        self.styles.height = "auto"

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.draw(width))

    def render(self) -> Content:
        return Content("\n").join(self.draw(self.size.width))


class Sheet(VerticalScroll):
    """A pane of lines that are drawn to its width, or a few words on why there are none."""

    def __init__(self, heading: str, nothing: str = "", *, id: str | None = None) -> None:
        self._nothing = Content.styled(nothing, "$text-muted")
        self._lines = _Lines(self._draw_nothing)
        super().__init__(self._lines, id=id, classes="pane")
        self.border_title = heading

    def allow_focus(self) -> bool:
        return self.max_scroll_y > 0

    def present(self, draw: Draw | None) -> None:
        self._lines.draw = cache(draw or self._draw_nothing)
        self._lines.refresh(layout=True)

    def _draw_nothing(self, width: int) -> list[Content]:
        return [line.content for line in wrap(self._nothing, width)]


class UsageScreen(TabScreen):
    CSS_PATH = stylesheet("usage")
    SIDEBAR = False
    AUTO_FOCUS = ""
    WATCHES = ("usage", "config", "agents")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "next_period", "Period"),
        Binding("t", "switch_measure", "Cost or tokens"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._days = 30
        self._in_usd: bool | None = None  # Until the user chooses, cost is shown if there was any.
        self._figures = Figures()
        self._stale = asyncio.Event()
        self._totals, self._periods = Static(id="totals"), Static("Adding up…", id="periods")
        self._periods.auto_links = False
        self._empty, self._chart = EmptyState(), Chart()
        self._budgets = Sheet("Budgets", _NO_BUDGET, id="budgets")
        self._tables = {
            "agent": Sheet("By agent", id="agents"),
            "job": Sheet("By job", "No job has called a model in this period."),
            "model": Sheet("By model"),
        }

    def compose_body(self) -> ComposeResult:
        yield Container(self._totals, self._periods, id="head")
        yield self._empty
        with VerticalScroll(id="figures", can_focus=False):
            yield Container(self._chart, self._budgets, id="overview")
            yield Container(*self._tables.values(), id="tables")

    def on_mount(self) -> None:
        self.on_resize()
        self.reload()  # The first reading runs while the tab is being laid out.
        self.run_worker(self._follow())

    def on_resize(self) -> None:
        """Bars are whole cells wide, so the right-hand panes take what a month of them leaves over."""
        width = self.app.size.width - 2
        chart = snug_width(width - _LEAST_BUDGETS_WIDTH, 30)
        for sheet in (self._budgets, self._tables["model"]):
            sheet.styles.width = width - chart if chart else None

    def reload(self) -> None:
        self._stale.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "switch_measure" or bool(self._figures.total.calls)

    def action_period(self, days: int) -> None:
        self._days = days
        self.reload()

    def action_next_period(self) -> None:
        self.action_period(PERIODS[(PERIODS.index(self._days) + 1) % len(PERIODS)])

    def action_switch_measure(self) -> None:
        self._in_usd = not self._shows_cost()
        self._chart.present(self._figures, in_usd=self._in_usd)

    def _shows_cost(self) -> bool:
        return self._figures.total.known_cost_usd > 0 if self._in_usd is None else self._in_usd

    async def _follow(self) -> None:
        """Read the figures in a thread when they change. Changes meanwhile share the next reading."""
        while await self._stale.wait():
            self._stale.clear()
            with self.app.reporting():
                team = self.app.team
                found = await asyncio.to_thread(read_figures, team.current, team.config, self._days)
                if found != self._figures:
                    self._present(found)

    def _present(self, found: Figures) -> None:
        self._figures, days, used = found, len(found.days), bool(found.total.calls)
        self.set_class(not used, "-empty")
        self.set_class(used, "-filled")
        self._periods.update(Content("").join(_period(period, days) for period in PERIODS))
        self._totals.update(_totals(found) if used else "")
        self._empty.say(
            f"No model was called in the last {days} days",
            "Tokens and cost appear here by day, agent, job and model, beside your budgets.",
            ("f2", "Chat"),
            ("p", "Another period"),
        )
        self._chart.present(found, in_usd=self._shows_cost())
        self._budgets.present(partial(budgets, found.limits) if found.limits else None)
        for key, sheet in self._tables.items():
            sheet.present(partial(table, found.groups[key]) if found.groups[key] else None)
        if not (used and self.focused):
            self.set_focus(self._chart if used else None, scroll_visible=False)
        self.refresh_bindings()


def _period(days: int, chosen: int) -> Content:
    style = "bold $primary on $primary 15%" if days == chosen else "$text-muted"
    return clickable(Content.styled(f" {days} days ", style), f"screen.period({days})")


def _totals(found: Figures) -> Content:
    total, escalated = found.total, found.escalated
    spent = Content.assemble(
        (total.cost_in_words, "bold $primary"),
        (f" · {short_count(total.tokens)} tokens", "$text-muted"),
    )
    if total.cached_tokens:
        cached = percent(total.cached_tokens, total.input_tokens)
        spent += Content.styled(f", {cached} cached", "$text-muted")
    if not escalated.calls:
        return spent + Content.styled("\nNo turn was escalated", "$text-muted")
    shares = [(percent(found.escalated_turns, found.turns), "turns")]
    if escalated.cost_usd is None:
        shares.append(("an unknown share", "the cost"))
    elif total.known_cost_usd:
        whole = "the known cost" if total.unpriced_calls else "the cost"
        shares.append((percent(escalated.known_cost_usd, total.known_cost_usd), whole))
    words = (Content.assemble((share, "bold $secondary"), f" of {whole}") for share, whole in shares)
    return spent + ("\nEscalated: " + Content(" and ").join(words)).stylize_before("$text-muted")
