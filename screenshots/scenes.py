"""What each picture shows. A scene is given the open app, and leaves it as it is to be seen."""

from pathlib import Path
from unittest.mock import AsyncMock

from screenshots import incident, turns
from screenshots.roastery import NOW, STOPWATCH
from tests.support.driving import click_on, fill, see, wait_for, write
from wildgecu_tui.home.files import write_text
from wildgecu_tui.protocol.checkpoints import GetDiff
from wildgecu_tui.protocol.events import Activity, Changed, SessionState
from wildgecu_tui.tui.screens.diff import DiffScreen
from wildgecu_tui.tui.screens.wizard.making import resume


async def chat(pilot):
    app = pilot.app
    write_text(Path.home() / "webshop/.git/HEAD", "ref: refs/heads/main\n")
    conversation = app.chats.open(app.home, None, str(Path.home() / "webshop"))
    app.select_agent("main")
    events, activities = incident.hand_out(app.db)
    for activity in activities:
        app.team.note(activity)
    _play(app, SessionState("flash", "sonnet", context_percent=18, permission_mode="auto"), *events)
    conversation.busy_since, STOPWATCH.seconds = NOW.timestamp() - 8, 8
    app.announce(Changed("runs"))
    await see(pilot, "working 2m", "buyer waits for you", "confined · 8s", "context 18%", "~/webshop")


async def chat_light(pilot):
    pilot.app.theme = "light"
    await chat(pilot)


async def approval(pilot):
    app = pilot.app
    conversation = app.chats.open(app.home.agent("coder"), None, "~/webshop")
    app.select_agent("coder")
    await see(pilot, "Message coder")
    app.team.note(Activity("support", "working", NOW.timestamp() - 31, session_id="a"))
    app.team.note(Activity("coder", "approval", NOW.timestamp(), session_id=conversation.session_id))
    _play(app, SessionState("sonnet", context_percent=9), *turns.FIX)
    await wait_for(pilot, lambda: getattr(app.focused, "listening", False))


async def tasks(pilot):
    await chat(pilot)
    await pilot.press("f7")
    await see(pilot, "enter answers", "lowest since June")
    await pilot.press("enter")
    await see(pilot, "esc goes back")


async def diff(pilot):
    pilot.app.engine.call = AsyncMock(return_value=incident.CHANGES)
    pilot.app.push_screen(DiffScreen(GetDiff("chat")))
    await see(pilot, "Turn 3 of 3")
    await pilot.press("down")
    await see(pilot, "ships_free")


async def jobs(pilot):
    await _open(pilot, "buyer", "f3", "Arabica")


async def cron_editor(pilot):
    await jobs(pilot)
    await pilot.press("enter")
    await see(pilot, "Next runs", "a month")


async def file_trigger(pilot):
    for name in ("trieste-0931.pdf", "packaging-october.pdf", "gas-september.pdf", "courier-week-42.pdf"):
        write_text(Path.home() / "invoices" / name, "")
    await _open(pilot, "analyst", "f3", "daily-sales")
    await pilot.press("n")
    await click_on(pilot, " File ")
    await fill(pilot, "Name", "invoices")
    await fill(pilot, "Prompt", "Add each invoice to books.csv. Tell me of any price that has gone up.")
    await fill(pilot, "Files", "~/invoices/*.pdf")
    await see(pilot, "Matching now: 4 files")


async def inbox(pilot):
    await _open(pilot, "main", "f5", "update-deps")
    await pilot.press("down", "down")
    await see(pilot, "Arabica")


async def identity(pilot):
    await _open(pilot, "buyer", "f4", "Versions", "Trieste")


async def usage(pilot):
    await _open(pilot, "main", "f6", "Cost by day", "Escalated")


async def wizard(pilot):
    interview = resume(pilot.app, None).interview
    interview.name = "wholesale"
    for interview.question, answer in turns.INTERVIEW:
        interview.answer(answer)
    interview.question = turns.QUESTION
    for key, text in (("ctrl+n", "is free"), ("enter", "run on?"), ("enter", "Understood")):
        await pilot.press(key)
        await see(pilot, text)
    await write(pilot, "Always a draft. Keep it warm, and short.")


async def first_run(pilot):
    await see(pilot, "Embedded model")


def _play(app, *events):
    for event in events:
        app.chats.of(app.home).receive(event)
    app.tab.repaint_frame()


async def _open(pilot, agent, key, *texts):
    pilot.app.select_agent(agent)
    await pilot.press(key)
    await see(pilot, *texts)


# By file name: the scene, and what it shows in words.
SCENES = {
    "chat": (chat, "An agent hands out tasks to its team, reads their reports, and runs the tests"),
    "chat-light": (chat_light, "The chat in the light theme"),
    "approval": (approval, "An agent asks before it edits a file, and shows the diff"),
    "tasks": (tasks, "The team's tasks, with one that waits for an approval"),
    "diff": (diff, "The files that a turn changed, and the changes to one of them"),
    "jobs": (jobs, "An agent's jobs, their runs, and the week ahead"),
    "cron-editor": (cron_editor, "The editor for a job and its schedule"),
    "file-trigger": (file_trigger, "The editor for a job that runs when files arrive"),
    "inbox": (inbox, "The inbox, with the results of all agents' jobs"),
    "identity": (identity, "An agent's soul, memory and settings"),
    "usage": (usage, "Cost by day, agent, job and model, beside the budgets"),
    "wizard": (wizard, "A new agent interviews its user"),
    "first-run": (first_run, "The first run offers the models that it finds"),
}
