"""Wraps every chat backend, so that the loop sees reasoning and calls however a model wrote them."""

import os
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing

from msgspec.structs import replace

from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import ModelRequest, Piece, ToolsRefused
from wildgecu_tui.backends.text import asking
from wildgecu_tui.backends.text.calls import CallReader
from wildgecu_tui.backends.text.mend import mended
from wildgecu_tui.backends.text.think import ThinkReader
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Notice, Reasoning
from wildgecu_tui.store.messages import Call, Message

Stream = Callable[[Model, ModelRequest], AsyncGenerator[Piece, None]]

# At the 0.8 that local servers default to, a small model often garbles a path or a schedule.
_STEADY_TEMPERATURE = 0.1

_refused: set[tuple[str, str, str]] = set()  # the models whose servers have refused tools


async def stream(backend: Stream, model: Model, request: ModelRequest) -> AsyncGenerator[Piece, None]:
    facts, key = await prices.facts(model, request.home, request.env), (model.provider, model.url, model.name)
    chosen = model.info.tool_calls
    if chosen == "native" or (not chosen and facts.has_tools and key not in _refused):
        try:
            async with aclosing(_read(backend(model, request), request, calls_expected=False)) as pieces:
                async for piece in pieces:
                    yield piece
            return
        except ToolsRefused as refusal:
            if chosen:
                raise ToolsRefused(f"{refusal} Give it `tool_calls: text` in wildgecu.yaml.") from refusal
            _refused.add(key)
        yield Notice(f"{model.id} has no tools of its own, so they are described in its prompt.")
    if facts.small and request.tools and model.info.temperature is None:
        model = replace(model, info=replace(model.info, temperature=_STEADY_TEMPERATURE))
    answer = backend(model, asking.as_text(request))
    async with aclosing(_read(answer, request, calls_expected=bool(request.tools))) as pieces:
        async for piece in pieces:
            yield piece


async def _read(
    answer: AsyncGenerator[Piece, None], request: ModelRequest, *, calls_expected: bool
) -> AsyncGenerator[Piece, None]:
    reply = _Reply(request, calls_expected)
    async with aclosing(answer):
        async for piece in answer:
            if isinstance(piece, Chunk):
                read = reply.add(piece.content)
            else:
                read = reply.end(piece) if isinstance(piece, Message) else iter([piece])
            for part in read:
                yield part


class _Reply:
    def __init__(self, request: ModelRequest, calls_expected: bool) -> None:
        self._tools = request.tools
        self._think = ThinkReader(reads_results=calls_expected)
        self._calls = CallReader([tool.name for tool in request.tools], calls_expected=calls_expected)
        self._thought: list[str] = []
        self._shown: list[str] = []
        self._streamed = False

    def add(self, text: str) -> Iterator[Piece]:
        self._streamed = True
        return self._sort(self._think.add(text))

    def end(self, message: Message) -> Iterator[Piece]:
        if not self._streamed:
            yield from self.add(message.content)
        yield from self._sort(self._think.end())
        text, written = self._calls.end()
        if text:
            self._shown.append(text)
            yield Chunk(text)
        reasoning = message.reasoning + "".join(self._thought).strip()
        message = replace(message, content="".join(self._shown), reasoning=reasoning)
        if written and not message.calls:  # If a reply has real calls, those in its text only repeat them.
            # What the provider signed is a reply without these calls, so it cannot go back with them.
            calls = [Call(os.urandom(5).hex()[:9], *call) for call in written]
            message = replace(message, calls=calls, origin="", opaque={})
        yield replace(message, calls=[mended(call, self._tools) for call in message.calls])

    def _sort(self, pieces: list[Chunk | Reasoning]) -> Iterator[Piece]:
        for piece in pieces:
            if isinstance(piece, Reasoning):
                self._thought.append(piece.content)
                yield piece
            elif shown := self._calls.add(piece.content):
                self._shown.append(shown)
                yield Chunk(shown)
