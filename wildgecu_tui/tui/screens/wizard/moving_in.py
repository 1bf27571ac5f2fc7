"""First run's offer to bring the agents of another tool."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Button, Static

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.importing.plan import ImportPlan
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.text import printable
from wildgecu_tui.tui.drawing.lines import short_path
from wildgecu_tui.tui.screens.dialogs import Choice
from wildgecu_tui.tui.screens.wizard.fields import Menu
from wildgecu_tui.tui.screens.wizard.steps import Step

NextStep = Callable[[], Step]


class ImportOfferStep(Step):
    STAGE = "Move in"

    def __init__(self, plans: Sequence[ImportPlan], then: NextStep) -> None:
        super().__init__(
            "Bring the agents that you already have?",
            "You see a list before anything is copied. The other tool is not changed.",
        )
        self._plans, self._then = plans, then
        self._menu = Menu(self._choose)

    def compose_body(self) -> ComposeResult:
        yield self._menu

    def on_mount(self) -> None:
        choices = [Choice[ImportPlan | None](it, f"From {it.tool.title}", it.summary) for it in self._plans]
        fresh = Choice[ImportPlan | None](
            None, "Start fresh", "you can bring them later, with: wildgecu import"
        )
        self._menu.fill([*choices, fresh], self._plans[0])

    def _choose(self, plan: ImportPlan | None) -> None:
        self.go(ImportPlanStep(plan, self._then) if plan else self._then())


class _TableStep(Step):
    """A step with a table, which the arrow keys scroll even while a button has the focus."""

    STAGE = "Move in"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "scroll_table(-3)", show=False),
        Binding("down", "scroll_table(3)", "Scroll", key_display="↑↓"),
    ]

    def table(self, rows: Iterable[Sequence[str]]) -> VerticalScroll:
        grid = Table.grid(padding=(0, 2))
        for row in rows:
            grid.add_row(*(Text(printable(cell), overflow="fold") for cell in row))
        return VerticalScroll(Static(grid), can_focus=False)

    def action_scroll_table(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class ImportPlanStep(_TableStep):
    def __init__(self, plan: ImportPlan, then: NextStep) -> None:
        super().__init__(
            f"From {plan.tool.title}, in {short_path(str(plan.folder))}",
            "Jobs arrive suspended, so that nothing runs in both tools.",
        )
        self._plan, self._then = plan, then

    def compose_body(self) -> ComposeResult:
        yield self.table(self._plan.rows())
        yield self.status

    def compose_buttons(self) -> ComposeResult:
        yield Button("Bring, without keys" if self._plan.keys else "Bring", "primary", name="bring(False)")
        if self._plan.keys:
            yield Button("Bring, with keys", name="bring(True)")

    async def action_bring(self, keys: bool) -> None:
        if self is not self.dialog.steps[-1]:
            return
        self.status.wait("Copying…")
        try:
            await asyncio.to_thread(self._plan.carry_out, keys=keys)
        except (UserError, OSError) as error:
            self._plan.left.insert(0, f"The rest: {explain(error)}")
        self.app.announce(Changed("agents"))
        self.go(ImportReportStep(self._plan, self._then), final=True)


class ImportReportStep(_TableStep):
    def __init__(self, plan: ImportPlan, then: NextStep) -> None:
        super().__init__("Moved in", plan.outcome)
        self._left, self._then = plan.left, then

    def compose_body(self) -> ComposeResult:
        yield Static("Not brought" if self._left else "", classes="heading")
        yield self.table(("•", line) for line in self._left)

    def compose_buttons(self) -> ComposeResult:
        yield Button("Next", "primary", name="next")

    def action_next(self) -> None:
        self.go(self._then(), final=True)
