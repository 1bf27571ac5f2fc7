"""A project, a home and a user's folder around the real sandbox."""

import asyncio
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from wildgecu_tui.access import sandbox
from wildgecu_tui.access.output import Output
from wildgecu_tui.access.spawn import run_shell
from wildgecu_tui.home.home import Home


def need_sandbox(problem):
    """`.ci/run` sets the variable, so there a sandbox that does not work is a failure."""
    if problem:
        (pytest.fail if os.environ.get("WILDGECU_TEST_SANDBOX") else pytest.skip)(problem)


def git(folder, *arguments):
    return subprocess.run(
        ["git", "-C", folder, *arguments], check=True, capture_output=True, text=True
    ).stdout


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def new_repository(folder):
    put(Path.home() / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.test\n")
    put(folder / "a.txt", "a\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        git(folder, *arguments)
    return folder


class Box:
    def __init__(self):
        self.user = Path.home().resolve()
        self.home, self.project = Home(self.user / ".wildgecu"), self.user / "project"
        self.home.workspace.mkdir(parents=True)
        self.project.mkdir()
        self.env = {**os.environ, "PATH": f"{Path(sys.executable).resolve().parent}:{os.environ['PATH']}"}
        self.hosts, self.asked = [], []

    async def ask_host(self, host):
        self.asked.append(host)
        await asyncio.sleep(0)
        return host in self.hosts

    async def run(self, command, seconds=30, **changes):
        confinement = sandbox.Confinement(self.home, self.project, False, (), (), self.ask_host)
        confinement, output = replace(confinement, **changes), Output(100_000)
        ending = await run_shell(
            command,
            env=self.env,
            seconds=seconds,
            output=output.add,
            folder=confinement.workdir,
            shell="/bin/bash",
            confinement=confinement,
        )
        return SimpleNamespace(code=ending.code, text=output.text(), notes="\n".join(ending.notes))
