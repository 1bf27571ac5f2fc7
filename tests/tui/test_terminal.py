"""The installed command, in a real terminal, with the worker that it starts."""

import os
import pty
import select
import signal
import subprocess
import sys

import pytest
from textual.events import Paste

from tests.support.waiting import PATIENCE
from wildgecu_tui.tui.terminal import InputParser

SENTENCE = "我下周去杭州出差，请帮我订一张票"
COMMITTED = f"\x1b[32;;{':'.join(str(ord(character)) for character in SENTENCE)}u"


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_all_that_an_input_method_commits_arrives(size):
    parser, typed = InputParser(), f"a{COMMITTED}\x1b[98;;98u"
    keys = [key for at in range(0, len(typed), size) for key in parser.feed(typed[at : at + size])]
    assert "".join(key.character for key in keys) == f"a{SENTENCE}b"


def test_colours_in_a_paste_press_no_key():
    parser, text = InputParser(), "\x1b[31mred\x1b[0m\r" + "a line\r" * 20
    events = [*parser.feed(f"\x1b[200~{text}\x1b[2"), *parser.feed("01~x")]
    assert isinstance(events[0], Paste) and (events[0].text, events[1].key, len(events)) == (text, "x", 2)


def read_until(terminal, text):
    seen = b""
    while text.encode() not in seen:
        assert select.select([terminal], [], [], PATIENCE)[0], f"no {text!r} in {seen[-2000:]!r}"
        seen += os.read(terminal, 65536)


def write_all(terminal, text):
    data = text.encode()
    while data:
        readable, writable, _ = select.select([terminal], [terminal], [], PATIENCE)
        if readable:
            os.read(terminal, 65536)
        data = data[os.write(terminal, data[:500]) if writable else 0 :]


def test_the_app_opens_answers_outlasts_a_stop_and_quits(home, server):
    terminal, inside = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "wildgecu_tui"], stdin=inside, stdout=inside, stderr=inside
    ) as app:
        try:
            read_until(terminal, "essage main")
            os.write(terminal, b"hello\r")
            read_until(terminal, "You said: hello")
            app.send_signal(signal.SIGSTOP)
            os.waitpid(app.pid, os.WUNTRACED)
            app.send_signal(signal.SIGCONT)
            read_until(terminal, "\x1b[?2004h")  # it asks for pastes to be marked again
            server.script("Pasted-whole")
            lines = [f"line {number} {'x' * 70}" for number in range(272)]
            write_all(terminal, "\x1b[200~" + "\r".join(lines) + f"\x1b[201~{COMMITTED}")
            read_until(terminal, SENTENCE[-3:])
            os.write(terminal, b"\r")
            read_until(terminal, "Pasted-whole")
            assert [request.prompt for request in server.requests[:2]] == [
                "hello",
                "\n".join(lines) + SENTENCE,
            ]
            os.write(terminal, b"\x11")
            read_until(terminal, "\x1b[?1049l")  # it gives the screen back
            assert app.wait(PATIENCE) == 0
        finally:
            app.kill()
            os.close(terminal)
            os.close(inside)
