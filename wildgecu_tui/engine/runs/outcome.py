"""How a run ended, as its record will say."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wildgecu_tui.protocol.events import Done, Error
from wildgecu_tui.store.run_states import RunState
from wildgecu_tui.store.runs import Run, RunStatus

_DRESSING = re.compile(r"```[a-z]*\n|[\s*_`~\"'“”‘’#>.!。\\/\u200b\ufeff]|^\s*- ")
_MARKER = re.compile(r"(?i)[\[(<{【［]+SIL(E(N(T[\])}】］]*)?)?)?|SILENT\]")


class Outcome(NamedTuple):
    """With the status `waiting` or `running`, the run is not over, and its state says where it goes on."""

    status: RunStatus
    reason: str = ""
    output: str = ""
    denied: Sequence[str] = ()


class Stop(NamedTuple):
    """What may have interrupted a run."""

    timeout: str  # the run's timeout as it is written, if that has passed
    by_engine: bool


def outcome_of(ending: Done | Error, run: Run, state: RunState, stop: Stop) -> Outcome:
    status, reason = _verdict(ending, run, state, stop)
    output = "" if _is_silent(ending.content) else ending.content.strip()
    grantable = [rule for rule in state.denied if rule not in state.forbidden]
    return Outcome(status, " ".join(filter(None, [reason, *dict.fromkeys(state.notices)])), output, grantable)


def _verdict(ending: Done | Error, run: Run, state: RunState, stop: Stop) -> tuple[RunStatus, str]:
    kind = "task" if run.is_task else "job"
    if isinstance(ending, Error):
        return "blocked" if ending.status == "budget" else "error", ending.message
    if ending.status == "interrupted" and stop.timeout:
        return "timeout", f"It was stopped after {stop.timeout}, the {kind}'s timeout."
    if ending.status == "interrupted":
        why = "The engine was stopped during this run." if stop.by_engine else "It was stopped."
        return "interrupted", why
    if state.denied:
        return "blocked", f"It was not allowed: {', '.join(state.denied)}"
    if ending.status == "budget":
        return "blocked", "A budget or max_usd stopped work that it had delegated. See `wildgecu usage`."
    if ending.status == "max_steps":
        return "error", "It was stopped at max_steps, the most model calls in one turn."
    if ending.status == "stuck":
        return "error", "It was stopped, since the same call kept failing the same way."
    return "silent" if _is_silent(ending.content) else "success", ""


def _is_silent(reply: str) -> bool:
    """Whether the reply is the marker and nothing else, however a model has dressed it or cut it short."""
    bare = _DRESSING.sub("", reply) if len(reply) < 100 else ""
    return bare == "SILENT" or bool(_MARKER.fullmatch(bare))
