"""A tool call: one line that opens to its detail, with delegated calls nested under it."""

import json
import re
import time
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any

from textual.content import Content

from wildgecu_tui.protocol.events import ToolCall, ToolOutput, ToolResult
from wildgecu_tui.protocol.replay import OWN_COMMAND
from wildgecu_tui.text import clip, one_line, plural, span
from wildgecu_tui.tui.drawing.diff import diff_blocks, diff_summary
from wildgecu_tui.tui.drawing.entries import Folding, more
from wildgecu_tui.tui.drawing.lines import Line, fold, indent, plain, spinner, spread, wrap

_SUBJECTS = ("command", "pattern", "query", "url", "path", "file_path", "name", "prompt")
_PATHS = ("path", "file_path")
_DELEGATIONS = ("delegate_to_agent", "spawn_agent")
_LIVE_STEPS = 6
_FAILURE_ROWS = 8
_OWN_COMMAND_ROWS = 24
_MOST_CHARS = 8_000
_SANDBOX_NOTE = re.compile(r"^\[(The sandbox .*)\]$", re.MULTILINE)
_RAIL = Content.styled("│ ", "$border-blurred")


class StepBlock(Folding):
    def __init__(self, call: ToolCall, parent: "StepBlock | None", *, gap: bool, folder: str = "") -> None:
        super().__init__(gap=gap)
        self.height = 1 + gap
        self.steps: list[StepBlock] = []
        self.running = True
        self.paused = False  # its run waits for the user at this call
        self._call, self._parent, self._folder = call, parent, folder
        self._result: ToolResult | None = None
        self._opened_itself = False
        self._started = time.monotonic()
        self._asked_at: float | None = None  # set while its turn waits for an approval of this call
        self._live = ToolOutput(call.id, "")
        self._is_users = call.name == OWN_COMMAND and not call.agent

    def show(self, output: ToolOutput) -> None:
        self._live = output
        self.invalidate()

    def set_asking(self, is_asking: bool) -> None:
        """Stop the call's clock while the user decides, and start it again afterwards."""
        now = time.monotonic()
        if self._asked_at is not None:
            self._started += now - self._asked_at
        self._asked_at = now if is_asking else None
        self.invalidate()

    def finish(self, result: ToolResult | None) -> None:
        """End the call. The result is None if the turn ended before the call did."""
        self.running, self.paused, self._result = False, False, result
        self._asked_at = None
        if result and (result.failed or self._is_users) and not self.is_open:
            self.is_open = self._opened_itself = True
        self.invalidate()

    def resume(self) -> None:
        self.running, self.paused, self._started = True, False, time.monotonic()

    def set_open(self, is_open: bool) -> None:
        self._opened_itself = False
        super().set_open(is_open)

    def invalidate(self) -> None:
        super().invalidate()
        if self._parent:
            self._parent.invalidate()

    def draw(self, width: int) -> list[Line]:
        if self._call.name == "escalate" and self._result and not self._result.failed:
            return []  # The notice of the hand-over comes next, and says the same.
        inner = max(width - 2, 10)
        steps = self.steps if self.is_open else self.steps[-_LIVE_STEPS:] if self.running else []
        body = [line for step in steps for line in step.lines(inner)]
        if self._opened_itself:
            body += self._output(inner)
            rows = _OWN_COMMAND_ROWS if self._is_users else _FAILURE_ROWS
            if len(body) > rows + 1:
                body[:-rows] = [more(len(body) - rows, partial(self.set_open, True))]
        elif self.is_open:
            body = [*self._input(inner), *body, *self._output(inner)]
        elif self._result and self._result.confined:  # What the sandbox blocked shows even when folded.
            stops = _SANDBOX_NOTE.findall(self._result.content[-_MOST_CHARS:])
            body += [line for stop in stops for line in wrap(plain(stop, "$warning"), inner)]
        if self.running:
            last = (plain(line, "$text-muted") for line in self._live.content.splitlines())
            body += [Line(line.truncate(inner, ellipsis=True)) for line in last]
        return [Line(self._title(width), on_click=self.toggle), *indent(body, _RAIL)]

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        try:
            arguments = json.loads(self._call.args or "{}")
        except (ValueError, RecursionError):
            arguments = None
        return arguments if isinstance(arguments, dict) else {"arguments": self._call.args}

    @cached_property
    def _subject(self) -> str:
        if self._call.name == "process":
            return " ".join(str(self._arguments.get(key) or "") for key in ("action", "id", "until"))
        for key in (*_SUBJECTS, *self._arguments):
            if isinstance(value := self._arguments.get(key), str):
                inside = key in _PATHS and self._folder and PurePath(value).is_relative_to(self._folder)
                return str(PurePath(value).relative_to(self._folder)) if inside else value
        if self._call.name.startswith("mcp__"):
            return " ".join(f"{key}={json.dumps(value)}" for key, value in self._arguments.items())
        return ""

    @property
    def _delegates(self) -> bool:
        return self._call.name in _DELEGATIONS or bool(self.steps)

    @property
    def _waits(self) -> bool:
        return self.paused or self._asked_at is not None

    def _title(self, width: int) -> Content:
        arguments, result = self._arguments, self._result
        subject = one_line(self._subject, 300)
        name = Content(one_line(self._call.name, 40))
        if self._delegates:
            name = Content.styled(one_line(str(arguments.get("agent_name") or name), 40), "bold $secondary")
            subject = f"“{subject}”"
        seconds = result.seconds if result else time.monotonic() - self._started if self.running else 0
        notes = ["confined" if (result or self._live).confined else "", self._duration(seconds)]
        if self._call.name == "bash" and arguments.get("background") is True and not self._waits:
            notes[-1] = "background"
        facts = [
            diff_summary(result.diff if result else ""),
            Content.styled(plural(len(self.steps), "call") if self.steps else "", "$text-muted"),
            Content.styled(" · ".join(filter(None, notes)), "$text-disabled"),
        ]
        left = Content.assemble(self._mark(), " ", name, "  ", (subject, "$text-muted"))
        return spread(left, Content().join(fact.pad_left(2) for fact in facts if fact), width)

    def _duration(self, seconds: float) -> str:
        if self._waits:
            return "waits for you"
        if self.running or seconds >= 60:
            return span(seconds)
        if self._result is None:
            return "stopped"
        return f"{seconds:.1f}s" if seconds >= 0.1 else ""

    def _mark(self) -> tuple[str, str]:
        if self._waits:
            return "!", "$warning"
        if self.running:
            return spinner(), "$primary"
        if self._result is None:
            return "■", "$text-muted"
        if self._result.failed:
            return "✗", "$error"
        return ("▾" if self.is_open else "▸", "$secondary") if self._delegates else ("✓", "$success")

    def _input(self, width: int) -> list[Line]:
        if self._result and self._result.diff:
            return []
        lines = []
        for key, value in self._arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines += wrap(plain(f"{key}: ", "$text-disabled") + plain(clip(text, _MOST_CHARS)), width)
        return lines

    def _output(self, width: int) -> list[Line]:
        if self._result is None:
            return []
        if self._result.diff:
            return [line for block in diff_blocks(self._result.diff) for line in block.lines(width)]
        text = plain(clip(self._result.content.rstrip(), _MOST_CHARS), "$text-muted")
        return (wrap if self._delegates or self._result.failed else fold)(text, width)
