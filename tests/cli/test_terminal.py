"""`-p` with a terminal to ask in."""

import os
import select
import subprocess
import sys

import pytest

from tests.support.model_server import Reply, call
from tests.support.waiting import PATIENCE, wait_until


class Command:
    def __init__(self):
        self.screen, terminal = os.openpty()
        line = [sys.executable, "-m", "wildgecu_tui", "chat", "-p", "go"]
        self.process = subprocess.Popen(
            line, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, text=True
        )
        os.close(terminal)
        self.shown = b""

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def see(self, text):
        while text.encode() not in self.shown:
            assert select.select([self.screen], [], [], PATIENCE)[0], self.shown
            self.shown += os.read(self.screen, 4096)

    def finish(self):
        return self.process.communicate(timeout=PATIENCE)[0], self.process.returncode


@pytest.fixture
def start(engine):
    started = []
    yield lambda: started.append(Command()) or started[-1]
    for command in started:
        command.process.kill()
        os.close(command.screen)


def test_keys_typed_ahead_approve_nothing(start, server, home):
    server.script(
        Reply(calls=[call("bash", command="touch ran")], hold=(gate := server.gate())), "Very well."
    )
    command = start()
    wait_until(lambda: server.requests)
    command.type("\n\n")
    gate.set()
    command.see("Always: bash(touch ran)")
    command.type("k\r")  # up, to No
    assert command.finish() == ("Very well.\n", 1)
    assert not (home.workspace / "ran").exists()


def test_one_lasting_answer_settles_twin_calls(start, server):
    server.script(
        Reply(calls=[call("bash", command="echo hi"), call("bash", command="echo hi")]), "Both ran."
    )
    command = start()
    command.see("Yes, for this session")
    command.type("j\r")
    assert command.finish() == ("Both ran.\n", 0)


def test_an_approval_is_widened_after_its_rule_is_shown(start, server):
    server.script(call("bash", command="echo hi 1"), call("bash", command="echo hi 2"), "Both ran.")
    command = start()
    command.see("Wider: ")
    command.type("jjj\r")
    command.see("That allows bash(echo")
    command.see("Back")
    command.type("\r")
    assert command.finish() == ("Both ran.\n", 0)


def test_a_no_carries_its_reason_to_the_model(start, server):
    server.script(call("bash", command="make"), "Very well.")
    command = start()
    command.see("say why")
    command.type("kk\r")
    command.see("Why not?")
    command.type("Use just.\r")
    assert command.finish() == ("Very well.\n", 1)
    assert "Use just." in server.requests[1].results[0]


def test_ctrl_c_at_the_question_exits_130(start, server):
    server.script(call("bash", command="echo hi"))
    command = start()
    command.see("Yes, once")
    command.type("\x03")
    assert command.finish() == ("", 130)
