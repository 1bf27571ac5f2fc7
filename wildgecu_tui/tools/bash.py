"""Shell commands, bounded in time and output."""

import shutil
from dataclasses import replace

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.access.output import Output
from wildgecu_tui.access.spawn import FLOOD_BYTES, Ending, run_shell
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.tools.tool import Context, Result, does

_DEFAULT_SECONDS = 120
_MAX_COMMAND_CHARS = 100_000  # Linux starts no program with an argument over 128 KiB


async def _check(
    _context: Context, action: Action, command: str, outside_sandbox: bool, **_: object
) -> Action:
    if not command.strip() or "\0" in command:
        raise UserError("The command is empty, or holds a NUL character.")
    if len(command) > _MAX_COMMAND_CHARS:
        raise UserError("The command is too long. Put it in a file with write_file, and run that.")
    return replace(action, unconfined=outside_sandbox)


@does("command", "command", _check, basic=True)
async def bash(
    context: Context,
    permit: Permit,
    command: str,
    timeout_seconds: float = _DEFAULT_SECONDS,
    outside_sandbox: bool = False,
) -> Result:
    """Run a command in a new shell in the working folder, with no input. Default timeout 120.
    outside_sandbox asks the user."""
    limits = context.config.tools.bash
    seconds = min(timeout_seconds if timeout_seconds > 0 else _DEFAULT_SECONDS, limits.max_timeout_seconds)
    output = Output(limits.head_bytes, limits.tail_bytes)
    try:
        ending = await run_shell(
            command,
            env=context.env,
            seconds=seconds,
            output=output.add,
            folder=context.workdir,
            shell=shutil.which("bash", path=context.env.get("PATH")) or "/bin/sh",
            confinement=permit.confinement,
        )
    except OSError as error:
        raise UserError(f"The command could not start. {explain(error)}") from error
    text = output.text("[Cut: {:,} bytes. To see all, send the output to a file.]")
    notes = (f"[{note}]" for note in [*_remarks(ending, seconds), *ending.notes])
    said = "\n".join(filter(None, [text, *notes])) or "[No output.]"
    return Result(said, ending.code != 0, confined=permit.confinement is not None)


def _remarks(ending: Ending, seconds: float) -> list[str]:
    """What there is to say of a command besides its output."""
    if ending.stopped == "flood":
        return [f"Stopped after {FLOOD_BYTES // 2**20} MiB of output."]
    if (code := ending.code) is None:
        return [f"Timed out after {seconds:g} s. The command and its children were stopped."]
    remarks = [f"Exit code {code}." if code > 0 else f"Ended by signal {-code}."] if code else []
    if ending.stopped == "background":
        remarks.append("Its background processes were stopped. To keep one, write: command >log 2>&1 &")
    return remarks
