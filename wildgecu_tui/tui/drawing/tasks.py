"""Runs in a transcript: the line of a task that was handed out, and the report that comes back."""

import re
from typing import cast

from textual.content import Content

from wildgecu_tui.protocol.events import Report
from wildgecu_tui.store.runs import FAILED, GLYPHS, Run, RunStatus
from wildgecu_tui.text import dollars, one_line, span
from wildgecu_tui.tui.drawing.entries import Folding, more
from wildgecu_tui.tui.drawing.lines import Block, Line, clickable, indent, spread
from wildgecu_tui.tui.drawing.prose import Prose
from wildgecu_tui.tui.drawing.step import StepBlock

LOOKS: dict[RunStatus, tuple[str, str]] = {
    "running": ("Running", "$primary"),
    "waiting": ("Waits for you", "$warning"),
    "success": ("Done", "$primary"),
    "silent": ("Nothing to report", "$text-muted"),
    "skipped": ("Skipped", "$text-muted"),
    "missed": ("Missed", "$text-muted"),
    "blocked": ("Blocked", "$warning"),
    "error": ("Failed", "$error"),
    "timeout": ("Timed out", "$error"),
    "interrupted": ("Interrupted", "$error"),
}
CHECKS = {None: "", True: "checked", False: "check failed"}
_STARTED = re.compile(r"Started task (\d+)\.")
_TASK_ROWS = 2  # A task's report is folded short, since its caller is about to sum it up.
_JOB_ROWS = 12
_MARGIN = Content("  ")


class DelegationStep(StepBlock):
    """A call that delegates. If it starts a background task, it shows that task, and a click opens it."""

    run: Run | None = None

    @property
    def run_id(self) -> int:
        in_background = self._result and not self._result.failed and self._arguments.get("background")
        started = _STARTED.match(self._result.content) if self._result and in_background else None
        return int(started[1]) if started else 0

    def draw(self, width: int) -> list[Line]:
        if (run := self.run) is None:
            return super().draw(width)
        word, style = LOOKS[run.status]
        mark, state = GLYPHS[run.status], word.lower()
        if run.status == "running":
            state = f"working {span(run.seconds)}"
        facts = Content.assemble((f"  {run.name} · ", "$text-disabled"), (state, style))
        line = spread(_heading((mark, style), run.agent, run.title), facts, width)
        return [Line(clickable(line, f"app.show_run({run.id})"))]


class ReportBlock(Folding):
    def __init__(self, report: Report) -> None:
        super().__init__()
        self._agent, self._head = report.agent, report.head
        self._body: list[Block] = []
        Prose(self._body, gap=False).write(report.content.strip())

    def draw(self, width: int) -> list[Line]:
        head = self._head
        most = _TASK_ROWS if head.title else _JOB_ROWS
        body = [line for block in self._body for line in block.lines(width - 2)]
        if not head.title and len(body) == 1 and head.status == "success":
            line = self._title().pad_right(2) + body[0].content
            if line.cell_length <= width:
                return [Line(line)]
        if len(body) > most + 1 and not self.is_open:
            start = [line for line in body if line.content.plain.strip()][:most]
            body = [*start, more(len(body) - most, self.toggle)]
        return [
            Line(spread(self._title(), self._facts(), width), on_click=self.toggle),
            *indent(body, _MARGIN),
        ]

    def _title(self) -> Content:
        head, status = self._head, cast(RunStatus, self._head.status)
        mark = GLYPHS[status], LOOKS[status][1]
        if head.title:
            return _heading(mark, self._agent, head.title)
        return _heading(mark if status in FAILED else ("◷", "$secondary"), head.name)

    def _facts(self) -> Content:
        head, status = self._head, cast(RunStatus, self._head.status)
        facts = (
            head.name if head.title else "",
            LOOKS[status][0].lower() if status != "success" else "",
            CHECKS[head.checked],
            head.changes,
            dollars(head.cost_usd) if head.cost_usd else "",
        )
        text = Content.styled(f"  {' · '.join(filter(None, facts))}", "$text-muted")
        return clickable(text, f"app.show_run({head.run_id})")


def who_waits(runs: list[Run]) -> str:
    if len(runs) > 1:
        return f"{len(runs):,} {'tasks' if all(run.is_task for run in runs) else 'runs'} wait for you"
    return f"{runs[0].agent} waits for you in {one_line(runs[0].name, 30)}"


def _heading(mark: tuple[str, str], name: str, title: str = "") -> Content:
    quoted = f"  “{one_line(title, 200)}”" if title else ""
    return Content.assemble(mark, " ", (one_line(name, 40), "bold $secondary"), (quoted, "$text-muted"))
