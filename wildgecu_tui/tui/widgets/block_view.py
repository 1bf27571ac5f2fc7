"""A scrolling view of any length that draws only what is near its viewport."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.style import Style

from wildgecu_tui.tui.drawing.lines import Block, Line, to_strip

# A selection numbers a line as `block * _STRIDE + row`, so it stays put when blocks above change height.
_STRIDE = 1 << 24
_MARGIN = 1  # between the text and the scrollbar
FRAME_SECONDS = 0.05


class BlockView(ScrollView, can_focus=True):
    """Call `sync` after changing `blocks`. With `follow`, it stays at the end until the user scrolls up."""

    def __init__(self, *, follow: bool = False, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.blocks: list[Block] = []
        self.following = self._follows = follow
        self._anchor: tuple[Block | None, int] = (None, 0)  # the block and its row at the top of the view
        self._tops = [0]
        self._width = 0
        self._syncing = self._due = self._unplaced = False
        self._strips: LRUCache[Line, Strip] = LRUCache(512)

    def show(self, blocks: list[Block]) -> None:
        self.blocks, self._anchor, self.following = blocks, (None, 0), self._follows
        self.sync()
        self.refresh(layout=self.styles.is_auto_height)

    def sync(self) -> None:
        width, height = self.scrollable_content_region.size
        width -= _MARGIN
        self._unplaced = width <= 0
        if self._unplaced:
            return
        if width != self._width:
            self._width = width
            self._strips.clear()
        block, row = self._anchor
        index = self.blocks.index(block) if block in self.blocks else 0
        if self.following:
            self._draw(reversed(self.blocks), 2 * height)
        else:
            self._draw(self.blocks[index:], row + 2 * height)
            self._draw(reversed(self.blocks[:index]), 2 * height)
        self._tops = [0, *accumulate(block.height for block in self.blocks)]
        self._syncing = True
        self._grow_to(Size(width, self._tops[-1]))
        self.scroll_target_y = self.scroll_y = (
            self.max_scroll_y if self.following else self._tops[index] + row
        )
        self._syncing = False
        self.refresh()

    def sync_soon(self) -> None:
        """Schedule one `sync` for all the changes that come within a frame."""
        if not self._due:
            self._due = True
            self.set_timer(FRAME_SECONDS, self._sync_due)

    def hold(self) -> None:
        """Keep what is at the top of the view there, whatever comes or grows."""
        self.following = False
        if found := self._locate(0):
            self._anchor = self.blocks[found[0]], found[1]

    def reveal(self, block: Block) -> None:
        self.following, self._anchor = False, (block, 0)
        self.sync()
        self.following = self._follows and self.scroll_y >= self.max_scroll_y

    def follow(self) -> None:
        self.following = True
        self.sync()

    def line_at(self, y: int) -> Line | None:
        found = self._locate(y)
        return self.blocks[found[0]].lines(self._width)[found[1]] if found else None

    def on_resize(self) -> None:
        self.sync()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._syncing:
            self.hold()
            self.following = self._follows and new_value >= self.max_scroll_y
            self.sync()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        height = 0
        for block in self.blocks:
            if height < viewport.height:
                block.lines(max(1, width - self.styles.scrollbar_size_vertical - _MARGIN))
            height += block.height
        return height

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._unplaced:  # It had no room at its last `sync`, and would be painted empty.
            self.sync()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if not (found := self._locate(y)):
            return Strip.blank(self.size.width, self.visual_style.rich_style)
        index, row = found
        line, place = self.blocks[index].lines(self._width)[row], index * _STRIDE + row
        if (selection := self.text_selection) and (span := selection.get_span(place)):
            start, end = _copied(line, span)
            background = self.screen.get_component_styles("screen--selection").background
            strip = to_strip(
                line.content.stylize(Style(background), start, end), self.visual_style, self._width + _MARGIN
            )
        elif (cached := self._strips.get(line)) is None:
            strip = self._strips[line] = to_strip(line.content, self.visual_style, self._width + _MARGIN)
        else:
            strip = cached
        return strip.apply_offsets(0, place)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        first = selection.start.y // _STRIDE if selection.start else 0
        last = selection.end.y // _STRIDE if selection.end else len(self.blocks)
        parts = []
        for index, block in enumerate(self.blocks[first : last + 1], first):
            for row, line in enumerate(block.lines(self._width)):
                if span := selection.get_span(index * _STRIDE + row):
                    parts += [line.content.plain[slice(*_copied(line, span))], line.ending]
        return "".join(parts[:-1]), "\n"

    def _sync_due(self) -> None:
        self._due = False
        self.sync()

    def _grow_to(self, size: Size) -> None:
        if self.styles.is_auto_height:
            self.virtual_size = size
        else:  # Assigning `virtual_size` would lay out the whole screen again, and double a frame's cost.
            self.set_reactive(ScrollView.virtual_size, size)
            self._scroll_update(size)

    def _draw(self, blocks: Iterable[Block], height: int) -> None:
        for block in blocks:
            if height <= 0:
                return
            height -= len(block.lines(self._width))

    def _locate(self, y: int) -> tuple[int, int] | None:
        """The index of the block at that row of the view, and the row within it."""
        y += self.scroll_offset.y
        index = bisect_right(self._tops, y) - 1
        if not 0 <= index < min(len(self.blocks), len(self._tops) - 1):
            return None
        row = y - self._tops[index]
        return (index, row) if row < len(self.blocks[index].lines(self._width)) else None


def _copied(line: Line, span: tuple[int, int]) -> tuple[int, int]:
    stop = len(line.content) if line.stop is None else line.stop
    return max(span[0], line.start), stop if span[1] == -1 else min(span[1], stop)
