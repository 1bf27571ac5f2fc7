"""Shell commands, bounded in time and output, and those that go on in the background."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.access.output import LastLines, Output
from wildgecu_tui.access.processes import Process, Processes, ShellCommand
from wildgecu_tui.access.spawn import FLOOD_BYTES, ProcessEnd
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.text import one_line, span
from wildgecu_tui.tools.tool import Context, Result, does

_DEFAULT_SECONDS = 120
_MAX_COMMAND_BYTES = 100_000  # Linux starts no program with an argument over 128 KiB
_FIRST_SECONDS = 1.0  # how long a new background command is watched, to report a quick failure
_LOOK_SECONDS = 0.1


def check_command(command: str) -> None:
    if not command.strip() or "\0" in command:
        raise UserError("The command is empty, or holds a NUL character.")
    if len(command.encode(errors="replace")) > _MAX_COMMAND_BYTES:
        raise UserError("The command is too long. Put it in a file with write_file, and run that.")


async def _check(
    _context: Context, action: Action, command: str, outside_sandbox: bool, background: bool, **_: object
) -> Action:
    check_command(command)
    return replace(action, unconfined=outside_sandbox, background=background)


@does("command", "command", _check, basic=True)
async def bash(
    context: Context,
    permit: Permit,
    command: str,
    timeout_seconds: float = _DEFAULT_SECONDS,
    outside_sandbox: bool = False,
    background: bool = False,
) -> Result:
    """Run a command in a new shell in the working folder, with no input. Default timeout 120.
    outside_sandbox asks the user. background: for a server."""
    policy = context.permissions
    whole = ShellCommand(command, context.env, context.workdir, permit.confinement)
    if not background:
        show = partial(policy.show_output, permit.confinement is not None)
        if permit.confinement:
            show("")  # A command that prints nothing is marked as confined too.
        return await run_to_end(policy.processes, whole, context.config, timeout_seconds, show)
    started = policy.processes.start(whole)
    await _wait(started, _FIRST_SECONDS, started.ports)
    return await _report(started, "start")


@does("look", basic=True)
async def process(
    context: Context,
    _permit: Permit,
    action: Literal["list", "read", "wait", "stop"],
    id: int = 0,
    until: str = "",
    timeout_seconds: float = _DEFAULT_SECONDS,
) -> str | Result:
    """Manage background commands. wait: for the end, or the text `until`."""
    policy = context.permissions
    if action == "list":
        return "\n".join([await describe(each) for each in policy.processes.all]) or "There are no processes."
    chosen = policy.processes.get(id)

    async def has_printed() -> bool:
        return bool(until) and chosen.has_printed(until)

    if action == "stop":
        await chosen.stop()
    elif action == "wait":
        with chosen.last_lines.shown(partial(policy.show_output, chosen.info.confined)):
            await _wait(chosen, _bounded(timeout_seconds, context.config), has_printed)
    return await _report(chosen, action)


async def run_to_end(
    processes: Processes, command: ShellCommand, config: Config, seconds: float, show: Callable[[str], None]
) -> Result:
    """Run a command in the foreground. While it runs, `show` is given its last lines."""
    limits, seconds = config.tools.bash, _bounded(seconds, config)
    output, last_lines = Output(limits.head_bytes, limits.tail_bytes), LastLines()

    def hear(data: bytes) -> None:
        output.add(data)
        last_lines.add(data)

    with last_lines.shown(show):
        ending = await processes.run(command, seconds, hear)
    text = output.text("[Cut: {:,} bytes. To see all, send the output to a file.]")
    said = _with_notes(text, [*_remarks(ending, seconds), *ending.notes]) or "[No output.]"
    return Result(said, ending.code != 0, confined=command.confinement is not None)


async def describe(process: Process) -> str:
    """The process's line in the list of background commands."""
    age = f", for {span(time.time() - process.info.started_at)}" if process.running else ""
    return f"{await _state(process)}{age}: {one_line(process.info.command, 200)}"


def _bounded(seconds: float, config: Config) -> float:
    return min(seconds if seconds > 0 else _DEFAULT_SECONDS, config.tools.bash.max_timeout_seconds)


async def _wait(process: Process, seconds: float, is_ready: Callable[[], Awaitable[object]]) -> None:
    deadline = time.monotonic() + seconds
    while process.running and time.monotonic() < deadline and not await is_ready():
        await asyncio.wait([process.task], timeout=_LOOK_SECONDS)


async def _state(process: Process) -> str:
    ports = ", ".join(map(str, await process.ports()))
    return f"Process {process.info.id} {process.state}" + (f" and listens on port {ports}" if ports else "")


async def _report(process: Process, action: str) -> Result:
    state, (text, stops) = await _state(process), process.read(first=action == "start")
    failed = action in ("start", "wait") and process.ending is not None and process.ending.code != 0
    return Result(_with_notes(text, [f"{state}.", *stops]), failed, confined=process.info.confined)


def _with_notes(text: str, notes: Iterable[str]) -> str:
    return "\n".join(filter(None, [text, *(f"[{note}]" for note in notes)]))


def _remarks(ending: ProcessEnd, seconds: float) -> list[str]:
    """What there is to say of a command besides its output."""
    if ending.stopped == "flood":
        return [f"Stopped after {FLOOD_BYTES // 2**20} MiB of output."]
    if (code := ending.code) is None:
        return [f"Timed out after {seconds:g} s. The command and its children were stopped."]
    remarks = [f"Exit code {code}." if code > 0 else f"Ended by signal {-code}."] if code else []
    if ending.stopped == "background":
        remarks.append("Its background processes were stopped. To keep one, call bash with background=true.")
    return remarks
