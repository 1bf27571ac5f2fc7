"""Events, stored or live, as the blocks of a transcript. Nothing is drawn until it is looked at."""

from collections.abc import Iterable

from wildgecu_tui.protocol.events import (
    Chunk,
    Done,
    Error,
    Event,
    Notice,
    Reasoning,
    ToolCall,
    ToolOutput,
    ToolResult,
    TurnStarted,
)
from wildgecu_tui.tui.drawing.entries import ChangesBlock, NoticeBlock, PromptBlock, ReasoningBlock
from wildgecu_tui.tui.drawing.lines import Block
from wildgecu_tui.tui.drawing.prose import Prose
from wildgecu_tui.tui.drawing.step import StepBlock


class Timeline:
    def __init__(self, past: Iterable[Event] = (), folder: str = "") -> None:
        self.folder = folder  # steps show the paths in it as relative
        self.blocks: list[Block] = []
        self.open_steps: dict[str, StepBlock] = {}
        self._writing: Prose | ReasoningBlock | None = None
        for event in past:
            self.apply(event)
        self.end_turn()

    def apply(self, event: Event) -> None:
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
            case TurnStarted():
                self.end_turn()
                self._add(PromptBlock(event.prompt, event.attachments))
            case ToolCall():
                self._begin_step(event)
            case ToolOutput() if event.id in self.open_steps:
                self.open_steps[event.id].show(event.content)
            case ToolResult() if event.id in self.open_steps:
                self.open_steps.pop(event.id).finish(event)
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
            self.open_steps.popitem()[1].finish(None)

    def _add(self, block: Block) -> None:
        self._writing = None
        self.blocks.append(block)

    def _begin_step(self, call: ToolCall) -> None:
        parent = self.open_steps.get(call.parent)
        after_step = bool(self.blocks) and isinstance(self.blocks[-1], StepBlock)
        step = self.open_steps[call.id] = StepBlock(
            call, parent, gap=not parent and not after_step, folder=self.folder
        )
        if parent:
            parent.steps.append(step)
            parent.invalidate()
        else:
            self._add(step)
