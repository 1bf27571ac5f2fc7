"""The list of agents, with what each is doing."""

import time
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import short_name
from wildgecu_tui.text import one_line, plural, span
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.lines import spinner, spread, to_strip
from wildgecu_tui.tui.team import Team

FOLDS_UNDER = 100  # columns


class State(NamedTuple):
    glyph: str
    words: str
    style: str
    works_for: str = ""


def state_of(team: Team, agent: Home) -> State:
    activity, now = team.activity(agent), time.time()
    if activity and activity.state == "approval":
        return State("!", "needs approval", "$warning")
    if waiting := team.waiting(agent):
        return State("!", "waits for you", "$warning", "".join(waiting[0].delegators[-1:]))
    if activity:
        run = team.agenda.open_runs.get(activity.run_id)
        what = one_line(activity.job, 12) or (f"task {activity.run_id}" if activity.run_id else "working")
        seconds = run.seconds if run else now - activity.since
        return State(spinner(), f"{what} · {span(seconds)}", "$primary", activity.works_for)
    if out := team.tasks_out(agent):
        return State("○", f"{plural(out, 'task')} out", "$secondary")
    if (due := [*filter(None, team.agenda.due.get(agent.name, ()))]) and agent != team.current:
        return State("○", f"next job in {span(min(due) - now)}", "$text-muted")
    return State("○", one_line(short_name(team.model(agent))) or "no model", "$text-muted")


class Sidebar(ScrollView, can_focus=False):
    """Only the rows in view are drawn, so a hundred agents cost what ten do."""

    app: AppBase
    ALLOW_SELECT = False
    BORDER_TITLE = "Agents"

    def __init__(self) -> None:
        super().__init__()
        self._revealed: Home | None = None

    @property
    def _pitch(self) -> int:
        """How many lines each agent takes. A blank line separates the agents if they all fit that way."""
        return 3 if len(self.app.team.agents) * 3 < self.size.height else 2

    def on_mount(self) -> None:
        self.set_interval(0.25, self._tick)
        self.set_interval(10, self.refresh)  # This keeps the time until each next job current.

    def on_resize(self) -> None:
        self.repaint()

    def repaint(self) -> None:
        team = self.app.team
        self.virtual_size = Size(0, len(team.agents) * self._pitch + 1)
        if self.size and self._revealed != team.current:
            self._revealed = team.current
            rows = Region(0, team.agents.index(team.current) * self._pitch, 1, 2)
            self.call_after_refresh(self.scroll_to_region, rows, animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, agents = self.scrollable_content_region.width, self.app.team.agents
        index, row = divmod(y + self.scroll_offset.y, self._pitch)
        line = Content()
        if index < len(agents) and row < 2:
            line = self._row(agents[index], row, width)
        elif index == len(agents) and row == 0:
            line = Content.assemble((" + ", "$primary"), ("New agent", "$text-muted"))
        return to_strip(line, self.visual_style, width)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        index, agents = (offset.y + self.scroll_offset.y) // self._pitch, self.app.team.agents
        if index < len(agents):
            with self.app.reporting():
                self.app.select_agent(agents[index].name)
        elif index == len(agents):
            self.app.call_later(self.app.run_action, "do('new_agent')")

    def _row(self, agent: Home, row: int, width: int) -> Content:
        team = self.app.team
        state, current = state_of(team, agent), agent == team.current
        left, right = Content.styled(f"  {state.words}", state.style), Content(" ")
        if row == 0:
            left = Content.assemble((state.glyph, state.style), " ", (agent.name, "bold" if current else ""))
            if state.works_for:
                left += Content.styled(f" for {state.works_for}", "$text-muted")
            elif unread := team.unread(agent):
                right = Content.styled(f"●{unread} ", "$primary")
        line = Content.styled("▌" if current else " ", "$primary") + spread(left, right, width - 1)
        return line.stylize_before("on $surface") if current else line

    def _tick(self) -> None:
        team = self.app.team
        if team.activities and self.screen.is_current:
            busy = {activity.agent for activity in team.activities.values()}
            for index, agent in enumerate(team.agents):
                if agent.name in busy:
                    self.refresh_lines(index * self._pitch, 2)
