"""A conversation on the screen."""

from textual import events
from textual.message import Message

from wildgecu_tui.protocol.events import Event
from wildgecu_tui.tui.chat.timeline import Timeline
from wildgecu_tui.tui.drawing.entries import Folding
from wildgecu_tui.tui.widgets.block_view import BlockView


class TranscriptView(BlockView):
    class Scrolled(Message):
        """The user scrolled the transcript, or opened or closed a block in it."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(follow=True, id=id, classes=classes)
        self.auto_links = False
        self.timeline = Timeline()
        self.blocks = self.timeline.blocks

    def apply(self, event: Event) -> None:
        self.timeline.apply(event)
        self.sync_soon()

    def clear(self) -> None:
        self.present(Timeline())

    def present(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.show(timeline.blocks)

    def sync(self) -> None:
        super().sync()
        # The scrollbar is hidden while the view is at its end, since painting it takes a third of a frame.
        self.styles.scrollbar_visibility = "hidden" if self.following else "visible"

    def toggle_details(self) -> None:
        """Open all that folds, or close it if the latest is open."""
        folding = [block for block in self.blocks if isinstance(block, Folding)]
        opening = not all(block.is_open for block in folding[-2:])
        for block in folding:
            block.set_open(opening)
        self.sync()

    def on_mount(self) -> None:
        self.set_interval(0.25, self._spin)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        by_user = not self._syncing
        super().watch_scroll_y(old_value, new_value)
        if by_user:
            self.post_message(self.Scrolled())

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # By default a double click selects the whole conversation.
        offset = event.get_content_offset(self)
        line = self.line_at(offset.y) if offset else None
        if line and line.on_click and not self.screen.get_selected_text():
            self.hold()
            line.on_click()
            self.sync()
            if self.scroll_y >= self.max_scroll_y:
                self.follow()
            self.post_message(self.Scrolled())

    def _spin(self) -> None:
        if (moving := [*self.timeline.open_steps.values(), *self.timeline.tasks]) and self.is_on_screen:
            for step in moving:
                step.invalidate()
            self.sync_soon()
