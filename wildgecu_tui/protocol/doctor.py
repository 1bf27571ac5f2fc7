"""What `doctor` finds, and the part of its work that it asks of the engine."""

import re
from typing import Literal

from msgspec import Struct

from wildgecu_tui.protocol.commands import Command

Level = Literal["ok", "warning", "problem"]
Area = Literal[
    "config", "files", "database", "jobs", "skills", "engine", "sandbox", "models", "mcp", "notifications"
]

_LAST_SENTENCE = re.compile(r"(.*[.?])\s+([A-Z`].*)", re.DOTALL)


class Finding(Struct, frozen=True):
    area: Area
    level: Level
    detail: str
    fix: str = ""  # the next step, for every level but `ok`


def fault(area: Area, message: object, fix: str, *, subject: str = "", level: Level = "problem") -> Finding:
    """A finding from an error, whose last sentence is the next step. `fix` serves if it has only one."""
    detail = str(message)
    if parts := _LAST_SENTENCE.fullmatch(detail):
        detail, fix = parts[1], parts[2]
    named = not subject or detail.startswith(subject)
    return Finding(area, level, detail if named else f"{subject}: {detail}", fix)


class Examine(Command, tag="doctor"):
    """Call each model, and try the MCP servers, Telegram and the notify URLs. Gives a list of `Finding`."""

    models: list[str]
    env: dict[str, str] | None = None
