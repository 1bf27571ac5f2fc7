"""The app's tabs. Their code is named as "module:name" under this package, and loads at first need."""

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
    Tab("Jobs", "f3", "screens.jobs.screen:JobsScreen", "jobs", "badges:jobs"),
    Tab("Identity", "f4", "screens.identity.screen:IdentityScreen", "memory"),
    Tab("Inbox", "f5", "screens.inbox:InboxScreen", "inbox", "badges:inbox"),
    Tab("Usage", "f6", "screens.usage.screen:UsageScreen", "usage"),
    Tab("Tasks", "f7", "screens.tasks.screen:TasksScreen", "tasks", "badges:tasks"),
]


def load(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), name)
