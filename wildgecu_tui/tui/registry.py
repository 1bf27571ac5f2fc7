"""Where screens plug into the app.

Each is named as "module:name" under `wildgecu_tui.tui`, and imported when it is first needed.
What is left empty is not shown.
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
]

NEW_AGENT = ""  # a screen made with no arguments, and dismissed with the new agent's name or None
INTERVIEW = ""  # a screen made with the agent's `Home`
FIRST_RUN = ""  # a screen made with no arguments, shown when no model is set up

# By command name: `async (app, args) -> str | None`, which gives what to send to the engine, if anything.
SLASH_ACTIONS: dict[str, str] = {}


def load(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), name)
