"""Reads a stream into a reply, with limits on how long it may stall and how large it may grow."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from wildgecu_tui.backends.base import BackendError, Json, is_loopback
from wildgecu_tui.backends.chat.failures import Fault
from wildgecu_tui.backends.chat.reply import PartialReply
from wildgecu_tui.home.models import EMBEDDED, Model
from wildgecu_tui.protocol.events import Chunk, Notice, Reasoning
from wildgecu_tui.text import span

NOTICE_SECONDS = 12.0
MAX_REPLY_CHARS = 4_000_000
_HOSTED_STALL_SECONDS = 300
_LOCAL_STALL_SECONDS = 600  # a model on a CPU reads a long prompt for minutes
_LEAST_CHARS_A_SECOND = 0.1  # a slower trickle counts as silence
_LAST_EVENT_SECONDS = 5  # for the usage, which follows the reply
# What an event of the wrong shape raises in a format's reader.
_MISREAD = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


async def read(
    model: Model, events: AsyncGenerator[Json, None], reply: PartialReply, grown: Callable[[int], None]
) -> AsyncGenerator[Chunk | Reasoning | Notice, None]:
    """Only the reply's growth counts as a sign of life, since a stuck server may still send pings."""
    local = is_loopback(model) or model.provider == "ollama"
    patience = model.info.stall_seconds or (_LOCAL_STALL_SECONDS if local else _HOSTED_STALL_SECONDS)
    clock = asyncio.get_running_loop().time
    # The events are read by a task of their own, so that a wait for one can end without ending the stream.
    queue: asyncio.Queue[Json | Exception | None] = asyncio.Queue(64)
    reader = asyncio.create_task(_fill(queue, events))
    heard_at = moved_at = clock()  # when the reply last grew at all, and when by more than a trickle
    size = moved_to = 0
    told = False
    try:
        while True:
            deadline = heard_at + _LAST_EVENT_SECONDS if reply.finish_reason else moved_at + patience
            wake = deadline if told else min(deadline, heard_at + NOTICE_SECONDS)
            if clock() >= deadline and queue.empty() and reply.finish_reason:
                return
            if clock() >= deadline and (queue.empty() or clock() >= deadline + 1):
                raise _stalled(model, patience)
            try:
                async with asyncio.timeout_at(wake):
                    event = await queue.get()
            except TimeoutError:
                if wake < deadline:
                    told = True
                    reading = model.provider == EMBEDDED and not size
                    state = "is still reading the prompt" if reading else "is slow to answer"
                    yield Notice(f"{model.label} {state}. Waiting up to {span(patience)}.", "retry")
                continue
            if event is None:
                return
            finished = reply.finish_reason
            for piece in _pieces(reply, event):
                yield piece
            if reply.size > size or reply.finish_reason != finished:
                heard_at, size = clock(), reply.size
                if size - moved_to >= patience * _LEAST_CHARS_A_SECOND:
                    moved_at, moved_to = heard_at, size
                _check_size(model, size)
                grown(size)
    finally:
        reader.cancel()
        await asyncio.wait([reader])


async def _fill(queue: asyncio.Queue[Json | Exception | None], events: AsyncGenerator[Json, None]) -> None:
    try:
        async with aclosing(events):
            async for event in events:
                await queue.put(event)
    except Exception as error:
        await queue.put(error)
    else:
        await queue.put(None)


def _pieces(reply: PartialReply, event: Json | Exception) -> list[Chunk | Reasoning]:
    try:
        if isinstance(event, Exception):
            raise event
        return list(reply.add(event))
    except _MISREAD:
        logging.getLogger(__name__).warning("Could not read the event %.500r", event, exc_info=True)
        advice = "Check its type, api and base_url in wildgecu.yaml."
        raise Fault("part of its reply is not in the expected format", 502, advice=advice) from None


def _check_size(model: Model, size: int) -> None:
    if size > MAX_REPLY_CHARS:
        raise BackendError(
            f"{model.id}: its reply went on past {MAX_REPLY_CHARS:,} characters, and was stopped. "
            "Try again, or set max_output_tokens for it in wildgecu.yaml."
        )


def _stalled(model: Model, patience: int) -> BackendError:
    return BackendError(
        f"{model.id}: its server took the request, then sent next to nothing for {span(patience)}. "
        "Check the server, or raise stall_seconds for this model in wildgecu.yaml.",
        "stalled",
    )
