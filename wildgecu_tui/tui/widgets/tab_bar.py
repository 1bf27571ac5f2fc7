"""The top line: the tabs, and who needs the user."""

from textual.content import Content
from textual.widget import Widget

from wildgecu_tui.text import one_line
from wildgecu_tui.tui import registry
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.lines import clickable, spread
from wildgecu_tui.tui.widgets.sidebar import FOLDS_UNDER

_BADGE_STYLES = {"●": "$primary", "!": "bold $warning"}


class TabBar(Widget):
    app: AppBase
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False

    def render(self) -> Content:
        folded = self.app.size.width < FOLDS_UNDER
        brand = Content.assemble(("Wild", "bold"), ("Gecu", "bold $primary")).pad_right(1 if folded else 17)
        tabs = Content("" if folded else " ").join(self._tab(tab) for tab in registry.TABS)
        return spread(brand + tabs, self._agents() if folded else Content(), self.size.width)

    def _tab(self, tab: registry.Tab) -> Content:
        label = Content(f" {tab.title} ")
        if badge := self.app.team.agenda.badges.get(tab.title):
            label += Content.styled(f"{badge} ", _BADGE_STYLES.get(badge[0], "$text-disabled"))
        asking = any(activity.state == "approval" for activity in self.app.team.activities.values())
        if asking and tab.title == self.app.DEFAULT_MODE != self.app.current_mode:
            label += Content.styled("! ", "bold $warning")
        style = "bold $primary on $primary 15%" if tab.title == self.app.current_mode else "$text-muted"
        return clickable(label.stylize_before(style), f"app.show_tab({tab.title!r})")

    def _agents(self) -> Content:
        """A summary of the sidebar, for a window that is too narrow to show it."""
        team = self.app.team
        others = [agent for agent in team.agents if agent != team.current]
        asking = {it.agent for it in team.activities.values() if it.state == "approval"} - {team.current.name}
        unread = sum(team.unread(agent) for agent in others)
        summary = Content.assemble(
            (f"! {one_line(min(asking), 10)}  " if asking else "", "bold $warning"),
            (f"●{unread}  " if unread else "", "$primary"),
            (one_line(team.current.name, 14), "bold"),
            (" ▾", "$text-muted"),
        )
        return clickable(summary, "app.do('pick_agent')")
