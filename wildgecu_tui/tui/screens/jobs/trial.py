"""The dialog that streams a test run of the job in the editor."""

import time
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Button, Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.protocol.events import Done, Error, Event, TurnStarted
from wildgecu_tui.protocol.jobs import JobDraft, RunJob
from wildgecu_tui.protocol.spawn import client_environment
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import span
from wildgecu_tui.tui.drawing.lines import spinner
from wildgecu_tui.tui.screens.base import Dialog
from wildgecu_tui.tui.screens.jobs import run_actions
from wildgecu_tui.tui.screens.jobs.run_view import RunTranscript, change_keys, outcome, trouble


class Trial(Dialog[list[str]]):
    """A test run, which closing the dialog stops. Returns the rules that the user chose to allow, if any."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", "Back"),
        Binding("a", "allow", "Allow for this job"),
        Binding("d", "diff", "Diff"),
        Binding("z", "undo", "Undo"),
    ]

    def __init__(self, home: Home, draft: JobDraft) -> None:
        super().__init__(f"Test run of {draft.settings.name}")
        self._command = RunJob(draft.settings.name, agent=home.name, draft=draft, env=client_environment())
        self._transcript, self._status = RunTranscript(change_keys("d", "z")), Static(id="status")
        self._transcript.apply(TurnStarted(prompt=draft.prompt))
        self._allow = Button("Allow for this job", "primary", action="screen.allow")
        self._allow.display = False
        self._back = Button("Stop", action="screen.cancel")
        self._ended: Run | None = None

    def compose_body(self) -> ComposeResult:
        yield self._transcript
        yield Horizontal(self._status, self._allow, self._back, classes="buttons")

    def on_mount(self) -> None:
        self.run_worker(self._run())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("diff", "undo"):
            return bool(run_actions.changed_files(self.app, self._ended))
        return action != "allow" or bool(self._ended and self._ended.denied)

    def action_allow(self) -> None:
        if self._ended:
            self.finish(self._ended.denied)

    def action_diff(self, _message_id: int = 0) -> None:
        if self._ended:
            run_actions.show_diff(self.app, self._ended)

    def action_undo(self) -> None:
        if self._ended:
            self.app.attempt(run_actions.undo(self.app, self._ended))

    async def _run(self) -> None:
        began = time.time()

        def tick() -> None:
            self._status.update(
                Content.styled(f"{spinner()} Running · {span(time.time() - began)}", "$primary")
            )

        tick()
        timer = self.set_interval(0.25, tick)
        try:
            run = await self.app.engine.call(self._command, Run, on_event=self._receive)
        except UserError as error:
            self._transcript.apply(Error(message=str(error), status="error"))
            self._status.update(Content.styled("✗ It did not run", "$error"))
        else:
            self._end(run)
        timer.stop()
        self._back.label = "Back"

    def _receive(self, event: Event) -> None:
        if not isinstance(event, TurnStarted | Done | Error):  # `_end` shows how the run ended.
            self._transcript.apply(event)

    def _end(self, run: Run) -> None:
        self._transcript.timeline.end_turn()
        self._transcript.blocks += trouble(run)
        self._transcript.sync()
        self._status.update(outcome(run))
        self._ended = run
        self._allow.display = bool(run.denied)
        self.refresh_bindings()
