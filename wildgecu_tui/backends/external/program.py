"""An external agent's program: finding it, the limits that it is held to, and reading why it failed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from wildgecu_tui.backends.base import LimitReached, ModelRequest
from wildgecu_tui.home.acp_agents import known_agent
from wildgecu_tui.home.env import needed
from wildgecu_tui.home.models import ACP, Model
from wildgecu_tui.text import dollars, one_line

_LAST_BYTES = 2_000
STOP_SECONDS = 2  # how long an agent that is told to stop has to report its work and cost
LENT_CALL_SECONDS = 7 * 24 * 3600  # a lent tool may wait for the user
NO_RESULT = "The turn ended before this call did."


def find_program(model: Model, env: Mapping[str, str]) -> str | None:
    path = model.access.env.get("PATH") or env.get("PATH", os.defpath)
    name = needed(model.access.command if model.provider == ACP else model.access.bin)
    found = None if "\0" in name else shutil.which(os.path.expanduser(name), path=path)  # noqa: PTH111
    return found and str(Path(found).absolute())


def missing(model: Model) -> str:
    """What to say when `find_program` finds nothing."""
    key, name, how = "bin", model.access.bin, "Install Claude Code (npm install -g @anthropic-ai/claude-code)"
    if model.provider == ACP:
        key, name, how = "command", model.access.command, "Install it"
        if known := known_agent(model.access):
            how = f"Install {known.title} ({known.installer} {known.package})"
        elif " " in name.strip():
            how = "Put its arguments under `args`"
    return (
        f"{model.id} is not installed: there is no program '{name}'. "
        f"{how}, or give its path as `{key}` in wildgecu.yaml."
    )


def last_words(errors: IO[bytes]) -> str:
    """The end of what the program wrote to stderr, without the frames of a stack trace."""
    errors.seek(max(0, errors.seek(0, os.SEEK_END) - _LAST_BYTES))
    lines = errors.read().decode(errors="replace").splitlines()
    said = [line for line in lines if line.strip() and not line.startswith(("  ", "\t"))]
    return one_line(" ".join(said[-3:]), 300)


def out_of_steps(model: Model, request: ModelRequest) -> LimitReached:
    steps = request.config.max_steps
    return LimitReached(
        f"{model.id} paused after {steps} steps (max_steps). Say 'continue' to go on.", "max_steps"
    )


def out_of_money(model: Model, request: ModelRequest) -> LimitReached:
    return LimitReached(
        f"{model.id} stopped: the {dollars(request.max_cost_usd)} left of the budget is spent. "
        "Raise `budget` in wildgecu.yaml or in the agent's config.yaml.",
        "budget",
    )
