"""An agent's settings: what each one is now, and the questions that change it."""

import math
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from textual.content import Content

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import (
    AgentConfig,
    Budget,
    chosen_mode,
    edit_agent_config,
    load_agent_config,
    section,
)
from wildgecu_tui.home.files import FileError
from wildgecu_tui.home.home import Home, check_file_name
from wildgecu_tui.home.models import primary_ref, resolve, short_name
from wildgecu_tui.home.skill_files import add_skill
from wildgecu_tui.home.skills import load_skills
from wildgecu_tui.home.yaml_edit import set_keys
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store.memory_drafts import FileDraft
from wildgecu_tui.text import dollars, one_line
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.lines import plain
from wildgecu_tui.tui.screens.dialogs import AskText, Choice, Pick
from wildgecu_tui.tui.screens.identity.editor import FileEditor
from wildgecu_tui.tui.screens.identity.permissions import (
    HAND_OVERS,
    REACH,
    RULES,
    SKILL_FOLDERS,
    change_hand_overs,
    change_lists,
    change_mode,
    in_words,
)
from wildgecu_tui.tui.screens.identity.servers import change_servers
from wildgecu_tui.tui.screens.model_picker import backend_choices, escalation_choices

_LIMITS = {
    "daily_usd": "Dollars a day",
    "monthly_usd": "Dollars a month",
    "daily_tokens": "Tokens a day",
    "monthly_tokens": "Tokens a month",
}
_FACTORS = {"k": 1e3, "m": 1e6}


class Setting(NamedTuple):
    label: str
    value: Content
    change: Callable[[AppBase, Home], Coroutine[Any, Any, None]]


def settings_of(app: AppBase, home: Home) -> list[Setting]:
    config = app.team.config
    skills = Setting("Skills", _or(", ".join(skill.name for skill in load_skills(home)), "none"), _skills)
    try:
        own = load_agent_config(home)
    except FileError as error:
        where = f"line {error.line}: " if error.line else ""
        return [Setting("config.yaml", plain(f"✗ {where}{error.problem}", "$error"), _mend), skills]
    model = primary_ref(config, AgentConfig())
    target = f"{config.escalation_agent} (default)" if config.escalation_agent else "claude, if installed"
    limits = [words for key in _LIMITS if (words := _limit_in_words(own.budget, key))]
    servers = _or(", ".join(own.mcp or ()), "all (default)" if own.mcp is None else "none")
    rules, reach = (in_words(own.permissions, keys) for keys in (RULES, REACH))
    hand_overs = _or(HAND_OVERS[True] if own.ask_before_hand_over else "", HAND_OVERS[False])
    return [
        Setting("Description", _or(own.description, "none"), _description),
        Setting(
            "Model", _or(short_name(own.model), f"{short_name(model)} (default)" if model else "none"), _model
        ),
        Setting("Escalation", _or(own.escalation_agent, target), _escalation),
        Setting("Budget", _or(", ".join(limits), "no limit of its own"), _budget),
        skills,
        *[Setting("MCP servers", servers, change_servers)] * bool(config.mcp_servers),
        Setting(
            "Mode", _or(own.permissions.mode or "", f"{chosen_mode(config, own)} (default)"), change_mode
        ),
        Setting("Rules", _or(rules, "none of its own"), partial(change_lists, RULES)),
        Setting("Sandbox", _or(reach, "no hosts or folders"), partial(change_lists, REACH)),
        Setting("Skill dirs", _or(", ".join(own.skill_dirs), "none"), partial(change_lists, SKILL_FOLDERS)),
        Setting("Hand-overs", hand_overs, change_hand_overs),
    ]


def _or(value: str, fallback: str) -> Content:
    return plain(one_line(value or fallback, 200), "" if value else "$text-muted")


async def _description(app: AppBase, home: Home) -> None:
    text = "One line, for lists and for the agents that may delegate to it."
    question = AskText(f"Description of {home.name}", text, value=load_agent_config(home).description)
    _set(app, home, "description", await app.push_screen_wait(question))


async def _model(app: AppBase, home: Home) -> None:
    config = app.team.config
    choices = [Choice("", "default", primary_ref(config, AgentConfig())), *backend_choices(config)]
    model = await _pick(app, f"Model of {home.name}", choices, load_agent_config(home).model)
    if model:
        resolve(config, model)
    _set(app, home, "model", model)


async def _escalation(app: AppBase, home: Home) -> None:
    config = app.team.config
    choices = [Choice("", "default", config.escalation_agent or "claude"), *escalation_choices(config, home)]
    current = load_agent_config(home).escalation_agent
    target = await _pick(app, f"Escalation target of {home.name}", choices, current)
    if target and all(target != choice.value for choice in choices):
        resolve(config, target)
    _set(app, home, "escalation_agent", target)


