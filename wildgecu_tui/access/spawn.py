"""Starts, confines, bounds and ends every child process of the engine.

Each child leads a session of its own. So it has no terminal to prompt on, and its children can be found.
It outlives neither a stop nor the engine.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal, Protocol, TypeVar

from wildgecu_tui.access.environment import UNATTENDED

T = TypeVar("T")
Sink = Callable[[bytes], None]  # takes output as it comes

FLOOD_BYTES = 100 * 2**20
# A command begins only once its watchdog runs. If the engine dies before that, the input closes instead.
_WHEN_WATCHED = 'read -r _ && exec "$@" </dev/null'
_GRACE_SECONDS = 1.0
_EXIT_SECONDS = 3
_MAX_LINE_BYTES = 64 * 2**20  # a line can hold a whole image


@dataclass
class Launch:
    """How a command is started. A sandbox wraps the line, and follows the command through the rest."""

    line: Sequence[str]
    env: Mapping[str, str]
    descriptors: Sequence[int] = ()
    # Whether the first process is a sandbox that takes all the others with it, also when the engine dies.
    enclosed: bool = False
    watch: Sink = lambda _: None
    seconds_asking: Callable[[], float] = lambda: 0  # a question to the user does not use up the timeout
    stops: Callable[[], Sequence[str]] = list  # what the sandbox has stopped so far
    notes: list[str] = field(default_factory=list)


class Sandbox(Protocol):
    def around(self, line: Sequence[str], env: Mapping[str, str]) -> AbstractAsyncContextManager[Launch]: ...


@dataclass(frozen=True)
class ProcessEnd:
    code: int | None  # negative for a signal; None if we stopped it
    stopped: Literal["", "timeout", "flood", "background"] = ""  # the last is for its children alone
    notes: Sequence[str] = ()  # what the sandbox stopped, and what would allow it


async def run_shell(
    command: str,
    *,
    env: Mapping[str, str],
    seconds: float,
    output: Sink,
    errors: Sink | None = None,
    folder: Path | None = None,
    shell: str = "/bin/sh",
    confinement: Sandbox | None = None,
    began: Callable[[int, Launch], None] | None = None,
) -> ProcessEnd:
    """Run a command to its end, with no input. Without `errors`, all that it prints goes to `output`.

    Cancelling the call ends the command and its children. One that cannot start raises `OSError`.
    `began` is given the id of its first process.
    """
    line, env = [shell, "-c", command], {**env, **UNATTENDED, **({"PWD": str(folder)} if folder else {})}
    async with confinement.around(line, env) if confinement else nullcontext(Launch(line, env)) as launch:
        starting = asyncio.get_running_loop().subprocess_exec(
            lambda: _Shell(launch, {1: output, 2: errors} if errors else {1: output}),
            *(launch.line if launch.enclosed else (shell, "-c", _WHEN_WATCHED, shell, *launch.line)),
            stdin=subprocess.DEVNULL if launch.enclosed else subprocess.PIPE,
            stderr=subprocess.PIPE if errors else subprocess.STDOUT,
            cwd=folder,
            env=launch.env,
            pass_fds=launch.descriptors,
            start_new_session=True,
        )
        transport, child = await uninterrupted(starting)
        pid = transport.get_pid()
        with closing(transport), nullcontext() if launch.enclosed else watchdog(pid):
            try:
                if began:
                    began(pid, launch)
                if isinstance(gate := transport.get_pipe_transport(0), asyncio.WriteTransport):
                    await asyncio.sleep(0)  # a stop that was held back arrives here, and nothing is run
                    gate.write(b"\n")
                ending = await child.wait(transport, seconds)
            finally:
                if not (child.exited.done() and child.closed.done()):
                    await child.end(pid)
    return ProcessEnd(ending.code, ending.stopped, launch.notes)


class _Shell(asyncio.SubprocessProtocol):
    """Follows a shell.

    Unlike asyncio's own process, it tells the command's end from the end of its output.
    """

    def __init__(self, launch: Launch, sinks: dict[int, Sink]) -> None:
        self._launch, self._sinks, self._size = launch, sinks, 0
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.closed: asyncio.Future[None] = asyncio.Future()
        self.flooded: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)
        self._launch.watch(data)
        self._size += len(data)
        if self._size > FLOOD_BYTES and not self.flooded.done():
            self.flooded.set_result(None)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if self._sinks.pop(fd, None) and not self._sinks:
            self.closed.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    async def wait(self, transport: asyncio.SubprocessTransport, seconds: float) -> ProcessEnd:
        deadline, ends = time.monotonic() + seconds, [self.exited, self.flooded]
        while not any(end.done() for end in ends):
            if (left := deadline + self._launch.seconds_asking() - time.monotonic()) <= 0:
                return ProcessEnd(None, "timeout")
            await asyncio.wait(ends, timeout=left, return_when=asyncio.FIRST_COMPLETED)
        if (code := transport.get_returncode()) is None:
            return ProcessEnd(None, "flood")
        await asyncio.wait([self.closed], timeout=_GRACE_SECONDS)
        return ProcessEnd(code, "" if self.closed.done() else "background")

    async def end(self, session: int) -> None:
        try:
            if self._launch.enclosed:  # a sandbox that is signalled gives the command no time to tidy up
                for pid in _members(session) - {session}:
                    with suppress(OSError):
                        os.kill(pid, signal.SIGTERM)
            else:
                signal_session(session, signal.SIGTERM)
            await asyncio.wait([self.exited, self.closed], timeout=_GRACE_SECONDS)
        finally:
            signal_session(session, signal.SIGKILL)
        await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)


@asynccontextmanager
async def piped(
    line: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    folder: Path | None = None,
    errors: IO[Any] | None = None,
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A program to talk to through its input and output. If it outlasts the block, it is killed."""
    starting = asyncio.create_subprocess_exec(
        *line,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors or subprocess.DEVNULL,
        cwd=folder,
        env=env,
        limit=_MAX_LINE_BYTES,
        start_new_session=True,
    )
    process = await uninterrupted(starting)
    assert process.stdin
    with closing(process.stdin), watchdog(process.pid):
        try:
            yield process
        finally:
            if process.returncode is None:
                signal_session(process.pid, signal.SIGKILL)
                with suppress(TimeoutError):  # a child that left the session may still hold the pipes
                    await asyncio.wait_for(process.wait(), _GRACE_SECONDS)


