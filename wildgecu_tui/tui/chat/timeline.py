"""Events, stored or live, as the blocks of a transcript. Nothing is drawn until it is looked at."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile

from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.events import (
    Approval,
    ApprovalClosed,
    Chunk,
    Done,
    Error,
    Event,
    Notice,
    Reasoning,
    Report,
    Steered,
    ToolCall,
    ToolOutput,
    ToolResult,
    TurnStarted,
)
from wildgecu_tui.protocol.replay import replay
from wildgecu_tui.store import messages, runs
from wildgecu_tui.store.db import Database
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.runs import Run
from wildgecu_tui.tui.drawing.entries import ChangesBlock, NoticeBlock, PromptBlock, ReasoningBlock
from wildgecu_tui.tui.drawing.lines import Block
from wildgecu_tui.tui.drawing.prose import Prose
from wildgecu_tui.tui.drawing.step import StepBlock
from wildgecu_tui.tui.drawing.tasks import DelegationStep, ReportBlock


class Timeline:
    def __init__(self, past: Iterable[Event] = (), folder: str = "") -> None:
        self.folder = folder  # steps show the paths in it as relative
        self.blocks: list[Block] = []
        self.open_steps: dict[str, StepBlock] = {}
        self.tasks: list[DelegationStep] = []  # the lines of the tasks that are not known to have ended
        self._cut_off: dict[str, StepBlock] = {}  # the steps that the last turn left without a result
        self._asking: dict[str, StepBlock] = {}  # by the id of the approval that each waits for
        self._writing: Prose | ReasoningBlock | None = None
        for event in past:
            self.apply(event)
        self.end_turn()

    def apply(self, event: Event) -> None:
        if isinstance(event, Chunk | Reasoning | ToolCall | Done):
            self._end_wait()
        match event:
            case Chunk():
                if not isinstance(self._writing, Prose):
                    self._writing = Prose(self.blocks)
                self._writing.write(event.content)
            case Reasoning():
                if not isinstance(self._writing, ReasoningBlock):
                    self._add(reasoning := ReasoningBlock())
                    self._writing = reasoning
                self._writing.write(event.content)
            case TurnStarted(woken=True):
                self.end_turn()
                self.open_steps = {call: step for call, step in self._cut_off.items() if step.paused}
                for step in self.open_steps.values():
                    step.resume()
            case TurnStarted():
                self.end_turn()
                self._cut_off.clear()
                self._add(PromptBlock(event.prompt, event.attachments))
            case Steered():
                self._add(PromptBlock(event.prompt, event.attachments, event.agent))
            case Report():
                self._add(ReportBlock(event))
            case ToolCall():
                self._begin_step(event)
            case ToolOutput() if event.id in self.open_steps:
                self.open_steps[event.id].show(event)
            case Approval() if asking := self.open_steps.get(event.call):
                self._asking[event.id] = asking
                asking.set_asking(True)
            case ApprovalClosed() if asking := self._asking.pop(event.id, None):
                asking.set_asking(asking.running and asking in self._asking.values())
            case ToolResult():
                self._end_step(event)
            case Notice(topic="changes"):
                self._add(ChangesBlock(event.content, event.message_id))
            case Notice():
                self._add(NoticeBlock(event.content, event.topic))
            case Done(status="command"):
                self._writing = None
                Prose(self.blocks).write(event.content)
            case Done():
                self.end_turn()
            case Error():
                self._add(NoticeBlock(event.message, "error"))
                if event.status != "refused":
                    self.end_turn()

    def end_turn(self) -> None:
        self._writing = None
        while self.open_steps:
            call, step = self.open_steps.popitem()
            self._cut_off[call] = step
            step.finish(None)

    def pause(self) -> None:
        """Mark the calls that have no result as waiting, since the run goes on there once it is answered."""
        for step in self._cut_off.values():
            if not step.running and not step.paused:
                step.paused = True
                step.invalidate()

    def follow_tasks(self, open_runs: Mapping[int, Run], db: Database) -> None:
        """Bring the tasks' lines up to date. Only a task that is not among `open_runs` is looked up."""
        for line in self.tasks:
            before, line.run = line.run, open_runs.get(line.run_id)
            if line.run is None:
                with suppress(UserError):  # The run may have been deleted.
                    line.run = runs.get(db, line.run_id)
            if line.run is not before:
                line.invalidate()
        self.tasks = [line for line in self.tasks if line.run and line.run.is_open]

    def _end_wait(self) -> None:
        """Take back the notices of a wait that is over. Before an error they stay, since they explain it."""
        while self.blocks and isinstance(last := self.blocks[-1], NoticeBlock) and last.tells_of_wait:
            self.blocks.pop()

    def _end_step(self, result: ToolResult) -> None:
        cut_off = self._cut_off.pop(result.id, None)
        if step := self.open_steps.pop(result.id, cut_off):
            step.finish(result)
            if isinstance(step, DelegationStep) and step.run_id:
                self.tasks.append(step)

    def _add(self, block: Block) -> None:
        self._writing = None
        self.blocks.append(block)

    def _begin_step(self, call: ToolCall) -> None:
        parent = self.open_steps.get(call.parent)
        after_step = bool(self.blocks) and isinstance(self.blocks[-1], StepBlock)
        kind = DelegationStep if call.name == "delegate_to_agent" else StepBlock
        step = self.open_steps[call.id] = kind(
            call, parent, gap=not parent and not after_step, folder=self.folder
        )
        if parent:
            parent.steps.append(step)
            parent.invalidate()
        else:
            self._add(step)


class StoredTimeline(Timeline):
    """Begins with a page of a session's stored messages, and grows backwards a page at a time."""

    def __init__(self, db: Database, session_id: str, page: list[Message], folder: str) -> None:
        super().__init__(replay(page), folder)
        self._db, self.session_id = db, session_id
        self.oldest_id = page[0].id if page else 0  # 0 once there is nothing older to load

    def load_older(self) -> bool:
        older = whole_page(self._db, self.session_id, self.oldest_id) if self.oldest_id else []
        self.oldest_id = older[0].id if older else 0
        earlier = Timeline(replay(older), self.folder)
        self.blocks[:0] = earlier.blocks
        self.tasks += earlier.tasks
        return bool(older)

    def block_of(self, message_id: int) -> Block | None:
        """The first block of a message that is loaded."""
        loaded = messages.after(self._db, self.session_id, self.oldest_id - 1)
        above = Timeline(replay(list(takewhile(lambda message: message.id < message_id, loaded))))
        return next(iter(self.blocks[len(above.blocks) :]), None)


def whole_page(db: Database, session_id: str, before: int | None) -> list[Message]:
    """A page of messages that does not begin between a call and its result."""
    page = messages.page(db, session_id, before=before)
    while next((message.kind for message in page if message.kind != "notice"), None) == "tool":
        if not (older := messages.page(db, session_id, before=page[0].id, limit=5)):
            break
        page = older + page
    return page
