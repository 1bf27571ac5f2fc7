"""Textual's driver for a terminal, mended where it loses or misreads what the user types."""

import os
import re
import signal
import termios
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.drivers import linux_driver
from textual.events import Paste
from textual.message import Message

# In the kitty protocol, all the text that an input method commits comes as the code points of one key.
_COMMITTED = re.compile(r"\x1b\[\d*;[\d:]*;(\d{1,7}(?::\d{1,7})+)u")
_UNFINISHED = re.compile(r"\x1b\[\d[\d:;]*\Z")
_OPENING = re.compile(r"\x1b\[?\Z")  # This could be the Escape key alone, so it is never held back.


class InputParser(XTermParser):
    """Reads long escape sequences whole. Textual types out any of over 32 characters, even in a paste."""

    _held = ""
    _opening = ""  # what Textual has been given of the sequence that is arriving
    _pasting = False

    def feed(self, data: str) -> Iterable[Message]:
        if not data:
            yield from super().feed(data)
        rest, self._held = self._held + data, ""
        while rest:
            if self._pasting:
                pasted, ended, rest = rest.partition(BRACKETED_PASTE_END)
                if not ended:
                    self._held = pasted
                    return
                self._pasting = False
                yield Paste(pasted.replace("\0", ""))
            else:
                typed, began, rest = rest.partition(BRACKETED_PASTE_START)
                self._pasting = bool(began)
                if not began and (unfinished := _UNFINISHED.search(self._opening + typed)):
                    start = max(unfinished.start() - len(self._opening), 0)
                    typed, self._held = typed[:start], typed[start:]
                yield from self._keys(typed)

    def _keys(self, typed: str) -> Iterator[Message]:
        def one_by_one(key: re.Match[str]) -> str:
            return "".join(f"\x1b[0;;{point}u" for point in key[1].split(":"))

        if typed:
            whole, given = _COMMITTED.sub(one_by_one, self._opening + typed), len(self._opening)
            self._opening = opening[0] if (opening := _OPENING.search(whole)) else ""
            yield from super().feed(whole[given:])


class TerminalDriver(linux_driver.LinuxDriver):
    _raw: list[Any] | None = None

    def start_application_mode(self) -> None:
        vars(linux_driver)["XTermParser"] = InputParser  # The driver has no setting for its parser.
        super().start_application_mode()  # type: ignore[no-untyped-call]
        with suppress(termios.error):
            self._raw = termios.tcgetattr(self.fileno)

    def _sigcont_application(self, *_: object) -> None:
        """After SIGSTOP, Textual would start a second reader, and each would get pieces of the input."""
        if self._key_thread and self._key_thread.is_alive():
            self._loop.call_soon_threadsafe(self._take_terminal_back)
        else:
            super()._sigcont_application()

    def _take_terminal_back(self) -> None:
        """Set the terminal up again, since a shell may have used it meanwhile."""
        if self._raw:
            with suppress(termios.error):
                termios.tcsetattr(self.fileno, termios.TCSANOW, self._raw)
        self.write("\x1b[?1049h\x1b[?25l")  # the alternate screen, with no cursor
        self._enable_bracketed_paste()
        self._enable_mouse_support()
        self._disable_line_wrap()
        self._app.refresh(layout=True)
        os.kill(os.getpid(), signal.SIGWINCH)
