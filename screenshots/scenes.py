"""What each picture shows. A scene is given the open app, and leaves it as it is to be seen."""

from screenshots import turns
from screenshots.roastery import NOW
from tests.support.driving import see, wait_for, write
from wildgecu_tui.protocol.events import Activity, SessionState
from wildgecu_tui.tui.screens.wizard.making import resume


async def chat(pilot):
    app = pilot.app
    app.team.note(Activity("support", "working", NOW.timestamp() - 12, session_id="a"))
    app.team.note(Activity("coder", "approval", NOW.timestamp(), session_id="b"))
    _play(app, SessionState("flash", "sonnet", context_percent=18), *turns.INVESTIGATION)
    await see(pilot, "refund", "context 18%")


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


async def jobs(pilot):
    await _open(pilot, "buyer", "f3", "Arabica")


async def cron_editor(pilot):
    await jobs(pilot)
    await pilot.press("enter")
    await see(pilot, "Next runs", "a month")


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
    "chat": (chat, "A chat in which an agent uses tools, delegates, and hands over to a stronger model"),
    "chat-light": (chat_light, "The chat in the light theme"),
    "approval": (approval, "An agent asks before it edits a file, and shows the diff"),
    "jobs": (jobs, "An agent's jobs, their runs, and the week ahead"),
    "cron-editor": (cron_editor, "The editor for a job and its schedule"),
    "inbox": (inbox, "The inbox, with the results of all agents' jobs"),
    "identity": (identity, "An agent's soul, memory and settings"),
    "usage": (usage, "Cost by day, agent, job and model, beside the budgets"),
    "wizard": (wizard, "A new agent interviews its user"),
    "first-run": (first_run, "The first run offers the models that it finds"),
}