async def _pick(app: AppBase, heading: str, choices: list[Choice[str]], current: str) -> str | None:
    if all(current != choice.value for choice in choices):
        choices = [*choices, Choice(current, current)]
    hint = "Choose, or type provider/model"
    return await app.push_screen_wait(Pick(heading, choices, current=current, placeholder=hint, other=str))


def _set(app: AppBase, home: Home, key: str, value: str | None) -> None:
    """Save one setting. None, from a cancelled dialog, changes nothing, and "" removes the key."""
    if value is not None and value != getattr(load_agent_config(home), key):
        edit_agent_config(home, set_keys(**{key: value or None}))
        app.announce(Changed("config", home.name))


async def _budget(app: AppBase, home: Home) -> None:
    budget = load_agent_config(home).budget
    choices = [Choice(key, name, _limit_in_words(budget, key) or "no limit") for key, name in _LIMITS.items()]
    text = "Once a limit is reached, this agent calls no model until the day or the month is over."
    key = await app.push_screen_wait(Pick(f"Budget of {home.name}", choices, text=text))
    if key is None:
        return
    now = getattr(budget, key)
    question = AskText(
        _LIMITS[key],
        "Leave it empty for no limit.",
        value="" if now is None else f"{now:.12g}",
        placeholder="2.50" if "usd" in key else "500k",
        check=lambda typed: _amount(typed, key),
    )
    if (typed := await app.push_screen_wait(question)) is None:
        return

    def change(data: Any) -> None:
        limits = section(data, "budget", {})
        if typed:
            limits[key] = _amount(typed, key)
        else:
            limits.pop(key, None)
        if not limits:
            del data["budget"]

    edit_agent_config(home, change)
    app.announce(Changed("config", home.name))


def _amount(typed: str, key: str) -> float:
    """Read an amount such as 5, $2.50, 500k or 2M. A comma is refused, since 1,500 may be 1.5 or 1500."""
    digits = typed.lower().strip("$ ") if typed else "0"
    factor = _FACTORS.get(digits[-1:])
    try:
        amount = float(digits[:-1]) * factor if factor else float(digits)
    except ValueError:
        amount = -1
    if amount < 0 or not math.isfinite(amount):
        raise UserError(f"Give a number with no commas, such as {'2.50' if 'usd' in key else '500k or 2M'}.")
    return amount if "usd" in key and amount % 1 else round(amount)


def _limit_in_words(budget: Budget, key: str) -> str:
    if (allowed := getattr(budget, key)) is None:
        return ""
    amount = dollars(allowed).removesuffix(".00") if "usd" in key else f"{allowed:,} tokens"
    return f"{amount} a {'day' if key.startswith('daily') else 'month'}"


async def _skills(app: AppBase, home: Home) -> None:
    problems: list[str] = []
    skills = {skill.name: skill for skill in load_skills(home, problems.append)}
    choices = [
        Choice(name, name, skill.description if skill.agent == home.name else f"(main) {skill.description}")
        for name, skill in skills.items()
    ]
    text = "Instructions that the agent loads when it needs them. Choose one to edit it."
    if problems:
        first = problems[0].replace(f"{home.root}/", "")
        text += f"\n✗ {first}" + " `wildgecu skill ls` names the others." * (len(problems) > 1)
    question = Pick(f"Skills of {home.name}", [*choices, Choice("", "+ New skill")], text=text)
    if (name := await app.push_screen_wait(question)) is None:
        return
    if name:
        await _edit(app, home.agent(skills[name].agent), skills[name].file, f"Skill {name}")
    else:
        await _new_skill(app, home)
    app.announce(Changed("skills", home.name))


async def _new_skill(app: AppBase, home: Home) -> None:
    question = AskText("New skill", "Its name is also a slash command.", check=_check_skill_name)
    if not (name := await app.push_screen_wait(question)):
        return
    if description := await app.push_screen_wait(AskText(f"Skill {name}", "When should the agent use it?")):
        await _edit(app, home, add_skill(home, name, description, ""), f"Skill {name}")


def _check_skill_name(name: str) -> None:
    check_file_name(name, "skill")


async def _mend(app: AppBase, home: Home) -> None:
    await _edit(app, home, home.agent_config_file, f"config.yaml of {home.name}")
    app.announce(Changed("config", home.name))


async def _edit(app: AppBase, home: Home, path: Path, heading: str) -> None:
    await app.push_screen_wait(FileEditor(heading, FileDraft(app.db, home, path)))
