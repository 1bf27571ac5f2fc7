"""A call that waits for the user, in the prompt's place."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Static

from wildgecu_tui.protocol.events import Approval, WiderRule
from wildgecu_tui.protocol.requests import Decision
from wildgecu_tui.text import is_clipped, one_line, plural, printable, visible
from wildgecu_tui.tui.drawing.diff import diff_blocks, diff_summary
from wildgecu_tui.tui.drawing.lines import Block, Line, blank, clickable, fold, wrap
from wildgecu_tui.tui.widgets.block_view import BlockView
from wildgecu_tui.tui.widgets.prompt import Prompt

Option = Decision | Literal["why", "widen"] | int  # a number picks one of a question's own options

QUIET_SECONDS = 0.6
_OPTIONS: dict[Option, tuple[str, str]] = {
    "once": ("y", "Allow once"),
    "session": ("s", "This session"),
    "always": ("a", "Always"),
    "no": ("n", "Deny"),
    "why": ("r", "Deny, say why"),
    "widen": ("w", "Widen"),
}
_RULE_ROWS = 2
_TOO_LARGE = "This change is too large to show whole, so it cannot be allowed."


def _as_shown(approval: Approval, text: str) -> str:
    """Shorten the user's home to `~` in an edit, to leave room for the file's name, but not in a command."""
    if approval.tool in ("edit_file", "write_file"):
        text = re.sub(rf"(^|_file\(| in ){re.escape(str(Path.home()))}(?=/)", r"\1~", text, count=1)
    return visible(text)


class _Subject(Block):
    """All that is asked for, with no character hidden."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(gap=False)
        self._approval = approval

    def draw(self, width: int) -> list[Line]:
        approval, lines = self._approval, []
        if approval.subject and not approval.questions:
            subject = Content.styled(_as_shown(approval, approval.subject).expandtabs(4), "bold")
            lines += fold(subject + "  " + diff_summary(approval.diff) if approval.diff else subject, width)
        for question in approval.questions:
            lines += wrap(Content.styled(visible(question.text).expandtabs(4), "bold"), width)
        if approval.reason:
            lines += wrap(Content.styled(visible(approval.reason).expandtabs(4), "$text-muted"), width)
        return [*lines, blank()] if approval.diff else lines


