"""What is kept of a command's output."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wildgecu_tui.text import printable

_LAST_BYTES, _LAST_LINES, _LINE_CHARS = 4_000, 5, 300
_SHOW_SECONDS = 0.2


@dataclass
class Output:
    """The start and the end of all that is added."""

    head_bytes: int
    tail_bytes: int = 0
    _head: bytes = b""
    _tail: bytes = b""
    _size: int = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = self.head_bytes - len(self._head)
        self._head += data[:room]
        rest = self._tail + data[room:]
        self._tail = rest[max(len(rest) - self.tail_bytes, 0) :]

    def text(self, gap: str = "[Cut: {:,} bytes.]") -> str:
        """Plain text. `gap` stands where bytes are left out, and is given their number."""
        cut = self._size - len(self._head) - len(self._tail)
        middle = f"\n{gap.format(cut)}\n" if cut else ""
        text = (self._head + middle.encode() + self._tail).decode(errors="replace")
        return printable(text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\n")).rstrip("\n")


class LastLines:
    """The end of a running command's output, as a terminal would show it."""

    def __init__(self) -> None:
        self._end = b""

    def add(self, data: bytes) -> None:
        self._end = (self._end + data[-_LAST_BYTES:])[-_LAST_BYTES:]

    def text(self) -> str:
        # A progress bar draws itself again after each carriage return.
        rows = (row.rstrip("\r").rpartition("\r")[2] for row in self._end.decode(errors="ignore").split("\n"))
        lines = (printable(row).rstrip()[:_LINE_CHARS] for row in rows)
        return "\n".join([line for line in lines if line][-_LAST_LINES:])

    @contextmanager
    def shown(self, show: Callable[[str], None]) -> Iterator[None]:
        """Inside the block, `show` is given the lines when they change, a few times a second at most."""

        async def follow() -> None:
            shown = ""
            while True:
                await asyncio.sleep(_SHOW_SECONDS)
                if (now := self.text()) != shown:
                    show(shown := now)

        following = asyncio.create_task(follow())
        try:
            yield
        finally:
            following.cancel()
