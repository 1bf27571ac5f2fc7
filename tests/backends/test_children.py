"""Every kind of child process, stopped in the moment between its start and asyncio's word of it."""

import asyncio
import os
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from tests.support.calling import ask, model_of
from tests.support.waiting import until, wait_until
from wildgecu_tui.access.policy import Policy
from wildgecu_tui.backends.chat.keys import find_key
from wildgecu_tui.engine.runs import condition
from wildgecu_tui.home.config import Config, McpServer
from wildgecu_tui.home.home import Home
from wildgecu_tui.tools.bash import bash
from wildgecu_tui.tools.mcp.connection import ServerConnection

ENV = {"PATH": os.defpath}


class Program:
    """A script with a child of its own. Both hold a pipe, which shows when they have ended."""

    def __init__(self, folder):
        self.path, self.begun, pipe = folder / "program", folder / "begun", folder / "pipe"
        os.mkfifo(pipe)
        self.reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        self.path.write_text(f"#!/bin/sh\nexec 3>'{pipe}'\nsleep 90 &\n: >'{self.begun}'\nwait\n")
        self.path.chmod(0o755)
        self.at_start = lambda: None

    def has_ended(self):
        with suppress(BlockingIOError):
            return self.begun.exists() and os.read(self.reading, 1) == b""
        return False


@pytest.fixture
def program(tmp_path, monkeypatch):
    program = Program(tmp_path)

    class SlowToReturn(subprocess.Popen):
        def __init__(self, command, **options):
            super().__init__(command, **options)
            if str(program.path) in str(command):
                if command[0] == str(program.path):  # a shell holds its command back at this point
                    wait_until(program.begun.exists)
                program.started = self
                program.at_start()

    monkeypatch.setattr(subprocess, "Popen", SlowToReturn)
    yield program
    os.close(program.reading)


def as_a_command(path):
    permissions = Policy(Home(path.parent), path.parent, yes=True)
    context = SimpleNamespace(permissions=permissions, workdir=path.parent, config=Config(), env=ENV)
    return bash.run(context, f'{{"command": "{path}"}}')


def as_a_condition(path):
    return condition.check(str(path), Home(path.parent), ENV)


def as_a_token_cmd(path):
    return find_key(model_of(url="http://unused.invalid", model="small", token_cmd=str(path)), ENV)


def as_the_claude_cli(path):
    return ask(model_of(provider="claude-cli", bin=str(path)))


@pytest.mark.parametrize("run", [as_a_command, as_a_condition, as_a_token_cmd])
async def test_a_command_that_is_stopped_during_its_start_never_begins(program, run):
    task = asyncio.create_task(run(program.path))
    program.at_start = task.cancel
    await asyncio.wait([task])
    assert task.cancelled()
    assert not psutil.pid_exists(program.started.pid)
    assert not program.begun.exists()


async def test_a_stop_during_the_start_ends_the_children_too(program, monkeypatch):
    monkeypatch.setattr("wildgecu_tui.backends.external.program.STOP_SECONDS", 0.01)
    task = asyncio.create_task(as_the_claude_cli(program.path))
    program.at_start = task.cancel
    await until(program.has_ended)
    await asyncio.wait([task])
    assert task.cancelled()


async def test_an_mcp_server_that_is_closed_during_its_start_leaves_no_children(program, monkeypatch):
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.01)
    connection, closing = ServerConnection("slow", McpServer(str(program.path))), []
    program.at_start = lambda: closing.append(asyncio.create_task(connection.close()))
    await connection.prepare(ENV)
    await until(program.has_ended)
    await closing[0]


async def test_a_stopped_condition_ends_a_child_that_has_its_own_group(program):
    command = f"bash -c 'set -m; {program.path} & wait'"
    task = asyncio.create_task(condition.check(command, Home(program.path.parent), ENV))
    await until(program.begun.exists)
    task.cancel()
    await until(program.has_ended)
    await asyncio.wait([task])


async def test_a_condition_gets_no_key_and_does_not_wait_for_a_child_in_the_background(tmp_path):
    Home(tmp_path).env_file.write_text("KEY=hush")
    command = "sleep 600 & echo news$KEY"
    assert await condition.check(command, Home(tmp_path), ENV | {"KEY": "hush"}) == "news"
