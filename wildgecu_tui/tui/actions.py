"""The actions of the keys that work on every tab. An action may wait for a dialog, so it runs as a worker.

A dialog is imported when it is first opened, which keeps it out of the app's start.
"""

import asyncio
from contextlib import closing

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import edit_config
from wildgecu_tui.protocol.commands import RenameAgent
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store.db import connect
from wildgecu_tui.text import plural
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.look import DARK, LIGHT
from wildgecu_tui.tui.screens.base import Dialog
from wildgecu_tui.tui.widgets.sidebar import state_of


async def pick_agent(app: AppBase) -> None:
    from wildgecu_tui.tui.screens.dialogs import Choice, Pick

    team, choices = app.team, []
    for agent in team.agents:
        state, unread = state_of(team, agent), team.unread(agent)
        detail = f"{state.glyph} {state.words}" + (f" · {unread} unread" if unread else "")
        choices.append(Choice(agent.name, agent.name, detail))
    asking = (it.agent for it in team.activities.values() if it.state == "approval")
    if name := await app.push_screen_wait(Pick("Agents", choices, current=next(asking, app.home.name))):
        app.select_agent(name)


async def palette(app: AppBase) -> None:
    from wildgecu_tui.tui.screens.palette import Palette

    if action := await app.push_screen_wait(Palette()):
        action()


async def history(app: AppBase) -> None:
    from wildgecu_tui.tui.screens.history import History

    if place := await app.push_screen_wait(History()):
        app.open_chat(place.session.agent, place.session.id, place.message_id)


async def show_help(app: AppBase) -> None:
    from wildgecu_tui.tui.screens.help import Help

    await app.push_screen(Help())


async def new_agent(app: AppBase) -> None:
    from wildgecu_tui.tui.screens.wizard.start import Wizard

    if name := await app.push_screen_wait(Wizard()):
        app.open_chat(name)


async def interview(app: AppBase) -> None:
    from wildgecu_tui.tui.screens.wizard.start import Wizard

    await app.push_screen_wait(Wizard(app.home))
    app.announce(Changed("agents"))


async def rename_agent(app: AppBase) -> None:
    from wildgecu_tui.store.moving import check_renamable
    from wildgecu_tui.tui.screens.dialogs import AskText

    def check(name: str) -> None:
        if name and name != home.name:
            check_renamable(home, name)

    home = app.home
    text = "It keeps its history, jobs and spending. Settings that name it are updated."
    question = AskText(f"Rename {home.name}", text, value=home.name, check=check, ok="Rename")
    if (name := await app.push_screen_wait(question)) and name != home.name:
        notes = await app.engine.call(RenameAgent(home.name, name), list[str])
        app.notify("\n".join([f"Renamed {home.name} to {name}.", *notes]), timeout=15 if notes else None)


async def copy_agent(app: AppBase) -> None:
    from wildgecu_tui.store import sharing
    from wildgecu_tui.tui.screens.dialogs import AskText

    def copy(name: str) -> list[str]:
        with closing(connect(home)) as db:
            return sharing.copy_agent(db, home, name)

    def check(name: str) -> None:
        if not name:
            raise UserError("Type a name first.")
        home.check_new_name(name)

    home = app.home
    text = "The copy gets its soul, settings, memory, skills and jobs. The copied jobs start suspended."
    question = AskText(f"Copy {home.name}", text, placeholder="The copy's name", check=check, ok="Copy")
    if name := await app.push_screen_wait(question):
        notes = await asyncio.to_thread(copy, name)
        app.select_agent(name)
        app.notify("\n".join([f"Copied {home.name} to {name}.", *notes]), timeout=15 if notes else None)


async def first_run(app: AppBase) -> None:
    from wildgecu_tui.importing.plan import offers
    from wildgecu_tui.tui.screens.wizard.first_run import FirstRun

    await app.push_screen_wait(FirstRun(await asyncio.to_thread(offers, app.home.agent(None))))
    app.announce(Changed("config"))


async def switch_theme(app: AppBase) -> None:
    app.theme = DARK.name if app.theme == LIGHT.name else LIGHT.name
    if app.home.config_file.exists():
        edit_config(app.home, lambda data: data.update(theme=app.theme))


async def leave(app: AppBase) -> None:
    """Quit, after asking about what would be lost, and offering to keep the jobs that would stop."""
    from wildgecu_tui.tui.screens.dialogs import Confirm

    losses = [screen.unsaved() for screen in app.screen_stack if isinstance(screen, Dialog)]
    losses += [f"A queued message to {agent} has not been sent." for agent in app.chats.with_queue()]
    if text := "\n".join(filter(None, losses)):
        question = Confirm("Quit?", text, yes="Quit anyway", no="Stay", danger=True)
        if not await app.push_screen_wait(question):
            return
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
