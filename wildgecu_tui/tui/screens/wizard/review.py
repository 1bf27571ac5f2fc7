"""The last steps: the draft is edited and saved, and `auto` and a first job are offered."""

from contextlib import suppress
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalGroup
from textual.content import Content
from textual.widgets import Button, Static, TextArea

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.config import edit_permissions
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import job_files
from wildgecu_tui.home.modes import MODES, PermissionMode
from wildgecu_tui.home.souls import SoulDraft
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.protocol.setup import ProbeSandbox
from wildgecu_tui.store.agents import create_agent, give_soul
from wildgecu_tui.text import printable
from wildgecu_tui.tui.drawing.lines import plain, short_path
from wildgecu_tui.tui.editor import edit_text
from wildgecu_tui.tui.screens.dialogs import Confirm
from wildgecu_tui.tui.screens.wizard.fields import LineInput
from wildgecu_tui.tui.screens.wizard.making import Making, forget
from wildgecu_tui.tui.screens.wizard.steps import Step
from wildgecu_tui.tui.widgets.chips import Chips


class ReviewStep(Step):
    """Edits go straight into the draft, so they are still there after going back."""

    STAGE = "Review"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save"),
        Binding("ctrl+s", "create", "Create"),
        Binding("ctrl+g", "edit", "$EDITOR"),
    ]

    def __init__(self, making: Making, draft: SoulDraft, remark: str = "") -> None:
        about = remark or "It reads this before every answer. Edit it freely, then press ^s."
        super().__init__(f"The soul of {making.interview.name}", about)
        self._making, self._draft = making, draft
        self._soul = TextArea(printable(draft.soul), highlight_cursor_line=False)
        self._description = LineInput(
            printable(draft.description), "One line, for lists and for the other agents"
        )
        self._saving = False

    def compose_body(self) -> ComposeResult:
        yield self._soul
        with Horizontal(classes="row"):
            yield Static("Description", classes="muted")
            yield self._description
        yield self.status

    def compose_buttons(self) -> ComposeResult:
        label = "Save" if self._making.agent else "Create"
        yield Button(label, "primary", name=label.lower())

    def on_mount(self) -> None:
        self.status.display = False

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != ("create" if self._making.agent else "save")

    def on_text_area_changed(self) -> None:
        self._draft.soul = self._soul.text

    def on_input_changed(self) -> None:
        self._draft.description = self._description.value

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_edit(self) -> None:
        with self.app.reporting():
            edited = edit_text(self.app, self._soul.text, "SOUL.md")
            self._soul.replace(printable(edited), (0, 0), self._soul.document.end)

    def action_save(self) -> None:
        if not self._saving:
            self._saving = True
            self.run_worker(self._save())

    action_create = action_save

    async def _save(self) -> None:
        try:
            agent = await self._write(self._soul.text, self._description.value)
        except (UserError, OSError) as error:
            agent, self.status.display = None, True
            self.status.fail(explain(error))
        if agent is None:
            self._saving = False
            return
        forget(self.app, self._making, agent)
        self.app.announce(Changed("agents", agent.name))
        if job_files(agent):
            self.dialog.finish(agent.name)
        else:
            self.go(DoneStep(agent, self._draft), final=True)

    async def _write(self, soul: str, description: str) -> Home | None:
        agent, interview = self._making.agent, self._making.interview
        if agent is None:
            return create_agent(
                self.app.db, self.app.home, interview.name, soul, interview.model, description
            )
        if soul.strip() and read_text(agent.soul_file).strip() not in ("", soul.strip()):
            text = f"Replace the soul of {agent.name}? The old one is kept as SOUL.md.bak."
            if not await self.app.push_screen_wait(Confirm("New soul", text, yes="Replace")):
                return None
        give_soul(agent, soul, description)
        return agent


class DoneStep(Step):
    STAGE = "Done"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("escape", "chat", "Close"),  # first run would call it "Skip setup", with nothing left to skip
    ]

    def __init__(self, agent: Home, draft: SoulDraft) -> None:
        super().__init__()
        self._agent, self._prompt = agent, draft.first_job
        self._mode = Chips[PermissionMode]({"ask": "Ask", "auto": "Auto"}, "ask")
        self._meaning = Static(f"It {MODES['ask']}.", classes="muted intro")
        heading = Static("How freely may it work?", classes="heading")
        self._offer = VerticalGroup(Horizontal(heading, self._mode, classes="row"), self._meaning)

    def compose_body(self) -> ComposeResult:
        yield Static(Content.styled(f"✓ {self._agent.name} is ready", "bold $success"))
        where = f"Its soul is {short_path(self._agent.soul_file)}, a plain file."
        yield Static(plain(where), classes="muted intro")
        yield self._offer
        yield Static("Give it a first job?", classes="heading")
        about = "A job runs on a schedule, and its result waits in your inbox."
        yield Static(about + (" For example:" if self._prompt else ""), classes="muted intro")
        if self._prompt:
            yield Static(plain(self._prompt), classes="quote")

    def compose_buttons(self) -> ComposeResult:
        yield Button("Add a job…", name="job")
        yield Button("Start chatting", "primary", name="chat")

    def on_mount(self) -> None:
        self.dialog.outcome = self._agent.name
        self._offer.display = False
        if self.app.team.mode(self._agent) == "ask":
            self.run_worker(self._offer_auto())

    def on_chips_changed(self) -> None:
        mode = self._mode.value
        with self.app.reporting():
            edit_permissions(self._agent, lambda permissions: permissions.update(mode=mode))
            self._meaning.update(f"It {MODES[mode]}.")
            self.app.announce(Changed("config", self._agent.name))

    def action_chat(self) -> None:
        self.dialog.finish(self._agent.name)

    def action_job(self) -> None:
        self.app.attempt(self._add_job())

    async def _offer_auto(self) -> None:
        with suppress(UserError):  # With no engine to probe the sandbox, `auto` is not offered.
            self._offer.display = not await self.call(ProbeSandbox(), str)

    async def _add_job(self) -> None:
        from wildgecu_tui.tui.screens.jobs.editor import JobEditor

        if await self.app.push_screen_wait(JobEditor(self._agent, prompt=self._prompt, cron="0 9 * * 1-5")):
            self.action_chat()
