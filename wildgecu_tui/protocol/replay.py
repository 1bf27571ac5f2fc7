"""Stored messages as the events that once announced them, so that a screen draws both alike."""

import json
from collections.abc import Iterable, Iterator
from typing import cast

from wildgecu_tui.protocol.events import (
    Chunk,
    Error,
    Event,
    Notice,
    Reasoning,
    Report,
    Steered,
    ToolCall,
    ToolResult,
    Topic,
    TurnStarted,
    TurnStatus,
)
from wildgecu_tui.store.messages import Message, report_body
from wildgecu_tui.text import clip

COMPACTED = "Older turns were summarised to make room. The history is kept whole."
OWN_COMMAND = "shell"  # stands as the tool of a command that the user ran with `!`
_SHOWN_RESULT_CHARS = 8_000


def call_id(parent: str, own_id: str) -> str:
    """A call's id, with those of the calls that delegated it, since models reuse ids."""
    return f"{parent}/{own_id}" if parent else own_id


def announce(message: Message, parent: str = "") -> Iterator[Event]:
    """The events of a finished message, apart from the text that streamed before it."""
    match message.kind:
        case "user" if message.report:
            yield Report(message.agent, message.report, report_body(message.content))
        case "user" if message.steers and not parent:
            names = [file.name for file in message.attachments]
            yield Steered(message.content, names, message.id, agent=message.agent)
        case "user" if not parent:
            yield TurnStarted(message.content, [file.name for file in message.attachments], message.id)
        case "assistant":
            for call in message.calls:
                yield ToolCall(call.name, call.arguments, message.agent, call_id(parent, call.id), parent)
        case "tool":
            shown = clip(message.content, _SHOWN_RESULT_CHARS)
            known_as = call_id(parent, message.call_id)
            yield ToolResult(known_as, shown, message.failed, message.diff, message.seconds, message.confined)
        case "summary" if not parent:
            yield Notice(COMPACTED, "compaction")
        case "notice" if message.topic == "command":
            yield from own_command(message)
        case "notice":
            yield Notice(
                message.content, cast(Topic, message.topic), message.id * (message.topic == "changes")
            )


def own_command(record: Message) -> tuple[TurnStarted, ToolCall, ToolResult]:
    """The events of the user's own `!COMMAND`, which is shown as a turn of one call."""
    call = record.calls[0]
    command = json.loads(call.arguments)["command"]
    output = clip(record.content.removeprefix(f"$ {command}\n"), _SHOWN_RESULT_CHARS)
    return (
        TurnStarted(f"!{command}", message_id=record.id),
        ToolCall(call.name, call.arguments, "", call.id),
        ToolResult(call.id, output, record.failed, seconds=record.seconds),
    )


def replay(messages: Iterable[Message], parent: str = "") -> Iterator[Event]:
    """The events of stored messages, apart from `done`. A call that never got its result stays open."""
    for message in messages:
        if message.kind == "assistant" and not parent:
            if message.reasoning:
                yield Reasoning(message.reasoning)
            if message.content:
                yield Chunk(message.content)
        elif message.kind == "error":
            yield Error(message.content, cast(TurnStatus, message.topic))
        yield from replay(message.steps, call_id(parent, message.call_id))
        yield from announce(message, parent)
