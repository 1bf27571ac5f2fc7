"""Turns our events into the updates that an editor draws."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from acp import schema

from wildgecu_tui.protocol.events import (
    Approval,
    Chunk,
    Done,
    Error,
    Event,
    Notice,
    Reasoning,
    Report,
    Steered,
    TodoSnapshot,
    ToolCall,
    ToolResult,
    TurnStarted,
)
from wildgecu_tui.text import encodable, fenced, one_line, visible

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
)

_KINDS: dict[str, schema.ToolKind] = {
    "read_file": "read",
    "list_dir": "read",
    "write_file": "edit",
    "edit_file": "edit",
    "find_files": "search",
    "grep": "search",
    "search_history": "search",
    "web_search": "search",
    "fetch_url": "fetch",
    "bash": "execute",
    "update_todos": "think",
}
_SUBJECTS = ("command", "pattern", "query", "url", "path", "file_path", "name", "prompt")


class _OpenCall(NamedTuple):
    id: str  # the id that the editor sees; models reuse theirs, and the editor needs unique ones
    name: str
    file: str


class Updates:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = count(1)
        self._open: dict[str, _OpenCall] = {}
        self._gap = ""  # what must come between the last words and a line of our own

    def of(self, event: Event) -> Iterator[Update]:
        match event:
            case TurnStarted() | Steered():
                self.begin_turn()
                if event.prompt:
                    yield schema.UserMessageChunk(content=_text(event.prompt))
            case Chunk():
                self._gap = "\n\n"
                yield schema.AgentMessageChunk(content=_text(event.content))
            case Reasoning():
                yield schema.AgentThoughtChunk(content=_text(event.content))
            case ToolCall():
                yield self._start(event)
            case ToolResult() if event.id in self._open:
                yield _finish(self._open.pop(event.id), event)
            case TodoSnapshot():
                steps = [
                    schema.PlanEntry(content=t.content, status=t.status, priority="medium")
                    for t in event.todos
                ]
                yield schema.AgentPlanUpdate(entries=steps)
            case Notice() if event.topic not in ("memory", "stop", "changes"):
                # The editor shows a stop and the changed files in its own way.
                yield self._aside(event.content)
            case Report():
                yield self._aside(f"{event.agent} reports on {event.head.name}:\n{event.content}")
            case Done(status="command"):
                yield schema.AgentMessageChunk(content=_text(event.content))
            case Done():
                yield from self.end_turn()
            case Error():
                yield from self.end_turn()
                yield self._aside(event.message)

    def begin_turn(self) -> None:
        self._gap = ""

    def end_turn(self) -> Iterator[Update]:
        """Close the calls that have no result, which would spin in the editor for good."""
        while self._open:
            yield schema.ToolCallProgress(tool_call_id=self._open.popitem()[1].id, status="failed")

    def asking_call(self, approval: Approval) -> schema.ToolCallUpdate:
        """The call that an approval is about, with the whole of what it would do."""
        alike = [call for call in self._open.values() if call.name == approval.tool]
        call = self._open.get(approval.call) or (alike[0] if len(alike) == 1 else None)
        subject = visible(approval.subject)
        whole = fenced(subject.rstrip()) if one_line(subject) != subject else ""
        said = "\n\n".join(filter(None, [whole, approval.reason]))
        return schema.ToolCallUpdate(
            tool_call_id=call.id if call else f"approval-{approval.id}",
            title=f"{approval.tool} {one_line(subject)}".strip(),
            kind=_KINDS.get(approval.tool, "other"),
            content=[*_changes(approval.subject, approval.diff), *_words(said)],
        )

    def _start(self, event: ToolCall) -> schema.ToolCallStart:
        arguments: dict[str, Any] = {}
        with suppress(ValueError, TypeError, RecursionError):
            arguments = dict(json.loads(encodable(json.dumps(json.loads(event.args), ensure_ascii=False))))
        subject = next((str(arguments[key]) for key in _SUBJECTS if arguments.get(key)), "")
        path = arguments.get("path") or arguments.get("file_path")
        call = _OpenCall(
            f"call-{next(self._numbers)}", event.name, str(self._folder / str(path)) if path else ""
        )
        self._open[event.id], self._gap = call, ""
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=f"{f'{event.agent}: ' if event.parent else ''}{event.name} {one_line(subject)}".strip(),
            kind=_KINDS.get(event.name, "other"),
            status="in_progress",
            raw_input=arguments,
            locations=[schema.ToolCallLocation(path=call.file)] if call.file else [],
        )

    def _aside(self, words: str) -> schema.AgentMessageChunk:
        gap, self._gap = self._gap, ""
        quoted = "\n".join(f"> {line}" for line in words.splitlines())
        return schema.AgentMessageChunk(content=_text(f"{gap}{quoted}\n\n"))


def _finish(call: _OpenCall, result: ToolResult) -> schema.ToolCallProgress:
    content = _changes(call.file, result.diff) if call.file else []
    text = result.diff or result.content  # Editors read it as Markdown, so it is fenced.
    return schema.ToolCallProgress(
        tool_call_id=call.id,
        status="failed" if result.failed else "completed",
        content=content or _words(text and fenced(text.rstrip())),
    )


def _changes(file: str, diff: str) -> list[Any]:
    """An editor takes the text before and after, so each hunk of a unified diff becomes such a pair."""
    changes = []
    for hunk in re.split(r"^@@.*\n", diff, flags=re.MULTILINE)[1:]:
        lines = re.findall(r"^([-+ ])(.*)(?:\n\\.*|(\n))?", hunk, flags=re.MULTILINE)
        old, new = ("".join(text + end for sign, text, end in lines if sign != other) for other in "+-")
        changes.append(schema.FileEditToolCallContent(path=file, old_text=old or None, new_text=new))
    return changes


def _words(text: str) -> list[Any]:
    return [schema.ContentToolCallContent(content=_text(text))] if text else []


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)
