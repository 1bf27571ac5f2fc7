"""What the app does with news from the engine and from the disk."""

from functools import partial

from wildgecu_tui.protocol.commands import Attached
from wildgecu_tui.protocol.events import Activity, Changed, Event, Notice
from wildgecu_tui.tui.app_base import AppBase


async def follow_engine(app: AppBase) -> None:
    await app.engine.run(partial(_engine_up, app), partial(_receive, app), partial(_engine_down, app))


async def follow_agenda(app: AppBase) -> None:
    while True:
        with app.reporting():
            await app.team.renew_agenda()
        app.tab.repaint_frame()


def _engine_up(app: AppBase, attached: Attached) -> None:
    for activity in attached.activities:
        app.team.note(activity)
    for warning in attached.warnings:
        app.notify(warning, severity="warning", timeout=10)
    app.chats.join_all()
    app.announce(Changed("mode"))


def _engine_down(app: AppBase, was_up: bool) -> None:
    if was_up:
        app.notify("The engine stopped. Starting it again; your drafts are kept.", severity="warning")
    app.team.activities.clear()
    app.chats.lose_engine()
    app.announce(Changed("mode"))


def _receive(app: AppBase, event: Event) -> None:
    match event:
        case Activity():
            _note(app, event)
        case Changed(what="mode"):
            app.attempt(_follow_mode(app))
        case Notice(session_id=""):  # about the engine itself
            app.notify(event.content, severity="warning", timeout=30)
        case Changed():
            app.announce(event)
        case _:
            app.chats.receive(event)


def _note(app: AppBase, activity: Activity) -> None:
    """An agent in the background gets a badge, and never the focus."""
    before = app.team.activities.get(activity.session_id)
    app.team.note(activity)
    replied = activity.state == "idle" and before is not None and not before.job
    if replied and (activity.agent != app.home.name or app.current_mode != app.DEFAULT_MODE):
        app.team.unread_replies[activity.agent] += 1
    if not app.app_focus and (replied or activity.state == "approval"):
        app.bell()
    app.tab.repaint_frame()


async def _follow_mode(app: AppBase) -> None:
    await app.engine.refresh_status()
    app.announce(Changed("mode"))
