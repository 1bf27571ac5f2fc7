"""What the app does with news from the engine and from the disk."""

from functools import partial

from wildgecu_tui.protocol.commands import Attached
from wildgecu_tui.protocol.events import Activity, Changed, Event, Notice
from wildgecu_tui.store.runs import Run
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.tasks import who_waits


async def follow_engine(app: AppBase) -> None:
    await app.engine.run(partial(_engine_up, app), partial(_receive, app), partial(_engine_down, app))


async def follow_agenda(app: AppBase) -> None:
    told: set[str] = set()
    while True:
        with app.reporting():
            await app.team.renew_agenda()
        asking = {run.question["id"]: run for run in app.team.waiting()}
        if new := [run for question, run in asking.items() if question not in told]:
            _tell_of_questions(app, new)
        told = set(asking)
        app.tab.repaint_frame()


def _tell_of_questions(app: AppBase, runs: list[Run]) -> None:
    """Say that runs have begun to wait. The Chat, Tasks and Inbox tabs show that without a toast."""
    if not app.app_focus:
        app.bell()
    if app.current_mode not in (app.DEFAULT_MODE, "Tasks", "Inbox"):
        app.notify(f"{who_waits(runs)}. F7 answers.", severity="warning")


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
        case Notice(session_id=""):  # A notice with no session is about the engine itself.
            app.notify(event.content, severity="warning", timeout=30)
        case Changed():
            app.announce(event)
        case _:
            app.chats.receive(event)


def _note(app: AppBase, activity: Activity) -> None:
    """Record what an agent is doing. A reply in a chat that is not showing counts as unread."""
    before = app.team.activities.get(activity.session_id)
    app.team.note(activity)
    replied = activity.state == "idle" and before is not None and before.is_chat
    if replied and (activity.agent != app.home.name or app.current_mode != app.DEFAULT_MODE):
        app.team.unread_replies[activity.agent] += 1
    if not app.app_focus and (replied or activity.state == "approval"):
        app.bell()
    app.tab.repaint_frame()


async def _follow_mode(app: AppBase) -> None:
    await app.engine.refresh_status()
    app.announce(Changed("mode"))
