"""One agent's chat. It keeps its draft and its place while another is shown, and draws nothing then."""

import asyncio
import time
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message

from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import PermissionMode
from wildgecu_tui.protocol import slash
from wildgecu_tui.store import runs
from wildgecu_tui.text import one_line, span
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.chat.conversation import CARRY_OUT, Conversation
from wildgecu_tui.tui.drawing.lines import clickable, short_path, spinner
from wildgecu_tui.tui.drawing.prose import ProseBlock
from wildgecu_tui.tui.widgets.block_view import FRAME_SECONDS
from wildgecu_tui.tui.widgets.prompt import Prompt, placeholder_for
from wildgecu_tui.tui.widgets.suggestions import Suggestions
from wildgecu_tui.tui.widgets.transcript import TranscriptView
from wildgecu_tui.tui.widgets.tray import Tray
from wildgecu_tui.tui.widgets.welcome import Welcome

if TYPE_CHECKING:
    from wildgecu_tui.tui.widgets.approval_box import ApprovalBox

_REHEARSED_BLOCKS = 12
# A key has to wait while a frame is painted, so frames are rarer while the user types.
_TYPING_FRAME_SECONDS = 0.2
_MODE_STYLES = {"plan": "bold $secondary", "ask": "$text-muted", "auto": "bold $primary"}


