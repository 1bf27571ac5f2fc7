"""A call that waits for the user, in the prompt's place."""

import time
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Static

from wildgecu_tui.protocol.events import Approval
from wildgecu_tui.protocol.requests import Decision
from wildgecu_tui.text import one_line, plural, visible
from wildgecu_tui.tui.drawing.diff import diff_blocks, diff_summary
from wildgecu_tui.tui.drawing.lines import Block, Line, blank, clickable, fold, wrap
from wildgecu_tui.tui.widgets.block_view import BlockView
from wildgecu_tui.tui.widgets.prompt import Prompt

QUIET_SECONDS = 0.6
_OPTIONS: dict[Decision, tuple[str, str]] = {
    "once": ("y", "Allow once"),
    "session": ("s", "This session"),
    "always": ("a", "Always"),
    "no": ("n", "Deny"),
}


class _Subject(Block):
    """All that is asked for, with no character hidden."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(gap=False)
        self._approval = approval

    def draw(self, width: int) -> list[Line]:
        approval, lines = self._approval, []
        if approval.subject and not approval.questions:
            subject = Content.styled(visible(approval.subject).expandtabs(4), "bold")
            lines += fold(subject + "  " + diff_summary(approval.diff) if approval.diff else subject, width)
        for question in approval.questions:
            lines += wrap(Content.styled(visible(question.text).expandtabs(4), "bold"), width)
        if approval.reason:
            lines += wrap(Content.styled(visible(approval.reason).expandtabs(4), "$text-muted"), width)
        return [*lines, blank()] if approval.diff else lines


class ApprovalBox(Vertical, can_focus=True):
    """Keys that were meant for the draft cannot answer it.

    An answer takes a choice and then Enter, and nothing is chosen at first. Until the keyboard has been
    quiet for a moment, and for as long as there is a draft, letters go on into the draft.
    """

    @dataclass
    class Answered(Message):
        approval: Approval
        decision: Decision

    def __init__(self, prompt: Prompt) -> None:
        super().__init__()
        self._prompt = prompt
        self._body = BlockView()
        self._choices = Static(id="choices")
        self._body.can_focus = self._choices.auto_links = False
        self._approval = Approval("", "", "")
        self._shown_at = 0.0
        self._chosen: Decision | None = None
        self._letter = ""  # the key that chose, in case it turns out to begin a word
        self._quiet: Timer | None = None  # runs while keys are still taken for the draft

    @property
    def listening(self) -> bool:
        return self._quiet is None

    def compose(self) -> ComposeResult:
        yield self._body
        yield self._choices

    def on_mount(self) -> None:
        self.watch(self._body, "scroll_y", self._paint, init=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    def present(self, approval: Approval, count: int) -> None:
        asks = "has a question" if approval.questions else f"asks to use {one_line(approval.tool, 40)}"
        others = f" · {count - 1} more waiting" if count > 1 else ""
        self.border_title = Content(f"! {one_line(approval.agent, 24)} {asks}{others}")
        if approval is not self._approval:
            self._approval, self._chosen, self._letter = approval, None, ""
            self._shown_at = time.monotonic()
            self._body.show([_Subject(approval), *diff_blocks(approval.diff)])
            self.call_after_refresh(self._paint)
        if not self.display:
            self.display = True
            self.wait_for_quiet()
        self._paint()

    def wait_for_quiet(self) -> None:
        if self._quiet:
            self._quiet.stop()
        self._chosen, self._quiet = None, self.set_timer(QUIET_SECONDS, self._listen)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._type(event.text)

    def on_key(self, event: events.Key) -> None:
        options = self._options()
        letters = {key: decision for decision, (key, _) in options.items()}
        match event.key:
            case "up" | "down" | "pageup" | "pagedown":
                rows = self._body.size.height if event.key.startswith("page") else 1
                self._body.scroll_relative(y=-rows if event.key.endswith("up") else rows, animate=False)
            case "left" | "right" | "tab" | "shift+tab" if self.listening:
                order, step = list(options), 1 if event.key in ("right", "tab") else -1
                at = order.index(self._chosen) + step if self._chosen else min(step, 0)
                self._chosen, self._letter = order[at % len(order)], ""
            case "enter" if self._chosen:
                self._answer(self._chosen)
            case "escape":
                self._answer("no")
            case key if key in letters and self.listening and not self._prompt.text and not self._letter:
                self._chosen, self._letter = letters[key], key
            case "backspace" if self._letter:
                self._chosen, self._letter = None, ""
            case "backspace":
                self._prompt.action_delete_left()
                self.wait_for_quiet()
            case "enter" | "left" | "right" | "tab" | "shift+tab":
                pass
            case _ if event.is_printable:
                self._type(event.character or "")
            case _:
                return
        event.stop()
        event.prevent_default()
        self._paint()

    def action_click(self, decision: Decision) -> None:
        # The second half of a double click must not answer the approval that comes next.
        if time.monotonic() - self._shown_at > QUIET_SECONDS:
            self._answer(decision)

    def _answer(self, decision: Decision) -> None:
        self._chosen, self._letter = None, ""
        self.post_message(self.Answered(self._approval, decision))

    def _type(self, text: str) -> None:
        self._prompt.type_in(self._letter + text)
        self._letter = ""
        self.wait_for_quiet()

    def _listen(self) -> None:
        self._quiet = None
        self._paint()

    def _options(self) -> dict[Decision, tuple[str, str]]:
        if self._approval.questions:
            return {"once": ("y", "Answer"), "no": ("n", "Decline")}
        kept = tuple(_OPTIONS) if self._approval.rule else ("once", "no")
        return {decision: option for decision, option in _OPTIONS.items() if decision in kept}

    def _paint(self) -> None:
        draft, buttons = self._prompt.text, []
        for decision, (key, label) in self._options().items():
            button = Content.assemble(" ", ("" if draft else f"{key} ", "bold $primary"), label, " ")
            if decision == self._chosen:
                button = Content.styled(f"{'▸' if draft else ' ▸ '}{label} ", "bold $background on $primary")
            elif not self.listening:
                button = Content.styled(button.plain, "$text-disabled")
            buttons.append(clickable(button.stylize_before("on $panel"), f"focused.click({decision!r})"))
        rows = [Content("  ").join(buttons)]
        if self._approval.rule and not self._approval.questions:
            rule = " ".join(visible(self._approval.rule[:500]).split("\n"))
            rows.append(
                Content.assemble(("This session and Always cover ", "$text-disabled"), (rule, "$text-muted"))
            )
        self._choices.update(Content("\n").join(rows))
        below = self._body.max_scroll_y - self._body.scroll_offset.y
        notes = [
            (f"↓ {plural(below, 'more line')}" if below > 0 else "", "bold $warning"),
            (f"draft kept: …{one_line(draft[-20:])}" if draft else "", ""),
            ("enter confirms" if self._chosen else "←→ choose · esc denies", ""),
        ]
        self.border_subtitle = Content(" · ").join(Content.styled(*note) for note in notes if note[0])
