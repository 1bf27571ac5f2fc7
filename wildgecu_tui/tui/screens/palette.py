"""The palette that Ctrl+P opens: every action, tab, command and agent, in one list."""

from collections.abc import Callable
from functools import partial

from wildgecu_tui.home.home import MAIN
from wildgecu_tui.protocol import slash
from wildgecu_tui.tui import registry
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens.dialogs import Choice, Pick

Action = Callable[[], object]


class Palette(Pick[Action]):
    def __init__(self) -> None:
        super().__init__("Commands", _choices(self.app))


def _choices(app: AppBase) -> list[Choice[Action]]:
    own = [
        ("new_agent", "New agent", "Make one, with its own soul, memory and jobs"),
        ("interview", f"Interview {app.home.name}", "Write its soul in a short conversation"),
        *[("rename_agent", f"Rename {app.home.name}", "Its history follows")] * (app.home.name != MAIN),
        ("copy_agent", f"Copy {app.home.name}", "Make a new agent like it"),
        ("first_run", "Set up a model", "Choose a provider, and test it"),
        ("switch_theme", "Light theme" if app.current_theme.dark else "Dark theme", "Switch the theme"),
    ]
    choices: list[Choice[Action]] = [
        Choice(partial(app.action_do, name), label, detail) for name, label, detail in own
    ]
    choices += [
        Choice(
            partial(app.call_later, app.action_show_tab, tab.title), tab.title, f"Go to the tab · {tab.key}"
        )
        for tab in registry.TABS
        if tab.title != app.current_mode
    ]
    choices += [
        Choice(
            partial(app.call_later, app.run_command, f"/{command.name}"),
            f"/{command.name}",
            command.description,
        )
        for command in slash.available(app.home)
    ]
    choices += [
        Choice(partial(app.open_chat, agent.name), agent.name, "Go to this agent's chat")
        for agent in app.team.agents
        if agent != app.home
    ]
    return choices
