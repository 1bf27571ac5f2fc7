"""A job's `if`: a shell command that says whether the run is worth a model call."""

import asyncio
import signal
from collections.abc import Mapping
from subprocess import DEVNULL, PIPE

from wildgecu_tui.backends.children import signal_session, uninterrupted, watchdog
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.text import one_line, printable

TIMEOUT_SECONDS = 60.0
_MAX_BYTES = 30_000


async def check(command: str, home: Home, environ: Mapping[str, str] | None) -> str | None:
    """What the command printed if it exits 0, and None if it exits 1. All else is a `UserError`."""
    home.crons.mkdir(exist_ok=True)  # a draft may be the agent's first job
    starting = asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", command),
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        cwd=home.crons,
        env=environ,
        start_new_session=True,
    )
    process = await uninterrupted(starting)
    assert process.stdout and process.stderr
    reading = asyncio.gather(_start_of(process.stdout), _start_of(process.stderr), process.wait())
    try:
        with watchdog(process.pid):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                output, errors, code = await asyncio.shield(reading)
    except TimeoutError:
        raise UserError(f"The job's condition was stopped after {TIMEOUT_SECONDS:g} seconds.") from None
    finally:
        if not reading.done():
            signal_session(process.pid, signal.SIGKILL)
            await asyncio.wait([reading], timeout=1)
    if code in (0, 1):
        return None if code else output
    said = one_line((errors or output).rpartition("\n")[2], 300)
    raise UserError(f"The job's condition exited with {code}, where 0 runs it and 1 skips it. {said}".strip())


async def _start_of(stream: asyncio.StreamReader) -> str:
    kept, size = b"", 0
    while data := await stream.read(2**16):
        kept += data[: _MAX_BYTES - len(kept)]
        size += len(data)
    cut = f"\n[Cut: {size - len(kept):,} more bytes.]" if size > len(kept) else ""
    return printable(kept.decode(errors="replace")).strip() + cut
