"""A job's `if`: a shell command that says whether the run is worth a model call."""

from collections.abc import Mapping

from wildgecu_tui.access.environment import child_environment
from wildgecu_tui.access.output import Output
from wildgecu_tui.access.spawn import FLOOD_BYTES, run_shell
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.text import one_line

TIMEOUT_SECONDS = 60.0
_MAX_BYTES = 30_000


async def check(command: str, home: Home, environ: Mapping[str, str] | None) -> str | None:
    """What the command printed if it exits 0, and None if it exits 1. All else is a `UserError`."""
    home.crons.mkdir(exist_ok=True)  # a draft may be the agent's first job
    output, errors = Output(_MAX_BYTES), Output(_MAX_BYTES, _MAX_BYTES)
    ending = await run_shell(
        command,
        env=child_environment(home, environ),
        seconds=TIMEOUT_SECONDS,
        output=output.add,
        errors=errors.add,
        folder=home.crons,
    )
    if ending.code is None:
        flood = f"{FLOOD_BYTES // 2**20} MiB of output"
        limit = flood if ending.stopped == "flood" else f"{TIMEOUT_SECONDS:g} seconds"
        raise UserError(f"The job's condition was stopped after {limit}.")
    printed = output.text("[Cut: {:,} more bytes.]").strip()
    if ending.code in (0, 1):
        return None if ending.code else printed
    said = one_line((errors.text().strip() or printed).rpartition("\n")[2], 300)
    raise UserError(
        f"The job's condition exited with {ending.code}, where 0 runs it and 1 skips it. {said}".strip()
    )
