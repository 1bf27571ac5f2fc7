"""A full-screen program on a pseudo-terminal, timed by when its bytes arrive."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

_PATIENCE = 30


class Terminal:
    def __init__(self, command, env, size=(120, 36)):
        self._screen, keyboard = os.openpty()
        fcntl.ioctl(keyboard, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self._unseen = b""
        self._since = time.perf_counter()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), keyboard)
        env = env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self._process = subprocess.Popen(command, env=env, start_new_session=True, **streams)
        os.close(keyboard)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._screen)

    def type(self, keys):
        self.idle(0)
        self._since = time.perf_counter()
        os.write(self._screen, keys.encode())

    def until(self, text):
        """The seconds from the launch, or from the last keys, until the text was drawn."""
        while text.encode() not in self._unseen:
            left = self._since + _PATIENCE - time.perf_counter()
            if left < 0 or not select.select([self._screen], [], [], left)[0]:
                raise TimeoutError(f"{text!r} never appeared")
            self._unseen += os.read(self._screen, 2**16)
        return time.perf_counter() - self._since

    def idle(self, seconds):
        """Read on, as a terminal would, and forget what was drawn."""
        deadline = time.perf_counter() + seconds
        while select.select([self._screen], [], [], max(0, deadline - time.perf_counter()))[0]:
            os.read(self._screen, 2**16)
        self._unseen = b""
