"""Markdown and diffs to read, scroll, select and copy."""

from wildgecu_tui.tui.drawing.diff import diff_blocks
from wildgecu_tui.tui.drawing.prose import Prose
from wildgecu_tui.tui.widgets.block_view import BlockView


class MarkdownView(BlockView):
    def __init__(
        self, text: str = "", *, follow: bool = False, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(follow=follow, id=id, classes=classes)
        self.text = text
        self._prose = Prose(self.blocks, gap=False)
        self._prose.write(text)

    def update(self, text: str) -> None:
        """Show another text. The same one keeps its place."""
        if text != self.text:
            self.text, self.blocks = text, []
            self._prose = Prose(self.blocks, gap=False)
            self._prose.write(text)
            self.show(self.blocks)

    def append(self, text: str) -> None:
        """Add to a text that is streaming in."""
        self.text += text
        self._prose.write(text)
        self.sync_soon()


class DiffView(BlockView):
    """Takes a unified diff."""

    def __init__(self, diff: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.blocks = diff_blocks(diff)

    def update(self, diff: str) -> None:
        self.show(diff_blocks(diff))
