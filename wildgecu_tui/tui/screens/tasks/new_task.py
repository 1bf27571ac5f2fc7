"""The form that starts a task."""

from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Select, Static, TextArea

from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.protocol.tasks import AddTask
from wildgecu_tui.store.runs import Run
from wildgecu_tui.tui.drawing.lines import plain, short_path
from wildgecu_tui.tui.screens.form import FormDialog
from wildgecu_tui.tui.screens.jobs.fields import MODE_LABELS
from wildgecu_tui.tui.widgets.chips import Chips


class _TaskText(TextArea):
    """The task's text, with the keys of the chat's prompt."""

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            await self.screen.run_action("start")
        elif event.key in ("ctrl+j", "shift+enter"):
            self.insert("\n")
        else:
            return
        event.stop()
        event.prevent_default()


class NewTask(FormDialog[Run]):
    """The form stays open until the engine has the task, so that a refusal loses nothing."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "start", "Start"),
        Binding("tab", "app.focus_next", "Next field"),
    ]

    def __init__(self) -> None:
        super().__init__("New task")
        app = self.app
        self._text = _TaskText(placeholder="What is to be done?", highlight_cursor_line=False)
        agents = [(agent.name, agent.name) for agent in app.team.agents]
        self._agent = Select(agents, value=app.home.name, allow_blank=False, compact=True)
        folder = app.chats.folder_for(app.home)
        self._folder = Input(folder and short_path(folder), "the agent's workspace")
        self._mode = Chips(MODE_LABELS, None)
        self._check = Input(placeholder="a command that must pass, such as pytest -q")
        self._problem = Static(classes="error")
        self._starting = False

    def compose_body(self) -> ComposeResult:
        yield self._text
        fields: dict[str, Widget] = {
            "Agent": self._agent,
            "Folder": self._folder,
            "Mode": self._mode,
            "Check": self._check,
        }
        for label, field in fields.items():
            yield Horizontal(Label(label), field, classes="field")
        yield self._problem
        with Horizontal(classes="buttons"):
            yield Button("Cancel", action="screen.cancel")
            yield Button("Start", "primary", action="screen.start")

    def unsaved(self) -> str:
        return "The new task has not been started." if self._text.text.strip() else ""

    def on_input_submitted(self) -> None:
        self.action_start()

    def action_start(self) -> None:
        if not self._starting:
            self._starting = True
            self.run_worker(self._start())

    async def _start(self) -> None:
        folder = self._folder.value.strip().strip("'\"")
        command = AddTask(
            self._text.text.strip(),
            str(self._agent.value),
            folder if not folder or folder.startswith("~") else str(Path(folder).absolute()),
            permission_mode=self._mode.value,
            check=self._check.value,
            env=client_environment(),
        )
        try:
            self.finish(await self.app.engine.call(command, Run))
        except UserError as error:
            self._problem.update(plain(str(error)))
            self._starting = False