class ChatPane(Vertical):
    app: AppBase

    class StateChanged(Message):
        """The conversation's state has changed, so the status line and the key bar are out of date."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home
        self.transcript = TranscriptView()
        self.transcript.can_focus = False
        self._welcome, self._tray, self._suggestions = Welcome(), Tray(), Suggestions()
        self.prompt = Prompt(home.name, self._suggestions, self._folder)
        self._box: ApprovalBox | None = None
        self._due = self._rehearsed = False
        self._state: object = None
        self._title = self._branch = self._branch_folder = ""
        self._foot = Content()

    @property
    def conversation(self) -> Conversation:
        return self.app.chats.of(self.home)

    @property
    def mode(self) -> PermissionMode:
        return self.conversation.mode.current or self.app.team.mode(self.home)

    def compose(self) -> ComposeResult:
        self._show_welcome_or_transcript()  # Setting its class later would style every child twice.
        yield from (self._welcome, self.transcript, self._tray, self._suggestions, self.prompt)

    def on_mount(self) -> None:
        self.prompt.recallable = list(self.conversation.past_prompts)
        self.set_interval(0.25, self._title_prompt)
        self.call_after_refresh(self.run_worker, self._rehearse)

    def reload(self) -> None:
        """Show what the agent has open now."""
        conversation = self.conversation
        conversation.on_change = self.repaint_soon
        self._welcome.present(conversation, self.app.team)
        if conversation.work_dir != self._branch_folder:
            self._branch, self._branch_folder = "", conversation.work_dir
            self.call_after_refresh(self.run_worker, self._follow_branch, group="branch", exclusive=True)
        self.repaint()

    def take_focus(self) -> None:
        if self._box and self._box.display:
            self._box.wait_for_quiet()
            self.screen.set_focus(self._box)
        else:
            self.screen.set_focus(self.prompt)

    def submit(self, text: str) -> None:
        """Take a prompt or a slash command as if it were typed."""
        if command := slash.parse(text):
            from wildgecu_tui.tui.chat import commands

            commands.run(self, *command)
        elif text and self.conversation.busy_since and not slash.shell_command(text):
            self.conversation.steer(text)
            self.transcript.follow()
        elif text:
            self.send(text)
        elif offer := self.conversation.offer:
            if offer is CARRY_OUT:
                self.conversation.choose_mode(self.conversation.mode.after_plan)
            self.send(offer.text)

    def send(self, text: str) -> None:
        """Send the text to the engine, after any turn that is running."""
        self.conversation.submit(text)
        self.app.chats.join(self.conversation)
        self.transcript.follow()

    def repaint(self) -> None:
        self._due = False
        if not self._showing():
            return
        conversation = self.conversation
        self._show_welcome_or_transcript()
        if self.transcript.timeline is not conversation.timeline and self._rehearsed:
            self.transcript.present(conversation.timeline)
        if conversation.sought and self._rehearsed:
            self.transcript.reveal(conversation.sought)
            conversation.sought = None
        with self.app.reporting():
            self._follow_tasks()
        self.transcript.sync()
        if conversation.returned:
            self.prompt.take_back(conversation.returned)
            conversation.returned = []
        self._tray.present(
            conversation, self.app.team, self.app.engine.problem or self.app.team.config_problem
        )
        self._title_prompt()
        self._paint_foot()
        self._hint_at_enter()
        if conversation.approvals or self._box:
            self.call_later(self._show_approval)
        is_busy = bool(conversation.busy_since or conversation.queue)
        state = (conversation.state, is_busy, bool(conversation.approvals))
        if state != self._state:
            self._state = state
            self.post_message(self.StateChanged())

    def on_resize(self) -> None:
        self.repaint_soon()

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        self.submit(event.text)

    def on_suggestions_clicked(self) -> None:
        self.prompt.accept_suggestion()

    def on_transcript_view_scrolled(self) -> None:
        if self.transcript.scroll_y < self.transcript.size.height and self.conversation.load_older():
            self.screen.clear_selection()
            self.transcript.sync()
        self._title_prompt()

    def on_approval_box_answered(self, event: "ApprovalBox.Answered") -> None:
        from wildgecu_tui.tui.chat.questions import respond

        respond(self.app, self.conversation, event)

    def _follow_tasks(self) -> None:
        """Update the tasks' lines. A task whose report shows here is marked as read in the inbox."""
        conversation, db = self.conversation, self.app.db
        conversation.timeline.follow_tasks(self.app.team.agenda.open_runs, db)
        while conversation.reported:
            for run in runs.select(db, "WHERE id = ?", conversation.reported.pop(), brief=True):
                runs.update(db, run, unread=False)
                self.app.team.outdate_agenda()

    def _hint_at_enter(self) -> None:
        conversation, hint = self.conversation, ""
        if conversation.busy_since:
            does = "steers the running turn" if conversation.steering.possible else "queues it for afterwards"
            hint = f"enter {does}"
        self.prompt.placeholder = placeholder_for(self.home.name, hint)

    async def _rehearse(self) -> None:
        """Draw the last replies once in a thread, so that loading the highlighters does not block typing."""
        last = self.conversation.timeline.blocks[-_REHEARSED_BLOCKS:]
        await asyncio.to_thread(lambda: [block.draw(80) for block in last if isinstance(block, ProseBlock)])
        self._rehearsed = True
        self.repaint()

    def _showing(self) -> bool:
        return self.is_attached and self.home == self.app.home and self.app.tab is self.screen

    def _folder(self) -> Path:
        return Path(self.conversation.folder)

    def repaint_soon(self) -> None:
        if not self._due and self._showing():
            self._due = True
            self.set_timer(_TYPING_FRAME_SECONDS if self.prompt.in_use else FRAME_SECONDS, self.repaint)

    def _show_welcome_or_transcript(self) -> None:
        self.set_class(not self.conversation.timeline.blocks, "-empty")

    def _title_prompt(self) -> None:
        if self._due or not self._showing():  # A repaint that is due sets the title along with the rest.
            return
        conversation, notes = self.conversation, []
        if conversation.busy_since:
            notes.append(f"{spinner()} Working · {span(time.time() - conversation.busy_since)}")
        elif conversation.queue and not self.app.engine.problem:
            notes.append(f"{spinner()} Starting the engine")
        if slash.shell_command(self.prompt.document.get_line(0)):
            notes.append("Your own command, outside the sandbox")
        if not self.transcript.following:
            notes.append("↓ More below")
        if (title := " · ".join(notes)) != self._title:
            self._title = title
            self.prompt.border_title = clickable(Content(title), "screen.follow") if title else ""

    async def _follow_branch(self) -> None:
        def show(branch: str) -> None:
            self._branch = one_line(branch.removesuffix("*"), 24) + "*" * branch.endswith("*")
            if self._showing():
                self._paint_foot()

        if self._branch_folder:
            from wildgecu_tui.tui.chat.branch import follow_branch

            await follow_branch(Path(self._branch_folder), self._showing, show)

    def _paint_foot(self) -> None:
        mode, branch = self.mode, self._branch
        folder = short_path(self.conversation.work_dir) if self.conversation.work_dir else "workspace"
        room = max(12, self.size.width - len(branch) - 20)
        parts = [
            clickable(Content.styled(mode, _MODE_STYLES[mode]), "screen.command('/mode')"),
            Content(folder if len(folder) <= room else f"…{folder[1 - room :]}"),
            Content(branch),
        ]
        if not (foot := Content(" · ").join(filter(None, parts))).is_same(self._foot):
            self._foot = self.prompt.border_subtitle = foot

    async def _show_approval(self) -> None:
        approvals = list(self.conversation.approvals.values())
        if self._box is None:
            from wildgecu_tui.tui.widgets.approval_box import ApprovalBox

            self._box = ApprovalBox(self.prompt)
            await self.mount(self._box)
        if approvals:
            self._box.present(approvals[0], len(approvals), self.mode)
        if self.prompt.display == bool(approvals):
            self._box.display, self.prompt.display = bool(approvals), not approvals
            self._suggestions.offer([])
            if self._showing():
                self.take_focus()
