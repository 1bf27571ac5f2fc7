"""An agent's mode and its lists: its rules, what its confined commands may reach, its folders of skills."""

from collections.abc import Callable
from typing import Any, NamedTuple

from wildgecu_tui.home.config import (
    AgentConfig,
    Config,
    Rules,
    chosen_mode,
    edit_agent_config,
    edit_permissions,
    load_agent_config,
    section,
)
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import MODES
from wildgecu_tui.home.rules import check_rule
from wildgecu_tui.home.yaml_edit import set_keys
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.text import one_line, visible
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens.dialogs import AskText, Choice, Pick

RULES = ("allow", "deny")
REACH = ("hosts", "writable", "readable")
SKILL_FOLDERS = ("skill_dirs",)
HAND_OVERS = {False: "without asking", True: "ask first"}
_HEADINGS = {RULES: "Rules", REACH: "Sandbox", SKILL_FOLDERS: "Skill folders"}


class _ListKey(NamedTuple):
    noun: str
    meaning: str
    example: str
    check: Callable[[str], object] = str


_KEYS = {
    "allow": _ListKey("allow rule", "Matching calls need no approval.", "bash(git log*)", check_rule),
    "deny": _ListKey("deny rule", "Matching calls are refused in every mode.", "bash(rm *)", check_rule),
    "hosts": _ListKey("host", "Confined commands reach it without asking.", "pypi.org"),
    "writable": _ListKey("writable folder", "Confined commands may write there.", "~/builds"),
    "readable": _ListKey("readable folder", "Confined commands may read it.", "~/datasets"),
    "skill_dirs": _ListKey("skill folder", "The skills in it are loaded too.", "~/.claude/skills"),
}


def _holder(config: Config | AgentConfig, keys: tuple[str, ...]) -> Config | AgentConfig | Rules:
    return config if keys == SKILL_FOLDERS else config.permissions


def in_words(permissions: Config | AgentConfig | Rules, keys: tuple[str, ...]) -> str:
    lists = {key: ", ".join(map(visible, getattr(permissions, key))) for key in keys}
    return " · ".join(f"{key} {entries}" for key, entries in lists.items() if entries)


async def change_mode(app: AppBase, home: Home) -> None:
    current = load_agent_config(home).permissions.mode or ""
    choices = [Choice("", "default", chosen_mode(app.team.config, AgentConfig()))]
    choices += [Choice(mode, mode, meaning) for mode, meaning in MODES.items()]
    text = "Its sessions start in this mode, and its jobs run in it."
    mode = await app.push_screen_wait(Pick(f"Mode of {home.name}", choices, text=text, current=current))
    if mode not in (None, current):
        edit_permissions(home, set_keys(mode=mode))
        app.announce(Changed("config", home.name))


async def change_hand_overs(app: AppBase, home: Home) -> None:
    current = load_agent_config(home).ask_before_hand_over
    choices = [Choice(asks, label) for asks, label in HAND_OVERS.items()]
    text = (
        "Whether you are asked before work is handed to this agent's model. "
        "It is turned on when another agent has chosen a coding agent, such as Claude Code, for this one."
    )
    asks = await app.push_screen_wait(Pick(f"Hand-overs to {home.name}", choices, text=text, current=current))
    if asks not in (None, current):
        edit_agent_config(home, set_keys(ask_before_hand_over=asks or None))
        app.announce(Changed("config", home.name))


async def change_lists(keys: tuple[str, ...], app: AppBase, home: Home) -> None:
    """Let the user edit the lists under those keys. They are shown again after each change, until Esc."""
    while True:
        own = _holder(load_agent_config(home), keys)
        choices = [
            Choice((key, entry), visible(entry), key) for key in keys for entry in getattr(own, key)
        ] + [Choice((key, ""), f"+ New {_KEYS[key].noun}") for key in keys]
        text = "Choose one to change or remove it."
        if shared := in_words(_holder(app.team.config, keys), keys):
            text += f" From wildgecu.yaml, every agent also has: {one_line(shared, 300)}"
        heading = f"{_HEADINGS[keys]} of {home.name}"
        if not (picked := await app.push_screen_wait(Pick(heading, choices, text=text))):
            return
        await _change_entry(app, home, *picked)


async def _change_entry(app: AppBase, home: Home, key: str, old: str) -> None:
    about, shown = _KEYS[key], "⏎".join(visible(old).splitlines())
    question = AskText(
        about.noun.capitalize(),
        about.meaning + (" Leave it empty to remove it." if old else ""),
        value=shown,
        placeholder=about.example,
        check=lambda typed: typed in ("", shown) or about.check(typed),
    )
    if (new := await app.push_screen_wait(question)) in (None, shown):
        return
    # The file may have changed meanwhile, and its entries may hold `env()`, so they are found by position.
    now: list[str] = getattr(_holder(load_agent_config(home), (key,)), key)

    def change(data: Any) -> None:
        entries, at = section(data, key, []), now.index(old) if old in now else len(now)
        if at < len(entries):
            del entries[at]
        if new and new not in now:
            entries.insert(at, new)

    (edit_agent_config if key in SKILL_FOLDERS else edit_permissions)(home, change)
    app.announce(Changed("config", home.name))
