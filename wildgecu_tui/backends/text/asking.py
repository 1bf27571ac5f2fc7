"""A request for a model that has no tools: its prompt describes them, and its history is plain text."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from wildgecu_tui.backends.base import ModelRequest, ToolSpec
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import one_line

_REMINDER_CHARS = 200
_MEMORY_READ = "I know these things already."
# A small model imitates the last exchanges most. Right after the memory, it would answer without a tool.
_EXAMPLES_AFTER_MEMORY = 7
_ENOUGH = "\nThat is enough. In plain words, what is your answer?"
_HOW = """To use a tool, reply with only:
<tool_call>{"name": "tool name", "arguments": {"argument": "value"}}</tool_call>
Its result comes back in <tool_response>. Then answer the user in plain words.
If you need no tool, just answer."""


def as_text(request: ModelRequest) -> ModelRequest:
    if not request.tools:
        return replace(request, messages=_plain(request.messages))
    listed = "\n".join(
        f"{tool.name}({_arguments(tool.parameters)}): {_summary(tool)}" for tool in request.tools
    )
    system, lead_in = request.system, list(request.examples)
    if lead_in and request.memory:
        # A local server reads everything again from the first change on, and the memory changes often.
        system = system.replace(request.memory, "", 1)
        starts = [at for at, message in enumerate(lead_in) if message.kind == "user"]
        at = starts[-_EXAMPLES_AFTER_MEMORY:][0]
        lead_in[at:at] = [Message("user", request.memory.strip()), Message("assistant", _MEMORY_READ)]
    system = f"{system}\n\n# Tools\n\n{listed}\n\n{_HOW}".lstrip()
    history = _attached_as_read(request.messages) if lead_in else request.messages
    return replace(
        request, system=system, messages=_plain([*lead_in, *history], remind=bool(lead_in)), tools=()
    )


def _attached_as_read(messages: list[Message]) -> Iterator[Message]:
    """Attached files as if the model had read them, which is the only way that its examples show a file."""
    for message in messages:
        if not (texts := [file for file in message.attachments if not file.image_url]):
            yield message
            continue
        yield Message("user", message.content, attachments=[it for it in message.attachments if it.image_url])
        paths = (json.dumps({"path": file.name}, ensure_ascii=False) for file in texts)
        yield Message("assistant", calls=[Call("attached", "read_file", path) for path in paths])
        yield from (Message("tool", file.text) for file in texts)


def _summary(tool: ToolSpec) -> str:
    notes = (
        f"{name}: {schema['description']}"
        for name, schema in (tool.parameters.get("properties") or {}).items()
        if isinstance(schema, dict) and schema.get("description")
    )
    return " ".join(" ".join([tool.description, *notes]).split())


def _arguments(schema: dict[str, Any]) -> str:
    """A tool's arguments in short, such as `path, limit?: integer`. Strings are shown without a type."""
    described = []
    for name, inner in (schema.get("properties") or {}).items():
        kind = _kind(inner)
        optional = "" if name in (schema.get("required") or ()) else "?"
        described.append(f"{name}{optional}" + ("" if kind == "string" else f": {kind}"))
    return ", ".join(described)


def _kind(schema: Any) -> str:
    match schema:
        case {"enum": list(values)}:
            return "|".join(json.dumps(value, ensure_ascii=False) for value in values)
        case {"properties": dict()}:
            return f"{{{_arguments(schema)}}}"
        case {"items": items}:
            return f"[{_kind(items)}]"
        case {"type": str(kind)}:
            return kind
    return "any"


def _plain(messages: list[Message], *, remind: bool = False) -> list[Message]:
    """The results of one reply become one message from the user, since roles must alternate.

    A small model takes that message for a new subject, so `remind` repeats the prompt after it. If it takes
    that for an order to make the same call again, it is told to answer instead.
    """
    plain: list[Message] = []
    prompt, repeated = "", False
    latest: list[str] = []  # the calls of the last reply, as written
    for message, following in zip_longest(messages, messages[1:]):
        if message.kind == "assistant":
            calls = list(map(_written, message.calls))
            repeated, latest = calls == latest, calls
            plain.append(Message("assistant", "\n".join(filter(None, [message.content.strip(), *calls]))))
        elif message.kind == "tool":
            # A page or a file must not be able to end its own result, and go on as the user.
            content = message.content.replace("</tool_response>", "<\\/tool_response>")
            earlier = plain.pop() if plain and plain[-1].kind == "user" else Message("user", "")
            text = f"{earlier.content}\n<tool_response>\n{content}\n</tool_response>".removeprefix("\n")
            plain.append(Message("user", text, attachments=[*earlier.attachments, *message.attachments]))
            if remind and not (following and following.kind == "tool"):
                plain[-1].content += (
                    _ENOUGH if repeated else f"\nI asked: {one_line(prompt, _REMINDER_CHARS)}"
                )
        else:
            prompt, latest = message.content, []
            plain.append(message)
    return plain


def _written(call: Call) -> str:
    return f'<tool_call>{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}</tool_call>'
