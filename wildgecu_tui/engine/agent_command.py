"""`/agent`: shows, lists, adds and switches the backends of the two roles."""

import re
from collections.abc import Mapping

from wildgecu_tui.agent.routing import NoTarget, find_target
from wildgecu_tui.engine.engine import Engine
from wildgecu_tui.engine.live import LiveSession
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.acp_agents import installed
from wildgecu_tui.home.config import Config, describe_agent, edit_agent_config
from wildgecu_tui.home.entries import EXAMPLE, add_entry, parse_values
from wildgecu_tui.home.models import ACP, entries, primary_ref, references, resolve
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import sessions

_SWITCH = "`/agent switch NAME as primary` or `/agent switch NAME as escalation`"


def run(engine: Engine, live: LiveSession, environ: Mapping[str, str], args: str) -> str:
    config = engine.runtime.settings.config(environ)
    action, _, rest = args.strip().partition(" ")
    match action.lower():
        case "":
            return _roles(live, config, environ)
        case "list" | "ls":
            return _list(live, config)
        case "add":
            answer = _add(live, rest, environ)
        case "switch":
            answer = _switch(live, config, environ, rest)
        case _:
            raise UserError(f"/agent has no '{action}'. Use `/agent list`, {EXAMPLE}, {_SWITCH}.")
    engine.publish(Changed("config"))
    return answer


def _roles(live: LiveSession, config: Config, environ: Mapping[str, str]) -> str:
    settings = live.runtime.settings
    primary = resolve(
        config, primary_ref(config, settings.agent_config(live.home, environ), live.session.model)
    )
    try:
        target = find_target(settings, live.home, config, primary, environ)
        escalation = f"`{target.name}`" + (
            " (by default, so a hand-over asks first)" if target.by_default else ""
        )
    except NoTarget as error:
        escalation = f"none. {error}"
    return f"- **Primary**: `{primary.label}`\n- **Escalation**: {escalation}"


def _list(live: LiveSession, config: Config) -> str:
    agents = (
        f"- {home.name}: `{primary_ref(config, describe_agent(home)) or 'no model'}`"
        for home in live.home.agents()
    )
    details = {
        it.name: f"{ACP} {it.command}" if it.command else f"{it.provider or 'openai'} {it.model}".strip()
        for it in entries(config)
    }
    details |= config.models
    backends = (f"- `{ref}`" + (f": {details[ref]}" if ref in details else "") for ref in references(config))
    return "\n".join(["**Agents**", "", *agents, "", "**Backends**", "", *backends])


def _add(live: LiveSession, args: str, environ: Mapping[str, str]) -> str:
    if not args.strip() and (found := installed(environ)):
        lines = (f"`/agent add name={it.name} provider={ACP} command={it.command}`" for it in found)
        raise UserError(f"Give the backend like {EXAMPLE}. For an agent found here: {', '.join(lines)}.")
    name = add_entry(live.home, parse_values(args))
    return f"Added `{name}`. Use it with `/agent switch {name} as primary`, or `as escalation`."


def _switch(live: LiveSession, config: Config, environ: Mapping[str, str], args: str) -> str:
    from wildgecu_tui.home.yaml_edit import set_keys

    words = re.fullmatch(r"(.+?)\s+(?:as\s+)?(primary|escalation)", args.strip(), re.IGNORECASE)
    if not words:
        raise UserError(f"Say which backend and which role: {_SWITCH}.")
    name, role = words[1], words[2].lower()
    if role == "escalation" and name.lower() == "none":
        edit_agent_config(live.home, set_keys(escalation_agent="none"))
        return f"{live.home.name} no longer escalates."
    try:
        resolve(config, name)
    except UserError:
        if not live.home.find_agent(name):
            raise
        if role == "primary":
            raise UserError(
                f"{name} is an agent with a chat of its own. Open that chat to talk to it."
            ) from None
    edit_agent_config(
        live.home, set_keys(model=name) if role == "primary" else set_keys(escalation_agent=name)
    )
    if role == "primary":
        sessions.update(live.runtime.db, live.session, model="")
    return f"Saved for {live.home.name}, from the next turn on.\n\n{_roles(live, config, environ)}"
