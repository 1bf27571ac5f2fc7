"""Styled lines, and the blocks that are drawn as such."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from rich.cells import chop_cells
from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.style import Style

from wildgecu_tui.text import printable


@dataclass(eq=False, slots=True)
class Line:
    """One row of the screen, with what it takes to copy it as it was written."""

    content: Content
    start: int = 0  # the characters before this are decoration
    ending: str = "\n"  # a wrapped line ends in the space that it broke at, or in nothing
    stop: int | None = None  # the characters from here on are padding
    on_click: Callable[[], None] | None = None


class Block:
    """A stretch of a view, drawn only when it comes near the viewport, and again only when it changes."""

    def __init__(self, *, gap: bool = True) -> None:
        self.gap = gap  # a blank line comes first
        self.height = 2  # a guess, until it is drawn
        self._width = 0
        self._lines: list[Line] = []

    def draw(self, width: int) -> list[Line]:
        raise NotImplementedError

    def lines(self, width: int) -> list[Line]:
        if width != self._width:
            drawn = self.draw(width)
            self._lines = [blank(), *drawn] if self.gap and drawn else drawn
            self._width, self.height = width, len(self._lines)
        return self._lines

    def invalidate(self) -> None:
        self._width = 0


def blank() -> Line:
    return Line(Content())


def plain(text: str, style: str = "") -> Content:
    """Make text from a user, a model or a file safe to show: no markup, and no control characters."""
    return Content.styled(printable(text).expandtabs(4), style)


def wrap(text: Content, width: int) -> list[Line]:
    """Break the text into lines between its words."""
    lines = []
    for paragraph in text.split(allow_blank=True):
        if paragraph.cell_length <= width:
            lines.append(Line(paragraph))
            continue
        source, position = paragraph.plain, 0
        for part in paragraph.wrap(max(width, 2)):
            part = part.rstrip()
            position = source.find(part.plain, position) + len(part)
            lines.append(Line(part, ending=" " if source.startswith(" ", position) else ""))
        lines[-1].ending = "\n"
    return lines


def fold(text: Content, width: int) -> list[Line]:
    """Break the text into lines at the right edge and keep every space, as code needs."""
    lines = []
    for row in text.split(allow_blank=True):
        # `Content.fold` would drop the rest of a row that holds an accent or another character of no width.
        cuts = list(accumulate(map(len, chop_cells(row.plain, max(width, 2)))))[:-1]
        lines += [Line(part, ending="") for part in row.divide(cuts)]
        lines[-1].ending = "\n"
    return lines


def indent(lines: Iterable[Line], margin: Content, first: Content | None = None) -> list[Line]:
    """Put a margin, which is not copied, before each line. The first may have its own."""
    indented: list[Line] = []
    for line in lines:
        prefix = margin if indented or first is None else first
        stop = None if line.stop is None else line.stop + len(prefix)
        indented.append(
            replace(line, content=prefix + line.content, start=line.start + len(prefix), stop=stop)
        )
    return indented


def shade(lines: Iterable[Line], width: int, background: str) -> list[Line]:
    """Give the lines a background that reaches the right edge."""
    return [
        replace(
            line,
            content=line.content.pad_right(max(0, width - line.content.cell_length)).stylize_before(
                background
            ),
            stop=len(line.content) if line.stop is None else line.stop,
        )
        for line in lines
    ]


def spread(left: Content, right: Content, width: int) -> Content:
    """Put two texts at the two ends of a line. If they do not fit, the left one is cut."""
    room = max(1, width - right.cell_length)
    return left.truncate(room, ellipsis=True, pad=True) + right


def clickable(text: Content, action: str) -> Content:
    return text.stylize(Style.from_meta({"@click": action}))


def hint(key: str, what: str, action: str) -> Content:
    """A key and what it does. A click does it too."""
    return clickable(Content.assemble((key, "bold $primary"), " ", what), action)


def short_path(path: str | Path) -> str:
    path, home = Path(path), Path.home()
    return printable(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def spinner() -> str:
    return "◐◓◑◒"[int(time.monotonic() * 4) % 4]


def to_strip(text: Content, base: Style, width: int) -> Strip:
    segments = [Segment(part, style.rich_style) for part, style in text.render(base, end="")]
    return Strip(segments).adjust_cell_length(width, base.rich_style)
