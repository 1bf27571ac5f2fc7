"""The Identity tab."""

from datetime import datetime
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from wildgecu_tui.home.files import FileError
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.home.schedule_words import day_and_time
from wildgecu_tui.protocol.commands import RemoveAgent
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import memory, memory_queue
from wildgecu_tui.store.memory_drafts import FileDraft, unsaved
from wildgecu_tui.text import plural
from wildgecu_tui.tui.drawing.lines import hint, plain
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.base import TabScreen
from wildgecu_tui.tui.screens.dialogs import Confirm
from wildgecu_tui.tui.screens.identity.editor import FileEditor
from wildgecu_tui.tui.screens.identity.panes import Document, Versions
from wildgecu_tui.tui.screens.identity.settings import Setting, settings_of
from wildgecu_tui.tui.widgets.views import DiffView

_VERSIONS_LISTED = 200


class SettingList(OptionList):
    BORDER_TITLE = "Settings"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "select", "Change")]


class IdentityScreen(TabScreen):
    CSS_PATH = stylesheet("identity")
    AUTO_FOCUS = ""
    WATCHES = ("memory", "config", "skills", "agents")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "edit", "Edit"),
        Binding("u", "undo", "Undo"),
        Binding("v", "versions", "Versions"),
        Binding("tab", "app.focus_next", "Next pane"),
        Binding("i", "interview", "Interview"),
        Binding("d", "remove", "Remove"),
        Binding("r", "rename", "Rename"),
        Binding("c", "copy", "Copy"),
    ]

    def __init__(self) -> None:
        super().__init__()
        interview = hint("i", "Interview", "screen.interview")
        self._soul = Document("Soul", "Who this agent is.", interview, id="soul")
        self._user = Document("About you", "What all agents should know.", id="user")
        self._memory = Document(
            "Memory", "Nothing yet.\nWhat is worth keeping from each session is written here.", id="memory"
        )
        self._diff = DiffView(classes="pane")
        self._backlog = Static(id="backlog")
        self._versions = Versions()
        self._settings = SettingList(classes="pane")
        self._rows: list[Setting] = []
        self._can_undo = False

    def compose_body(self) -> ComposeResult:
        self._diff.can_focus = False
        with Horizontal(id="documents"):
            yield Vertical(self._soul, self._user)
            yield Vertical(self._memory, self._backlog)
        yield self._diff
        yield Horizontal(self._settings, self._versions, id="lists")

    def reload(self) -> None:
        home, db = self.app.home, self.app.db
        drafts = unsaved(db, home)
        files = {self._soul: home.soul_file, self._user: home.user_file, self._memory: home.memory_file}
        for document, path in files.items():
            document.load(path)
            document.border_subtitle = plain("unsaved edit", "$warning") if path in drafts else None
        self._soul.border_title = plain(f"Soul of {home.name}")
        size = len(self._memory.view.text)
        self._memory.border_title = f"Memory · {plural(size, 'character')}" if size else "Memory"
        self._load_versions(home)
        self._load_settings(home)
        if self.focused is None or not self.focused.focusable:
            self.action_read("memory")
        self._show_version()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        allowed = {
            "edit": self.focused is not self._settings,
            "undo": self._can_undo and (self._memory.has_focus_within or self.focused is self._versions),
            "versions": self._versions.can_focus and self.focused is not self._versions,
            "remove": self.app.home.name != MAIN,
            "rename": self.app.home.name != MAIN,
        }
        return allowed.get(action, True)

    def on_descendant_focus(self) -> None:
        self._show_version()

    def on_option_list_option_highlighted(self) -> None:
        self._show_version()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_list is self._settings:
            self.app.attempt(self._rows[event.option_index].change(self.app, self.app.home))

    def action_edit(self) -> None:
        document = next((it for it in (self._soul, self._user) if it.has_focus_within), self._memory)
        home = self.app.home.agent(MAIN) if document is self._user else self.app.home
        heading = document.heading if document is self._user else f"{document.heading} of {home.name}"
        with self.app.reporting():
            editor = FileEditor(heading, FileDraft(self.app.db, home, document.path))
            self.app.push_screen(editor, lambda _: self._changed())

    def action_versions(self) -> None:
        self.set_focus(self._versions)

    def action_read(self, document: str) -> None:
        self.remove_class("-comparing")
        self.query_one(f"#{document}", Document).take_focus()

    def action_page_diff(self, direction: int) -> None:
        self._diff.scroll_relative(y=direction * self._diff.size.height, animate=False)

    def action_undo(self) -> None:
        with self.app.reporting():
            version = memory.undo(self.app.db, self.app.home)
            self.app.notify(version.summary, title="Undone", timeout=4)
            self._changed()

    def action_restore(self) -> None:
        if chosen := self._versions.chosen:
            with self.app.reporting():
                restored = memory.restore(self.app.db, self.app.home, chosen.number)
                done = f"Restored version {chosen.number}. Press u to take that back."
                self.app.notify(done if restored else "The memory is the same as that version.", timeout=4)
                self._changed()

    def action_interview(self) -> None:
        self.app.action_do("interview")

    def action_rename(self) -> None:
        self.app.action_do("rename_agent")

    def action_copy(self) -> None:
        self.app.action_do("copy_agent")

    def action_remove(self) -> None:
        self.app.attempt(self._remove(self.app.home))

    async def _remove(self, home: Home) -> None:
        text = f"This deletes {home.name} for good, with its soul, memory, jobs, workspace and history."
        if await self.app.push_screen_wait(Confirm(f"Remove {home.name}", text, yes="Remove", danger=True)):
            await self.app.engine.call(RemoveAgent(home.name))
            self.app.announce(Changed("agents", home.name))
            self.app.notify(f"Removed {home.name}.")

    def _changed(self) -> None:
        self.app.announce(Changed("memory", self.app.home.name))

    def _load_versions(self, home: Home) -> None:
        try:
            versions = memory.versions(self.app.db, home, _VERSIONS_LISTED)
        except FileError:  # The Memory pane shows this error.
            versions = []
        self._versions.present(versions)
        self._can_undo = bool(versions) and versions[0].undoes_to is not None
        turns, problem = memory_queue.backlog(self.app.db, home.name)
        waiting = f"{plural(turns, 'turn')} still to be curated"
        self._backlog.display = bool(turns)
        self._backlog.update(
            plain(f"! {waiting}. {problem}", "$warning") if problem else plain(waiting, "$text-muted")
        )

    def _load_settings(self, home: Home) -> None:
        self._rows, held = settings_of(self.app, home), self._settings.highlighted or 0
        self._settings.set_options(
            Content.assemble((f"{row.label:<13}", "$text-muted"), row.value) for row in self._rows
        )
        self._settings.highlighted = min(held, len(self._rows) - 1)

    def _show_version(self) -> None:
        """While the Versions pane has the focus, show the chosen version's diff in place of the files."""
        version = self._versions.chosen if self.focused is self._versions else None
        self.set_class(version is not None, "-comparing")
        if version:
            when = day_and_time(datetime.fromtimestamp(version.at).replace(second=0))
            self._diff.border_title = f"Version {version.number} · {when}"
            with self.app.reporting():
                self._diff.update(memory.diff_of(self.app.db, self.app.home, version.number))
