"""Shell commands, bounded in time and output."""

import asyncio
import shutil
import signal
import subprocess

from wildgecu_tui.backends.children import signal_session, uninterrupted, watchdog
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.config import BashLimits
from wildgecu_tui.text import printable
from wildgecu_tui.tools.tool import Context, Result, basic_tool

_DEFAULT_SECONDS = 120
_GRACE_SECONDS = 1
_MAX_COMMAND_CHARS = 100_000  # Linux starts no program with an argument over 128 KiB
_FLOOD_BYTES = 100 * 2**20
# Nobody is there to close an editor or a pager, or to type a password.
_UNATTENDED = {"GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0", "PAGER": "cat", "TERM": "dumb"}


@basic_tool
async def bash(context: Context, command: str, timeout_seconds: float = _DEFAULT_SECONDS) -> Result:
    """Run a command in a new shell in the working folder, with no input. Default timeout 120."""
    if not command.strip() or "\0" in command:
        raise UserError("The command is empty, or holds a NUL character.")
    if len(command) > _MAX_COMMAND_CHARS:
        raise UserError("The command is too long. Put it in a file with write_file, and run that.")
    await context.permissions.check("bash", command, reason=f"Runs in {context.workdir}")
    limits = context.config.tools.bash
    seconds = min(timeout_seconds if timeout_seconds > 0 else _DEFAULT_SECONDS, limits.max_timeout_seconds)
    starting = asyncio.get_running_loop().subprocess_exec(
        lambda: _Shell(limits),
        *(shutil.which("bash", path=context.env.get("PATH")) or "/bin/sh", "-c", command),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        cwd=context.workdir,
        env={**context.env, **_UNATTENDED, "PWD": str(context.workdir)},
        start_new_session=True,  # no terminal to prompt on, and a way to find its children
    )
    try:
        transport, shell = await uninterrupted(starting)
    except OSError as error:
        raise UserError(f"The command could not start. {explain(error)}") from error
    try:
        with watchdog(transport.get_pid()):
            note, failed = await _outcome(transport, shell, seconds)
    finally:
        try:
            if not (shell.exited.done() and shell.closed.done()):
                await _end_session(transport.get_pid(), shell)
        finally:
            transport.close()
    return Result("\n".join(filter(None, [shell.text(), note])) or "[No output.]", failed)


class _Shell(asyncio.SubprocessProtocol):
    """Keeps the start and the end of a command's output."""

    def __init__(self, limits: BashLimits) -> None:
        self.limits = limits
        self.head = self.tail = b""
        self.size = 0
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.closed: asyncio.Future[None] = asyncio.Future()
        self.flooded: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.size += len(data)
        room = self.limits.head_bytes - len(self.head)
        self.head += data[:room]
        rest = self.tail + data[room:]
        self.tail = rest[max(len(rest) - self.limits.tail_bytes, 0) :]
        if self.size > _FLOOD_BYTES and not self.flooded.done():
            self.flooded.set_result(None)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def text(self) -> str:
        cut = self.size - len(self.head) - len(self.tail)
        gap = f"\n[Cut: {cut:,} bytes. To see all, send the output to a file.]\n" if cut else ""
        text = (self.head + gap.encode() + self.tail).decode(errors="replace")
        return printable(text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\n")).rstrip("\n")


async def _outcome(transport: asyncio.SubprocessTransport, shell: _Shell, seconds: float) -> tuple[str, bool]:
    """Wait for the command. Gives what there is to say besides its output, and whether it failed."""
    await asyncio.wait([shell.exited, shell.flooded], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    code = transport.get_returncode()
    if code is None and shell.flooded.done():
        return f"[Stopped after {_FLOOD_BYTES // 2**20} MiB of output.]", True
    if code is None:
        return f"[Timed out after {seconds:g} s. The command and its children were stopped.]", True
    notes = [f"[Exit code {code}.]" if code > 0 else f"[Ended by signal {-code}.]"] if code else []
    await asyncio.wait([shell.closed], timeout=_GRACE_SECONDS)
    if not shell.closed.done():
        notes.append("[Its background processes were stopped. To keep one, write: command >log 2>&1 &]")
    return "\n".join(notes), code != 0


async def _end_session(session: int, shell: _Shell) -> None:
    try:
        signal_session(session, signal.SIGTERM)
        await asyncio.wait([shell.exited, shell.closed], timeout=_GRACE_SECONDS)
    finally:
        signal_session(session, signal.SIGKILL)
    await asyncio.wait([shell.exited], timeout=_GRACE_SECONDS)
