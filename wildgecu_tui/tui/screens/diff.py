"""What a turn, a session or a run changed: its files at the side, and the hunks of the chosen one."""

from collections.abc import Hashable
from typing import ClassVar

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.widgets import Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.checkpoints import (
    Diff,
    FileDiff,
    GetDiff,
    Redo,
    Reverted,
    Undo,
    not_covered,
    shown_name,
)
from wildgecu_tui.text import plural
from wildgecu_tui.tui.app_base import AppBase
from wildgecu_tui.tui.drawing.code import language_of
from wildgecu_tui.tui.drawing.diff import diff_blocks, line_counts
from wildgecu_tui.tui.drawing.entries import NoticeBlock
from wildgecu_tui.tui.drawing.lines import Block, clickable, plain, short_path, spread
from wildgecu_tui.tui.look import stylesheet
from wildgecu_tui.tui.screens.base import Dialog
from wildgecu_tui.tui.screens.dialogs import Confirm
from wildgecu_tui.tui.widgets.block_view import BlockView
from wildgecu_tui.tui.widgets.empty_state import EmptyState
from wildgecu_tui.tui.widgets.row_list import RowList

_MARKS = {"added": ("A", "$success"), "deleted": ("D", "$error"), "changed": ("M", "$warning")}
_WHAT_COMES_HERE = "When a turn changes files in its working folder,\nthey show here, and can be undone."


class FileList(RowList[FileDiff]):
    def identify(self, row: FileDiff) -> Hashable:
        return row.path

    def draw(self, row: FileDiff, line: int, width: int) -> Content:
        mark = ("↶", "$text-muted") if row.undone else ("?", "$warning") if row.doubt else _MARKS[row.status]
        counts = (
            Content.styled("undone", "$text-muted") if row.undone else line_counts(row.added, row.removed)
        )
        name, room = shown_name(row.path), max(4, width - len(counts) - 3)
        folder, slash, base = (name if len(name) <= room else f"…{name[1 - room :]}").rpartition("/")
        path = Content.assemble((folder + slash, "$text-muted"), (base, "$text-muted" if row.undone else ""))
        return spread(Content.assemble(mark, " ", path), counts, width)


