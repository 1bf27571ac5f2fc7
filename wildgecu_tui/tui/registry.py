"""Where screens plug into the app.

Each is named as "module:name" under `wildgecu_tui.tui`, and imported when it is first needed.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Tab(NamedTuple):
    title: str
    key: str
    screen: str  # a `TabScreen` class
    command: str = ""  # the slash command that opens it
    badge: str = ""  # `(home, db) -> str`, for the current agent. It runs in a thread, apart from the screen


TABS = [
    Tab("Chat", "f2", "screens.chat:ChatScreen"),
    Tab("Jobs", "f3", "jobs.screen:JobsScreen", "jobs", "badges:jobs"),
    Tab("Identity", "f4", "identity.screen:IdentityScreen", "memory"),
    Tab("Inbox", "f5", "screens.inbox:InboxScreen", "inbox", "badges:inbox"),
    Tab("Usage", "f6", "usage.screen:UsageScreen", "usage"),
]

NEW_AGENT = "screens.wizard:Wizard"  # dismissed with the new agent's name, or None
INTERVIEW = "screens.wizard:Wizard"  # made with the agent's `Home`
FIRST_RUN = "screens.first_run:FirstRun"  # shown when no model is set up

# By command name: `async (app, args) -> str | None`, which gives what to send to the engine, if anything.
SLASH_ACTIONS: dict[str, str] = {"agent": "agent_action:run"}


def load(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), name)
