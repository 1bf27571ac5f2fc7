"""The Chat tab."""

from textual.app import ComposeResult

from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.widgets.empty_state import EmptyState


class ChatScreen(TabScreen):
    def compose_body(self) -> ComposeResult:
        yield EmptyState("No messages yet", "Conversations with this agent appear here.")