class DiffScreen(Dialog[None]):
    CSS_PATH = stylesheet("diff")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "cancel", "Close"),
        Binding("u", "undo_file", "Undo file"),
        Binding("a", "undo_all", "Undo all"),
        Binding("r", "redo", "Redo"),
        Binding("s", "switch", "Turn or session"),
        Binding("left", "turn(-1)", "Earlier", priority=True),
        Binding("right", "turn(1)", "Later", priority=True),
        Binding("pagedown,space", "page(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("enter", "app.focus_next", show=False),
    ]

    def __init__(self, request: GetDiff, heading: str = "Changes") -> None:
        super().__init__(heading)
        self._request, self._diff = request, Diff()
        self._head, self._foot = Static(id="head"), Static(id="foot", classes="muted")
        self._files, self._view = FileList(), BlockView()
        self._empty = EmptyState("", "Reading the changes…")

    def compose_body(self) -> ComposeResult:
        self._head.auto_links = False
        yield self._head
        yield Container(self._files, self._view, id="changes")
        yield self._empty
        yield self._foot

    def on_mount(self) -> None:
        self._show(self._request)

    def on_row_list_moved(self) -> None:
        self._present()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        diff, file = self._diff, self._files.current
        possible = {
            "undo_file": file and not file.undone,
            "undo_all": any(not file.undone for file in diff.files),
            "redo": diff.can_redo,
            "switch": diff.turns,
            "turn": action == "turn" and self._neighbour(parameters[0]),
            "page": file,
        }
        return bool(possible.get(action, True))

    def action_page(self, direction: int) -> None:
        self._view.scroll_relative(y=direction * max(1, self._view.size.height - 2), animate=False)

    def action_switch(self) -> None:
        self._show(replace(self._request, whole=not self._request.whole))

    def action_turn(self, by: int) -> None:
        self._show(replace(self._request, message_id=self._neighbour(by)))

    def action_undo_file(self) -> None:
        if file := self._files.current:
            self._revert(replace(self._request.undo(file.path), message_id=self._diff.message_id))

    def action_undo_all(self) -> None:
        self._revert(replace(self._request.undo(), message_id=self._diff.message_id))

    def action_redo(self) -> None:
        self._revert(self._request.redo())

    def _neighbour(self, by: object) -> int:
        turns, shown = self._diff.turns, self._diff.message_id
        others = (
            [turn for turn in turns if turn > shown] if by == 1 else [t for t in turns[::-1] if t < shown]
        )
        return others[0] if others and shown else 0

    def _revert(self, command: Undo | Redo) -> None:
        async def revert() -> None:
            await take_back(self.app, command)
            self._show(self._request)

        self.app.attempt(revert())

    def _show(self, request: GetDiff) -> None:
        async def load() -> None:
            try:
                self._request, self._diff = request, await self.app.engine.call(request, Diff)
            except UserError as error:
                self._empty.say("The changes cannot be shown", str(error))
                self.remove_class("-filled")
            else:
                self._paint()

        self.run_worker(load(), exclusive=True)

    def _paint(self) -> None:
        diff = self._diff
        self._files.show(diff.files)
        self.set_class(bool(diff.files), "-filled")
        self._empty.say("No change is left" if diff.turns else "No changes yet", _WHAT_COMES_HERE)
        self._head.update(self._headline() if diff.turns else "")
        self._foot.update(plain(not_covered(diff.uncovered)))
        self._foot.display = bool(diff.uncovered)
        self.query_one("#dialog").border_subtitle = Content(diff.folder and short_path(diff.folder))
        self._present()
        if self.focused is not self._view:
            self._files.focus()

    def _headline(self) -> Content:
        diff = self._diff
        scope, title = f"All {len(diff.turns)} turns" if len(diff.turns) > 1 else "All changes", ""
        if diff.message_id:
            scope, title = f"Turn {diff.turns.index(diff.message_id) + 1} of {len(diff.turns)}", diff.title
        counts = line_counts(sum(it.added for it in diff.files), sum(it.removed for it in diff.files))
        parts = [
            clickable(Content.styled(scope, "bold $primary"), "screen.switch"),
            Content(plural(len(diff.files), "file")) + counts.pad_left(bool(counts)),
            plain(title, "$text-muted"),
        ]
        return Content("   ").join(parts)

    def _present(self) -> None:
        blocks: list[Block] = []
        if file := self._files.current:
            self._view.border_title = Content(shown_name(file.path))
            blocks += [NoticeBlock(note, "") for note in file.notes]
            if file.doubt:
                blocks.append(NoticeBlock(f"{file.doubt} Only u undoes it.", "warning"))
            for block in blocks:
                block.gap = False
            blocks += diff_blocks(file.hunks, language_of(file.path))
        self._view.show(blocks)
        self.refresh_bindings()


async def agrees_to(app: AppBase, command: Undo) -> bool:
    """Show the user what the command would undo, and ask. If it would undo nothing, there is no question."""
    plan = await app.engine.call(replace(command, dry_run=True), Reverted)
    question = Confirm("Undo", plan.describe("This undoes"), yes="Undo")
    return not plan.files or bool(await app.push_screen_wait(question))


async def take_back(app: AppBase, command: Undo | Redo) -> None:
    """Undo or redo, and say how it went. An undo that names no file asks first."""
    if isinstance(command, Undo) and not command.path and not await agrees_to(app, command):
        return
    reverted = await app.engine.call(command, Reverted)
    said = reverted.describe(command.DONE)
    app.notify(
        said, severity="warning" if reverted.left else "information", timeout=10 if reverted.left else 3
    )
