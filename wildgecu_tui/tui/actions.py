"""What the keys that work on every tab do. Each may wait for dialogs, so the app runs it as a worker."""

from typing import TYPE_CHECKING

from wildgecu_tui.home.config import edit_config
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.text import plural
from wildgecu_tui.tui import registry
from wildgecu_tui.tui.look import DARK, LIGHT
from wildgecu_tui.tui.screens.dialogs import Choice, Confirm, Pick
from wildgecu_tui.tui.widgets.sidebar import state_of

if TYPE_CHECKING:
    from wildgecu_tui.tui.app import WildGecuApp


async def pick_agent(app: "WildGecuApp") -> None:
    team, choices = app.team, []
    for agent in team.agents:
        state, unread = state_of(team, agent), team.unread(agent)
        detail = f"{state.glyph} {state.words}" + (f" · {unread} unread" if unread else "")
        choices.append(Choice(agent.name, agent.name, detail))
    asking = (it.agent for it in team.activities.values() if it.state == "approval")
    if name := await app.push_screen_wait(Pick("Agents", choices, current=next(asking, app.home.name))):
        app.select_agent(name)


async def palette(app: "WildGecuApp") -> None:
    if action := await app.push_screen_wait(registry.load("screens.palette:palette")(app)):
        action()


async def history(app: "WildGecuApp") -> None:
    if session := await app.push_screen_wait(registry.load("screens.history:History")()):
        app.open_chat(session.agent, session.id)


async def show_help(app: "WildGecuApp") -> None:
    await app.push_screen(registry.load("screens.help:Help")())


async def new_agent(app: "WildGecuApp") -> None:
    if name := await app.push_screen_wait(registry.load(registry.NEW_AGENT)()):
        app.open_chat(name)


async def interview(app: "WildGecuApp") -> None:
    await app.push_screen_wait(registry.load(registry.INTERVIEW)(app.home))
    app.announce(Changed("agents"))


async def first_run(app: "WildGecuApp") -> None:
    await app.push_screen_wait(registry.load(registry.FIRST_RUN)())
    app.announce(Changed("config"))


async def switch_theme(app: "WildGecuApp") -> None:
    app.theme = DARK.name if app.theme == LIGHT.name else LIGHT.name
    if app.home.config_file.exists():
        edit_config(app.home, lambda data: data.update(theme=app.theme))


async def leave(app: "WildGecuApp") -> None:
    """Quit, after offering to keep the jobs that would stop."""
    jobs = app.team.agenda.active_jobs
    if jobs and app.engine.status.mode == "worker":
        text = (
            f"{plural(jobs, 'scheduled job')} will not run once the app is closed. "
            "Keep the engine running in the background? `wildgecu stop` ends it."
        )
        keep = await app.push_screen_wait(Confirm("Quit", text, yes="Keep jobs running", no="Just quit"))
        if keep is None:
            return
        if keep:
            await app.engine.promote()
    app.exit()