async def wind_up(process: asyncio.subprocess.Process, *, patient: bool) -> None:
    """End a piped program in steps: its input closes, then comes SIGTERM, and last SIGKILL.

    Only if `patient` is there a wait after the first. SIGTERM lets it end children that left its session.
    """
    assert process.stdin
    process.stdin.close()
    try:
        for number in (None, signal.SIGTERM) if patient else (signal.SIGTERM,):
            if number and process.returncode is None:
                signal_session(process.pid, number)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), _EXIT_SECONDS)
                return
    finally:
        signal_session(process.pid, signal.SIGKILL)


class Resident:
    """A program of ours that reads descriptors from its input, and ends by itself when that closes."""

    def __init__(self, *line: str) -> None:
        self._line = line
        self._running: tuple[socket.socket, subprocess.Popen[bytes]] | None = None

    def send(self, descriptors: Sequence[int], request: bytes) -> None:
        """Send a request to the program, which is started at first need, and again if it has ended."""
        if self._running:
            with suppress(ConnectionError):
                socket.send_fds(self._running[0], [request], descriptors)
                return
            self._running[0].close()
            self._running[1].poll()
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(ours, [request], descriptors)
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(
                self._line, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
            )
        self._running = ours, process


async def uninterrupted(starting: Coroutine[Any, Any, T]) -> T:
    """Await a start that must not be cut short.

    A cancel is held back until the caller's next await, which must be inside its `try`.
    If the start of a process is cancelled, asyncio kills that process alone. It then waits for its children.
    """
    task, stop = asyncio.create_task(starting), None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as cancelled:
            stop = cancelled
    if stop and task.exception():
        raise stop
    if stop and (caller := asyncio.current_task()):
        caller.uncancel()  # so that a timeout still knows the cancel for its own
        caller.cancel()
    return task.result()


@contextmanager
def if_engine_dies(*command: str) -> Iterator[None]:
    """Runs the command if we end inside the block, even by SIGKILL: a shell sees its pipe close."""
    line = ["/bin/sh", "-c", 'read -r _ || "$@"', "watchdog", *command]
    with subprocess.Popen(line, stdin=subprocess.PIPE, start_new_session=True) as shell:
        try:
            yield
        finally:
            shell.kill()


def watchdog(group: int) -> AbstractContextManager[None]:
    script = f"from {__name__} import end_session; end_session({group})"
    return if_engine_dies(sys.executable, "-P", "-c", script)


def end_session(session: int) -> None:
    """End a session's processes as a stop would, for when the engine is no longer there to do it."""
    signal_session(session, signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    signal_session(session, signal.SIGKILL)


def signal_session(session: int, number: signal.Signals) -> None:
    """Signal a whole session, since `timeout` and shells with job control leave the process group."""
    groups = {session}
    for pid in _members(session):
        with suppress(OSError):
            groups.add(os.getpgid(pid))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)


def _members(session: int) -> set[int]:
    import psutil

    found = set()
    for pid in filter(None, psutil.pids()):  # macOS lists a process 0, which getsid takes to mean us
        with suppress(OSError):
            if os.getsid(pid) == session:
                found.add(pid)
    return found
