"""`/agent` in the app: it asks for what is missing, and gives the whole command to the engine."""

import re
import shlex

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config, describe_agent
from wildgecu_tui.home.entries import SECRETS, check_entry, parse_values, stow_secrets
from wildgecu_tui.home.models import CLAUDE_CLI, resolve
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.screens import add_backend
from wildgecu_tui.tui.screens.dialogs import Choice, Pick
from wildgecu_tui.tui.screens.model_picker import agent_choices, backend_choices, escalation_choices
from wildgecu_tui.tui.widgets.prompt import Prompt

_HOLDS_A_KEY = re.compile(
    rf"/agent\b.*\b({'|'.join(SECRETS)}|key)\s*=(?![\"']?env\()", re.IGNORECASE | re.DOTALL
)
_NAME_AND_ROLE = re.compile(
    r"(.*?)(?:(?:^|\s+)as)?(?:(?:^|\s+)(primary|escalation))?", re.IGNORECASE | re.DOTALL
)


async def run(app: AppBase, args: str) -> str | None:
    for prompt in app.tab.query(Prompt):
        prompt.recallable = [text for text in prompt.recallable if not _HOLDS_A_KEY.match(text)]
    action, _, rest = " ".join(args.split(maxsplit=1)).partition(" ")
    match action.lower():
        case "add":
            return await _add(app, rest)
        case "switch":
            return await _switch(app, rest)
        case _:
            return f"/agent {args}".strip()


async def _add(app: AppBase, args: str) -> str | None:
    try:
        given = parse_values(args)
        enough = "name" in given and (
            given.keys() & {"url", "command"}
            or given.get("provider") == CLAUDE_CLI
            or {"provider", "model"} <= given.keys()
        )
        if enough:
            check_entry(app.home, given)
    except UserError:
        return f"/agent add {args}"  # The engine says what is wrong, and the text returns to the draft.
    values = given if enough else await add_backend.complete(app, given)
    if values is None:
        return None
    check_entry(app.home, values)
    # API keys move to `.env` now, since the command may show in the queue or come back to the draft.
    pairs = stow_secrets(app.home, values).items()
    return "/agent add " + " ".join(f"{key}={shlex.quote(value)}" for key, value in pairs)


async def _switch(app: AppBase, args: str) -> str | None:
    words = _NAME_AND_ROLE.fullmatch(args.strip())
    assert words, "every part of it is optional"
    name, role = words[1], (words[2] or "").lower()
    home, config = app.home, app.team.config
    if name.lower() == "none":
        role = role or "escalation"
    role = role or await _ask_role(app, name) or ""
    if not role:
        return None
    name = name or await _ask_backend(app, role) or ""
    if not name:
        return None
    if role == "primary" and not _is_backend(config, name) and (agent := home.find_agent(name)):
        app.open_chat(agent.name)
        return None
    return f"/agent switch {name} as {role}"


async def _ask_role(app: AppBase, name: str) -> str | None:
    choices = [
        Choice("primary", "primary", "answers by default"),
        Choice("escalation", "escalation", "takes what the primary cannot do"),
    ]
    heading = f"Switch {name} in as" if name else f"Which role of {app.home.name}?"
    return await app.push_screen_wait(Pick(heading, choices))


async def _ask_backend(app: AppBase, role: str) -> str | None:
    home, config = app.home, app.team.config
    if role == "primary":
        choices, current = [*backend_choices(config), *agent_choices(home)], app.team.model(home)
    else:
        choices = escalation_choices(config, home)
        current = describe_agent(home).escalation_agent or config.escalation_agent or "claude"
    hint = "Choose, or type provider/model"
    question = Pick(
        f"{role.capitalize()} of {home.name}", choices, current=current, placeholder=hint, other=str
    )
    return await app.push_screen_wait(question)


def _is_backend(config: Config, name: str) -> bool:
    try:
        resolve(config, name)
    except UserError:
        return False
    return True
