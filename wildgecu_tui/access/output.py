"""What is kept of a command's output."""

from dataclasses import dataclass

from wildgecu_tui.text import printable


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
