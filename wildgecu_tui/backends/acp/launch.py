"""The command line and the environment that an agent is started with, and what they hold it to."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from string import Template

from wildgecu_tui.access import sandbox
from wildgecu_tui.backends.base import BackendError, ModelRequest
from wildgecu_tui.backends.external.lending import LENDER, Loan, server_command
from wildgecu_tui.backends.external.program import LENT_CALL_SECONDS, find_program, missing
from wildgecu_tui.home.acp_agents import KnownAgent, known_agent
from wildgecu_tui.home.env import needed
from wildgecu_tui.home.models import Model


async def prepare(model: Model, request: ModelRequest, loan: Loan) -> tuple[list[str], dict[str, str]]:
    """The agent's command line and environment. Where the sandbox works, the line hides the home."""
    if not (program := find_program(model, request.env)):
        raise BackendError(missing(model))
    known, problem = known_agent(model.access), await sandbox.problem()
    arguments = model.access.args or (known.args if known else ())
    line, env = [program, *map(needed, arguments)], _environment(model, known, request.env)
    if any("\0" in text for text in (*line, *env, *env.values())) or any("=" in name for name in env):
        raise BackendError(f"{model.id} cannot be started with its `args` and `env`. Check wildgecu.yaml.")
    if known and known.config_variable and loan.tools:
        env[known.config_variable] = _with_patient_server(env.get(known.config_variable, "{}"), loan)
    host, own = request.host, [loan.folder]
    confinement = host.confinement() if host else sandbox.Confinement(request.home, loan.folder)
    if confinement.read_only:
        if problem or not (known and known.state):
            why = problem or "Nothing is known to make it ask before it acts."
            raise BackendError(
                f"{model.id} cannot be held to plan mode, so it was not started. {why} "
                "Leave plan mode, or choose another backend."
            )
        own += _state_folders(known, env)
        env["TMPDIR"] = str(loan.folder)
    return line if problem else await confinement.hiding_home(line, own), env


async def not_enforced(model: Model) -> str:
    """What our rules cannot keep this agent from, for `doctor`."""
    known = known_agent(model.access)
    if known is None:
        asking = f"{model.id} is not a known agent, so it may act without asking, and plan mode refuses it."
    elif changed := sorted(known.env.keys() & model.access.env.keys()):
        asking = f"{model.id} has its own {changed[0]}, so it may act without asking."
    else:
        asking = f"{model.id} is set to ask, but without asking it still {known.unasked}."
    reach = (
        "Without the sandbox it can also reach the home, with its keys, and plan mode refuses it."
        if await sandbox.problem()
        else "The home is hidden from it, but your other files and the network are not."
    )
    return f"{asking} Your rules are not enforced on such calls. {reach}"


def _environment(model: Model, known: KnownAgent | None, env: Mapping[str, str]) -> dict[str, str]:
    own = {name: needed(value) for name, value in model.access.env.items()}
    if known is None:
        return {**env, **own}
    return {name: value for name, value in env.items() if name not in known.withheld} | dict(known.env) | own


def _with_patient_server(config: str, loan: Loan) -> str:
    """Unless the server is `required`, Codex makes its first model call without waiting for the tools."""
    patience = {"required": True, "startup_timeout_sec": 30, "tool_timeout_sec": LENT_CALL_SECONDS}
    server = server_command(loan.folder, loan.token) | patience
    with suppress(ValueError, TypeError, AttributeError):  # the agent itself reports a broken config
        given = json.loads(config)
        return json.dumps(given | {"mcp_servers": given.get("mcp_servers", {}) | {LENDER: server}})
    return config


def _state_folders(known: KnownAgent, env: Mapping[str, str]) -> list[Path]:
    user = env.get("HOME") or str(Path.home())
    named = (Template(place.replace("~", "$HOME")).safe_substitute(env, HOME=user) for place in known.state)
    folders = [Path(place) for place in named if os.path.isabs(place)]  # noqa: PTH117
    for folder in folders:
        # The agent cannot create them inside the read-only sandbox.
        folder.mkdir(parents=True, exist_ok=True)
    return folders
