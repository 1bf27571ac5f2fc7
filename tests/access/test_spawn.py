"""An engine that is killed at the worst moments of a command's life leaves nothing of it running."""

import asyncio
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.waiting import PATIENCE, until

ENGINE = """
import asyncio, os, signal, sys, time
from pathlib import Path
from wildgecu_tui.access import sandbox, spawn
from wildgecu_tui.home.home import Home

moment, command, folder, home = sys.argv[1:]
die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
if moment == "stopping":
    spawn.signal_session = die
else:
    class Started(spawn.subprocess.Popen):
        def __init__(self, line, **options):
            super().__init__(line, **options)
            if command in line:
                time.sleep(float(moment))
                die()
    spawn.subprocess.Popen = Started
confinement = sandbox.Confinement(Home(Path(home)), Path(folder)) if home else None
options = {"env": {"PATH": os.defpath}, "seconds": 0.1, "output": print, "confinement": confinement}
asyncio.run(spawn.run_shell(command, folder=Path(folder), **options))
"""


async def killed(moment, folder, home=""):
    """Run an engine that dies `moment` seconds after a command's start, or as it stops the command."""
    command = f"sleep 600; : {folder}"
    line = [sys.executable, "-c", ENGINE, str(moment), command, str(folder), str(home)]
    assert (await asyncio.to_thread(subprocess.run, line, timeout=PATIENCE)).returncode == -9

    def left():
        return [each for each in psutil.process_iter(["cmdline"]) if command in (each.info["cmdline"] or ())]

    try:
        await until(lambda: not left())
    finally:
        for process in left():
            with suppress(psutil.Error):
                for each in (*process.children(recursive=True), process):
                    each.kill()


@pytest.mark.parametrize("moment", [0, "stopping"])
async def test_an_unconfined_command_does_not_outlive_the_engine(tmp_path, moment):
    await killed(moment, tmp_path)


@pytest.mark.parametrize("moment", [0, 0.004])
async def test_a_sandbox_that_is_still_being_set_up_does_not_outlive_the_engine(box, moment):
    await killed(moment, box.project, box.home.root)
