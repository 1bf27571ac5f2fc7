"""Child processes that outlive neither a stop nor the engine. Each leads a session of its own."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


async def uninterrupted(starting: Coroutine[Any, Any, T]) -> T:
    """Holds a cancel back until the caller's next await, which must be inside its `try`.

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
    return if_engine_dies("kill", "-s", "TERM", "--", f"-{group}")


def signal_session(session: int, number: signal.Signals) -> None:
    """`timeout` and shells with job control leave the process group, but not the session."""
    groups = {session}
    for pid in _process_ids():
        with suppress(OSError):
            if os.getsid(pid) == session:
                groups.add(os.getpgid(pid))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)


def _process_ids() -> list[int]:
    if Path("/proc/self").exists():
        return [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    listing = subprocess.run(["/bin/ps", "-Ao", "pid="], capture_output=True, check=False)
    return [pid for pid in map(int, listing.stdout.split()) if pid]
