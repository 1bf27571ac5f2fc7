"""What the sandbox adds to a command."""

import asyncio
import os
import statistics
import subprocess
import time

from benchmarks.lab import Row
from wildgecu_tui.access.sandbox import Confinement, problem
from wildgecu_tui.access.spawn import run_shell
from wildgecu_tui.home.home import Home

_GOAL_MS = 15


def confinement(lab):
    home, project = Home(lab.folder / "confined-home"), lab.folder / "confined-project"
    home.workspace.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "--quiet", project], check=True)

    async def no_host(_host):
        return False

    async def median_ms(sandbox):
        times = []
        for _ in range(10 * lab.rounds):
            began = time.perf_counter()
            ending = await run_shell(
                "true", env=os.environ, seconds=10, output=print, folder=project, confinement=sandbox
            )
            times.append(1000 * (time.perf_counter() - began))
            assert ending.code == 0, await problem()
        return statistics.median(times)

    async def bubblewrap_ms(sandbox):
        """The same line, without the survey of files before it and the look at the repository after it."""
        times = []
        for _ in range(10 * lab.rounds):
            async with sandbox.around(["/bin/sh", "-c", "true"], os.environ) as launch:
                began = time.perf_counter()
                subprocess.run(launch.line, env=launch.env, pass_fds=launch.descriptors, check=True)
                times.append(1000 * (time.perf_counter() - began))
        return statistics.median(times)

    sandbox = Confinement(home, project, False, (), (), no_host)
    plain = asyncio.run(median_ms(None))
    added = asyncio.run(median_ms(sandbox)) - plain
    reference = f"bubblewrap alone, {asyncio.run(bubblewrap_ms(sandbox)):.1f} ms; unconfined, {plain:.1f} ms"
    said = (f"{added:.1f} ms", reference, "", f"< {_GOAL_MS} ms")
    yield Row("Confining a command in a repository adds", *said, added < _GOAL_MS)
