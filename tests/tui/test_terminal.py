"""The installed command, in a real terminal, with the worker that it starts."""

import os
import pty
import select
import subprocess
import sys

from tests.support.waiting import PATIENCE


def read_until(terminal, text):
    seen = b""
    while text.encode() not in seen:
        assert select.select([terminal], [], [], PATIENCE)[0], f"no {text!r} in {seen[-2000:]!r}"
        seen += os.read(terminal, 65536)


def test_the_app_opens_answers_and_quits(home):
    terminal, inside = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "wildgecu_tui"], stdin=inside, stdout=inside, stderr=inside
    ) as app:
        try:
            read_until(terminal, "essage main")
            os.write(terminal, b"hello\r")
            read_until(terminal, "You said: hello")
            os.write(terminal, b"\x11")
            read_until(terminal, "\x1b[?1049l")  # it gives the screen back
            assert app.wait(PATIENCE) == 0
        finally:
            app.kill()
            os.close(terminal)
            os.close(inside)
