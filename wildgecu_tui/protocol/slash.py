"""The one list of slash commands, which feeds completion, the palette and help."""

import re
from typing import NamedTuple

from wildgecu_tui.home.home import Home
from wildgecu_tui.imports import lazy_pattern

_COMMAND = lazy_pattern(r"/([A-Za-z0-9][\w.-]*(?::[\w.-]+)?)(?:\s+(.*))?", re.DOTALL)
_OWN_COMMAND = lazy_pattern(r"!(?![!=?]|\[\S)\s*(\S.*)", re.DOTALL)


class SlashCommand(NamedTuple):
    """The engine answers it in text for any client, unless `app_only`. The app may show a screen instead."""

    name: str
    description: str
    args: str = ""
    app_only: bool = False
    aliases: tuple[str, ...] = ()


BUILT_IN = (
    SlashCommand("new", "Start a new session", aliases=("clean",)),
    SlashCommand("open", "Go to another agent's chat", "AGENT", app_only=True),
    SlashCommand("sessions", "Find and reopen an earlier session", app_only=True),
    SlashCommand("model", "Pick the model for this session", "[MODEL]"),
    SlashCommand("effort", "How hard the model thinks in this session", "[LEVEL]"),
    SlashCommand("mode", "Choose what runs without asking: plan, ask or auto", "[plan|ask|auto]"),
    SlashCommand("agent", "Show, list, add or switch the backends of both roles", "[list|add|switch]"),
    SlashCommand("escalate", "Send this to the escalation role; alone, pin that role", "[TEXT]"),
    SlashCommand("primary", "Send this to the primary; alone, pin that role", "[TEXT]"),
    SlashCommand("auto", "Let either role take turns again, after a pin"),
    SlashCommand("code", "Work on the code in a folder", "[DIR]", app_only=True),
    SlashCommand("diff", "What the last turn, or the whole session, changed", "[session]"),
    SlashCommand("undo", "Take back the last turn's changes, to all files or to one", "[FILE]"),
    SlashCommand("redo", "Reverse the last undo"),
    SlashCommand("processes", "Show or stop this session's background processes", "[stop NUMBER]"),
    SlashCommand("jobs", "This agent's scheduled jobs"),
    SlashCommand("tasks", "What the team is doing in the background"),
    SlashCommand("inbox", "What the agents did while you were away"),
    SlashCommand("memory", "What this agent remembers"),
    SlashCommand("usage", "Tokens, cost and budgets"),
    SlashCommand("todos", "The todo list of this session"),
    SlashCommand("compact", "Summarise older turns to free up context"),
    SlashCommand("queue", "Send this after the running turn, and do not steer it", "TEXT"),
    SlashCommand("retry", "Send the last prompt again"),
    SlashCommand("copy", "Copy the last reply", app_only=True),
    SlashCommand("export", "Save this session as Markdown", "[FILE]", app_only=True),
    SlashCommand("status", "The engine, the models and the MCP servers"),
    SlashCommand("help", "Commands and keys"),
    SlashCommand("quit", "Leave the app", app_only=True),
)


def available(home: Home) -> list[SlashCommand]:
    """The built-in commands, then the agent's skills, then the prompts of its MCP servers."""
    # These imports are late, since the app's first frame needs this module but none of them.
    from wildgecu_tui.home import manual
    from wildgecu_tui.home.mcp_catalog import prompts_of
    from wildgecu_tui.home.skills import load_skills

    skills = [skill for skill in load_skills(home) if not built_in(skill.name)]
    return [
        *BUILT_IN,
        *(SlashCommand(skill.name, skill.description, "[TEXT]") for skill in skills),
        *[SlashCommand(manual.NAME, "Ask how to use WildGecu", "QUESTION")]
        * all(s.name != manual.NAME for s in skills),
        *(SlashCommand(name, it.description, it.usage) for name, (_, it) in prompts_of(home).items()),
    ]


def built_in(name: str) -> SlashCommand | None:
    return next((command for command in BUILT_IN if name.lower() in (command.name, *command.aliases)), None)


def shell_command(text: str) -> str | None:
    """The command of `!COMMAND`. Text such as `!!!` or `![a picture](a.png)` is not a command."""
    match = _OWN_COMMAND.fullmatch(text.strip())
    return match[1] if match else None


def parse(text: str) -> tuple[str, str] | None:
    """The name and the rest of a slash command. Text such as `/etc/hosts is empty` is not a command."""
    match = _COMMAND.fullmatch(text.strip())
    return (match[1], match[2] or "") if match else None
