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

    plain = asyncio.run(median_ms(None))
    added = asyncio.run(median_ms(Confinement(home, project, False, (), (), no_host))) - plain
    said = (f"{added:.1f} ms", f"unconfined, {plain:.1f} ms in all", "", f"< {_GOAL_MS} ms")
    yield Row("Confining a command in a repository adds", *said, added < _GOAL_MS)
