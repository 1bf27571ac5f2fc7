"""The interview: the agent asks, and the user answers."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Button
from textual.worker import Worker

from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.events import Chunk, Error, Event, Notice, Progress, TurnStarted
from wildgecu_tui.protocol.setup import IMPROVISED, InterviewReply
from wildgecu_tui.text import plural
from wildgecu_tui.tui.screens.dialogs import Confirm
from wildgecu_tui.tui.screens.wizard.fields import AnswerBox
from wildgecu_tui.tui.screens.wizard.making import Making
from wildgecu_tui.tui.screens.wizard.ready_made import TemplateStep
from wildgecu_tui.tui.screens.wizard.review import ReviewStep
from wildgecu_tui.tui.screens.wizard.steps import Step
from wildgecu_tui.tui.widgets.transcript import TranscriptView


class InterviewStep(Step):
    STAGE = "Interview"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "finish", "Finish"),
        Binding("ctrl+t", "templates", "Templates"),
    ]

    def __init__(self, making: Making, news: str = "") -> None:
        super().__init__()
        self._making, self._news = making, news
        self._transcript = TranscriptView()
        self._box = AnswerBox(
            making.unsent,
            placeholder="Your answer · enter sends · ^j adds a line",
            highlight_cursor_line=False,
        )
        self._turn: Worker[None] | None = None
        self._streamed = ""  # the question that is streaming in
        self._failed = False
        self._finishing = False

    def compose_body(self) -> ComposeResult:
        yield self._transcript
        yield self.status
        yield self._box

    def compose_buttons(self) -> ComposeResult:
        yield Button("Start over", name="start_over")
        yield Button("Templates", name="templates")
        yield Button("Finish", name="finish")
        yield Button("Send", "primary", name="send")

    def enter(self) -> None:
        self._box.focus()
        self._box.move_cursor(self._box.document.end)
        self._replay()
        if self._making.interview.question:
            self._invite()
        else:
            self._ask()

    def on_text_area_changed(self) -> None:
        self._making.unsent = self._box.text

    def on_answer_box_sent(self, event: AnswerBox.Sent) -> None:
        if self._take(event.text):
            self._ask()
        elif self._failed:
            self._ask(finish=self._finishing)

    def action_send(self) -> None:
        self._box.focus()
        self.post_message(AnswerBox.Sent(self._box.text))

    def action_finish(self) -> None:
        interview = self._making.interview
        answered = self._take(self._box.text)
        if interview.drafted and interview.question:
            self._leave(ReviewStep(self._making, interview.draft))
        elif not interview.exchanges:
            self.action_templates()
        elif self._failed and not answered:
            self._hear(interview.improvise())
        else:
            self._ask(finish=True)

    def action_templates(self) -> None:
        self._leave(TemplateStep(self._making))

    def action_start_over(self) -> None:
        self.app.attempt(self._start_over())

    async def _start_over(self) -> None:
        if answers := len(self._making.interview.exchanges):
            question = Confirm(
                "Start over", f"Discard {plural(answers, 'answer')}?", yes="Discard", danger=True
            )
            sure = await self.app.push_screen_wait(question)
            if not sure:
                return
        self._making.start_over()
        self._box.clear()
        self.enter()

    def _take(self, text: str) -> bool:
        """Move the text from the box into the answers. Gives False if it is empty or was moved already."""
        if not text.strip() or not self._box.text.startswith(text):
            return False
        interview = self._making.interview
        interview.question = interview.question or self._streamed  # The question may still be streaming.
        interview.answer(text.strip())
        self._box.load_text(self._box.text.removeprefix(text))
        return True

    def _ask(self, *, finish: bool = False) -> None:
        self._streamed, self._failed, self._finishing = "", False, finish
        self._replay()
        self._box.focus()
        self.status.wait(f"{self._making.interview.name} is thinking…")
        self._turn = self.run_worker(self._take_turn(), exclusive=True)

    async def _take_turn(self) -> None:
        interview = self._making.interview
        try:
            reply = await self.call(interview.next_turn(finish=self._finishing), InterviewReply, self._follow)
        except UserError as error:
            self._failed = True
            self._transcript.apply(Error(str(error), "error"))
            other = "^s makes the soul from your answers" if interview.exchanges else "^t has templates"
            self.status.say(f"Enter tries again · {other}", "$warning")
        else:
            self._hear(reply)

    def _follow(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.status.wait(f"{event.label}… {plural(event.done, 'word')}")
            return
        if isinstance(event, Chunk):
            self._streamed += event.content
        self._transcript.apply(event)

    def _hear(self, reply: InterviewReply) -> None:
        self._failed = False
        self._making.interview.hear(reply)
        if reply.draft:
            self.go(ReviewStep(self._making, self._making.interview.draft, IMPROVISED * reply.improvised))
        else:
            self._invite()

    def _invite(self) -> None:
        interview = self._making.interview
        if interview.drafted:
            self.status.say("Say what to change, or press ^s to see the draft again.")
        elif interview.exchanges:
            self.status.say(f"{plural(len(interview.exchanges), 'answer')} so far. ^s drafts the soul now.")
        else:
            self.status.say("Answer in any language. A sentence is plenty.")

    def _leave(self, step: Step) -> None:
        if self._turn:
            self._turn.cancel()
        self.go(step)

    def _replay(self) -> None:
        interview = self._making.interview
        about = f"{interview.name} asks a few questions, then writes its soul: who it is, and how it works."
        events: list[Event] = [Notice(f"{self._news}\n{about}")]
        for exchange in interview.exchanges:
            events += [Chunk(exchange.question), TurnStarted(exchange.answer)]
        if interview.question:
            events.append(Chunk(interview.question))
        self._transcript.clear()
        for event in events:
            self._transcript.apply(event)
