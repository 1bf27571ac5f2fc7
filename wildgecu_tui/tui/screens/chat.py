"""The Chat tab: a pane for each agent that has been opened, of which one shows."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.tui.chat.mode import next_mode
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.widgets.chat_pane import ChatPane
from wildgecu_tui.tui.widgets.status_line import StatusLine
from wildgecu_tui.tui.widgets.welcome import set_up_action


class ChatScreen(TabScreen):
    """The app loads `chat.tcss`, since a `CSS_PATH` here would make Textual parse every stylesheet again."""

    AUTO_FOCUS = "Prompt"
    WATCHES = ("agents", "config", "mode")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop", "Stop"),
        Binding("ctrl+c", "cancel", show=False),
        Binding("ctrl+r", "command('/sessions')", "History"),
        Binding("shift+tab", "next_mode", "Mode", key_display="⇧tab"),
        Binding("ctrl+t", "details", show=False),
        Binding("ctrl+g", "edit_draft", show=False),
        Binding("ctrl+s", "set_up", show=False),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("ctrl+end", "follow", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._status = StatusLine()
        self.pane = ChatPane(self.app.home)
        self._panes = {self.app.home: self.pane}

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._status

    def compose_body(self) -> ComposeResult:
        yield self.pane

    def on_mount(self) -> None:
        self.repaint()

    def reload(self) -> None:
        home = self.app.home
        while self.app.chats.renames:
            old, new = self.app.chats.renames.pop(0)
            if old in self._panes and new not in self._panes:
                self._panes[new] = self._panes.pop(old)
                self._panes[new].home = new
        for gone in self._panes.keys() - set(self.app.team.agents):
            self._panes.pop(gone).remove()
        if home not in self._panes:
            self._panes[home] = ChatPane(home)
            self.call_next(self.query_one("#body").mount(self._panes[home]))
        if self.pane is not self._panes[home]:
            self.pane.display, self.pane = False, self._panes[home]
            self.pane.display = True
            self.call_next(self.pane.take_focus)
        self.call_next(self.pane.reload)
        self._status.outdate_spending()
        self.app.team.unread_replies.pop(home.name, None)
        self.repaint_frame()

    def repaint_frame(self) -> None:
        super().repaint_frame()
        self._status.refresh()
        self.pane.repaint_soon()

    def note(self, change: Changed) -> None:
        if change.what == "usage":
            self._status.outdate_spending()

    def on_chat_pane_state_changed(self) -> None:
        self._status.refresh()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("stop", "page", "next_mode") or self.pane.home != self.app.home:
            return True
        conversation = self.app.chats.of(self.app.home)
        if conversation.approvals:  # The approval box has its own use for these keys.
            return False
        return action != "stop" or bool(conversation.busy_since or conversation.queue or self.selections)

    def action_stop(self) -> None:
        if self.selections:
            self.clear_selection()
        else:
            self.pane.conversation.stop()

    def action_cancel(self) -> None:
        conversation = self.pane.conversation
        if selected := self.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
            self.app.notify("Copied.", timeout=2)
        elif self.pane.prompt.text:
            self.pane.prompt.set_draft("")
        elif conversation.busy_since or conversation.queue:
            conversation.stop()
        else:
            self.app.action_help_quit()

    def action_command(self, text: str) -> None:
        self.pane.submit(text)

    def action_diff(self, message_id: int) -> None:
        from wildgecu_tui.tui.chat.changes import show_diff

        show_diff(self.pane.app, self.pane.conversation, "", message_id)

    def action_undo(self, message_id: int) -> None:
        from wildgecu_tui.tui.chat.changes import undo_turn

        undo_turn(self.pane.app, self.pane.conversation, message_id)

    def action_next_mode(self) -> None:
        self.pane.conversation.choose_mode(next_mode(self.pane.mode))

    def action_take_offer(self) -> None:
        self.pane.submit("")

    def action_begin(self, text: str) -> None:
        self.pane.prompt.type_in(text)

    def action_details(self) -> None:
        self.pane.transcript.toggle_details()

    def action_page(self, direction: int) -> None:
        transcript = self.pane.transcript
        transcript.scroll_relative(y=direction * max(1, transcript.size.height - 2), animate=False)

    def action_follow(self) -> None:
        self.pane.transcript.follow()

    def action_set_up(self) -> None:
        if action := set_up_action(self.app.team):
            self.app.action_do(action)

    def action_edit_draft(self) -> None:
        from wildgecu_tui.tui.editor import edit_text

        with self.app.reporting():
            self.pane.prompt.set_draft(edit_text(self.app, self.pane.prompt.text).rstrip("\n"))