class ApprovalBox(Vertical, can_focus=True):
    """Shows an approval and takes its answer. Keys that were meant for the draft cannot answer it.

    An answer takes a choice and then Enter, and nothing is chosen at first. Until the keyboard has been
    quiet for a moment, and for as long as there is a draft, letters go on into the draft. After that, what
    is typed at a question is its answer.
    """

    SESSION = "This session"

    @dataclass
    class Answered(Message):
        approval: Approval
        decision: Decision
        rule: str = ""  # the rule to keep, if the user widened the approval's own
        with_reason: bool = False  # whether to ask the user for a reason before denying
        answers: dict[str, str] | None = None

    def __init__(self, prompt: Prompt | None) -> None:
        super().__init__()
        self._prompt = prompt
        self._body = BlockView()
        self._choices = Static(id="choices")
        self._scope = Static(id="scope")
        self._body.can_focus = self._choices.auto_links = self._scope.auto_links = False
        self._approval = Approval("", "", "")
        self._shown_at = 0.0
        self._chosen: Option | None = None
        self._wider: WiderRule | None = None
        self._too_large = False
        self._mode = ""
        self._letter = ""  # the key that chose, in case it turns out to begin a word
        self._reply = ""  # the answer that is being typed
        self._quiet: Timer | None = None  # runs while keys are still taken for the draft

    @property
    def listening(self) -> bool:
        return self._quiet is None

    @property
    def _draft(self) -> str:
        return self._prompt.text if self._prompt else ""

    @property
    def _takes_reply(self) -> bool:
        return len(self._approval.questions) == 1 and self.listening and not self._draft

    def compose(self) -> ComposeResult:
        yield self._body
        yield self._choices
        yield self._scope

    def on_mount(self) -> None:
        self.watch(self._body, "scroll_y", self._paint, init=False)
        self.watch(self, "has_focus", self._paint, init=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._paint)

    def present(self, approval: Approval, count: int, mode: str = "") -> None:
        self._mode = mode
        asks = "has a question" if approval.questions else f"asks to {one_line(visible(approval.wish), 48)}"
        others = f" · {count - 1} more waiting" if count > 1 else ""
        self.border_title = Content(f"! {one_line(approval.agent, 24)} {asks}{others}")
        if approval is not self._approval:
            self._approval, self._chosen, self._letter, self._reply = approval, None, "", ""
            self._wider, self._too_large = None, is_clipped(approval.diff)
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
        self._paint()

    def on_key(self, event: events.Key) -> None:
        options = self._options()
        letters = {key: decision for decision, (key, _) in options.items()}
        match event.key:
            case "up" | "down" | "pageup" | "pagedown":
                rows = self._body.size.height if event.key.startswith("page") else 1
                self._body.scroll_relative(y=-rows if event.key.endswith("up") else rows, animate=False)
            case "left" | "right" | "tab" | "shift+tab" if self.listening:
                order, step = list(options), 1 if event.key in ("right", "tab") else -1
                at = (
                    order.index(self._chosen) + step if self._chosen else 0 if step > 0 else order.index("no")
                )
                self._chosen, self._letter = order[at % len(order)], ""
            case "enter" if self._chosen:
                self._answer(self._chosen)
            case "enter" if self._reply.strip():
                self._reply_with(self._reply.strip())
            case "escape" if self._reply:
                self._reply = ""
            case "escape":
                self.escape()
            case key if (
                key in letters and self.listening and not (self._draft or self._letter or self._reply)
            ):
                self._chosen, self._letter = letters[key], key
            case "backspace" if self._letter:
                self._chosen, self._letter = None, ""
            case "backspace" if self._reply:
                self._reply = self._reply[:-1]
            case "backspace" if self._prompt:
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

    def escape(self) -> None:
        self._answer("no")

    def usage(self) -> str:
        if self._chosen == "widen":
            return "enter shows the next rule"
        if self._chosen or self._reply:
            return "enter confirms"
        refuses = "declines" if self._approval.questions else "denies"
        return f"{'type an answer, or ' * self._takes_reply}←→ choose · esc {refuses}"

    def action_click(self, decision: Option) -> None:
        # The second half of a double click must not answer the approval that comes next.
        if time.monotonic() - self._shown_at > QUIET_SECONDS:
            self._answer(decision)

    def _answer(self, option: Option) -> None:
        self._chosen, self._letter = None, ""
        if isinstance(option, int):
            self._reply_with(self._approval.questions[0].options[option - 1])
        elif option == "widen":  # It stays chosen, so that Enter steps on to the next rule.
            scopes = [None, *self._approval.wider]
            self._wider, self._chosen = scopes[(scopes.index(self._wider) + 1) % len(scopes)], option
            self._paint()
        elif option == "why":
            self.post_message(self.Answered(self._approval, "no", with_reason=True))
        else:
            rule = self._wider.rule if self._wider and option in ("session", "always") else ""
            self.post_message(self.Answered(self._approval, option, rule))

    def _type(self, text: str) -> None:
        text, self._letter, self._chosen = self._letter + text, "", None
        if self._takes_reply:
            self._reply += printable(text.replace("\r", "\n"))
        elif self._prompt:
            self._prompt.type_in(text)
            self.wait_for_quiet()

    def _reply_with(self, text: str) -> None:
        answers = {self._approval.questions[0].text: text}
        self.post_message(self.Answered(self._approval, "once", answers=answers))

    def _listen(self) -> None:
        self._quiet = None
        self._paint()

    def _options(self) -> dict[Option, tuple[str, str]]:
        if questions := self._approval.questions:
            offered = questions[0].options[:9] if len(questions) == 1 and not questions[0].multiple else []
            numbered: dict[Option, tuple[str, str]] = {
                number: (str(number), one_line(visible(text), 200)) for number, text in enumerate(offered, 1)
            }
            return numbered | {"once": ("y", "Other…" if offered else "Answer"), "no": ("n", "Decline")}
        kept = {"no", "why"} if self._too_large else {"once", "no", "why"}
        if self._approval.rule and not self._too_large:
            kept |= {"session", "always", "widen"} if self._approval.wider else {"session", "always"}
        looks = dict(_OPTIONS)
        looks["session"] = ("s", self.SESSION)
        return {option: look for option, look in looks.items() if option in kept}

    def _button(self, option: Option, key: str, label: str) -> Content:
        draft = self._draft
        button = Content.assemble(" ", ("" if draft else f"{key} ", "bold $primary"), label, " ")
        if option == self._chosen:
            button = Content.styled(f"{'▸' if draft else ' ▸ '}{label} ", "bold $background on $primary")
        elif not self.listening:
            button = Content.styled(button.plain, "$text-disabled")
        return clickable(button.stylize_before("on $panel"), f"focused.click({option!r})")

    def _covered(self) -> Content:
        """The line under the choices: a warning, the answer being typed, or the rule that a yes keeps."""
        if self._too_large:
            return Content.styled(_TOO_LARGE, "bold $warning")
        if self._reply:
            return Content.assemble(
                ("› ", "bold $primary"), one_line(self._reply[-400:], 400), ("▏", "$primary")
            )
        if "always" not in self._options():
            return Content()
        covers = Content.styled("Rule for s and a: ", "$text-disabled")
        if wider := self._wider:
            rule, label = (_as_shown(self._approval, text) for text in (wider.rule, wider.label))
            return covers + Content.assemble((rule, "bold $warning"), (f" · {label}", "$text-muted"))
        # The call's own rule may be cut, since it only repeats the call, which shows whole above.
        rule = _as_shown(self._approval, self._approval.rule[:500])
        return covers + Content.styled(rule.replace("\n", " "), "$text-muted")

    def _paint(self) -> None:
        draft = self._draft
        buttons = {option: self._button(option, *look) for option, look in self._options().items()}
        cover = Content(" ").join(filter(None, [buttons.pop("widen", None), self._covered()]))
        in_a_row = Content(" ").join(buttons.values())
        fits = in_a_row.cell_length <= self.size.width or not self._approval.questions
        self._choices.update(in_a_row if fits else Content("\n").join(buttons.values()))
        self._scope.update(cover)
        self._scope.display = bool(cover)
        is_short = cover.cell_length <= _RULE_ROWS * self.size.width
        self._scope.set_class(bool(is_short or self._wider or self._too_large or self._reply), "-whole")
        below = self._body.max_scroll_y - self._body.scroll_offset.y
        notes = [
            (f"↓ {plural(below, 'more line')}" if below > 0 else "", "bold $warning"),
            (f"draft kept: …{one_line(draft[-20:])}" if draft else "", ""),
            (self.usage(), ""),
            (f"{self._mode} mode" if self._mode and not self._approval.questions else "", ""),
        ]
        self.border_subtitle = Content(" · ").join(Content.styled(*note) for note in notes if note[0])
