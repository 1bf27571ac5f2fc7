"""The wire format of Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

from wildgecu_tui.backends.base import Json, ModelRequest, Spent, ToolSpec, address, prompt_text
from wildgecu_tui.backends.chat import transport, wire
from wildgecu_tui.backends.chat.reply import PartialReply, count
from wildgecu_tui.backends.chat.routes import base_url
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Call, Message

if TYPE_CHECKING:
    from wildgecu_tui.backends.chat import sdk

# The API requires a limit. A model that allows less refuses this one and names its own, which the next
# attempt uses.
_MAX_OUTPUT = 64_000
_THINKS_BY_BUDGET = re.compile(r"claude-3|claude-[a-z]+-4(-[0-5]\b|-\d{8}|$)")
_THINKS_UNASKED = re.compile(r"claude-[a-z]+-([5-9]|\d\d)\b")
_CUT = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "content_filter"}


def request_body(model: Model, request: ModelRequest) -> Json:
    turns: list[tuple[bool, list[sdk.AnthropicBlock]]] = []
    for message in request.messages:
        own = message.kind == "assistant"
        if not turns or turns[-1][0] != own:  # the results of one reply's calls go in one message
            turns.append((own, []))
        turns[-1][1].extend(_blocks(message))
    # The last block and the system prompt are marked, so that the next call reads all of this from the cache.
    if turns:
        cast(Json, turns[-1][1][-1])["cache_control"] = {"type": "ephemeral"}
    body: sdk.AnthropicRequest = {
        "model": model.name,
        "max_tokens": wire.max_output(model, request) or _MAX_OUTPUT,
        "messages": [
            {"role": "assistant", "content": blocks} if own else {"role": "user", "content": blocks}
            for own, blocks in turns
        ],
        "stream": True,
    }
    if request.system:
        body["system"] = [{"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}]
    if request.tools:
        body["tools"] = [_tool(tool, eager=not address(model)) for tool in request.tools]
    _add_thinking(body, wire.effort(model, request))
    # Only the older models take a temperature, and the SDK no longer knows it.
    return {**body, **({} if model.info.temperature is None else {"temperature": model.info.temperature})}


def chunks(model: Model, key: str, env: Mapping[str, str], body: Json) -> AsyncGenerator[Json, None]:
    return transport.events(f"{base_url(model, env)}/messages", _headers(model, key), env, body)


async def list_models(model: Model, key: str, env: Mapping[str, str]) -> list[str]:
    answer = await transport.get(f"{base_url(model, env)}/models?limit=1000", _headers(model, key), env)
    return transport.names(answer.get("data") if isinstance(answer, dict) else None, "id")


class Reply(PartialReply):
    def __init__(self) -> None:
        super().__init__()
        self._usage: Json = {}

    def add(self, chunk: Json) -> Iterator[Chunk | Reasoning]:
        match chunk.get("type"):
            case "message_start":
                self._add_usage(chunk["message"].get("usage"))
            case "content_block_start":
                yield from self._open(chunk["content_block"], chunk["index"])
            case "content_block_delta":
                yield from self._extend(chunk["delta"], chunk["index"])
            case "message_delta":
                self._add_usage(chunk.get("usage"))
                reason = chunk["delta"].get("stop_reason") or ""
                self.finish_reason = _CUT.get(reason, reason and "stop")
            case "message_stop":
                self.finish_reason = self.finish_reason or "stop"

    def _open(self, block: Json, index: int) -> Iterator[Chunk | Reasoning]:
        match block["type"]:
            case "text":
                self._layout.append({"type": "text", "length": 0})
                yield from self._say(block.get("text"))
            case "thinking" | "redacted_thinking":
                if self._reasoning.length and block["type"] == "thinking":
                    yield from self._think("\n\n")
                self._layout.append({"type": "thought"})
                self._opaque.setdefault("thinking_blocks", []).append(block)
                yield from self._think(block.get("thinking"))
            case "tool_use":
                self._layout.append({"type": "call"})
                self._add_arguments(self._open_call(block["id"], block["name"], index), block.get("input"))

    def _extend(self, delta: Json, index: int) -> Iterator[Chunk | Reasoning]:
        match delta["type"]:
            case "text_delta":
                yield from self._say(delta["text"])
            case "thinking_delta":
                self._opaque["thinking_blocks"][-1]["thinking"] += delta["thinking"]
                yield from self._think(delta["thinking"])
            case "signature_delta":
                self._opaque["thinking_blocks"][-1]["signature"] = delta["signature"]
            case "input_json_delta" if call := next((c for c in self._calls if c.index == index), None):
                self._add_arguments(call, delta["partial_json"])

    def _add_usage(self, usage: Json | None) -> None:
        self._usage |= {key: value for key, value in (usage or {}).items() if value}

    def _counts(self) -> Spent:
        usage = self._usage
        cached, caching = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        read = count(usage, "input_tokens") + cached + caching
        return Spent(read, count(usage, "output_tokens"), cached, caching)


def _headers(model: Model, key: str) -> dict[str, str]:
    return transport.headers(model, {"x-api-key": key, "anthropic-version": "2023-06-01"})


def _tool(tool: ToolSpec, eager: bool) -> sdk.AnthropicTool:
    sent: sdk.AnthropicTool = {
        "name": tool.name,
        "description": tool.description,
        "input_schema": tool.parameters,
    }
    if eager:  # without this a long argument is held back until it is whole, which looks like a stall
        sent["eager_input_streaming"] = True
    return sent


def _blocks(message: Message) -> Iterator[sdk.AnthropicBlock]:
    if message.kind == "tool":
        text, images = message.content, list(_images(message))
        yield {
            "type": "tool_result",
            "tool_use_id": message.call_id,
            "content": [{"type": "text", "text": text or "Done."}, *images] if images else text,
            "is_error": message.failed and not images,  # a result that is an error may hold only text
        }
    elif message.kind == "assistant":
        for part, _ in wire.in_order(message, "thinking_blocks"):
            if isinstance(part, str):
                yield {"type": "text", "text": part}
            elif isinstance(part, Call):
                yield {"type": "tool_use", "id": part.id, "name": part.name, "input": wire.arguments(part)}
            elif part.get("data"):
                yield {"type": "redacted_thinking", "data": part["data"]}
            elif signature := part.get("signature"):  # thinking that was cut short has none
                yield {"type": "thinking", "thinking": part.get("thinking", ""), "signature": signature}
    else:
        yield from _images(message)
        yield {"type": "text", "text": prompt_text(message)}


def _images(message: Message) -> Iterator[sdk.AnthropicImage]:
    for image in wire.images(message):
        kind: Any = image.media_type
        yield {"type": "image", "source": {"type": "base64", "media_type": kind, "data": image.base64}}


def _add_thinking(body: sdk.AnthropicRequest, effort: Any) -> None:
    if effort == "none":
        body["thinking"] = {"type": "disabled"}
    elif _THINKS_BY_BUDGET.search(body["model"]):
        budget = min(wire.THINKING_TOKENS.get(effort, 0), body["max_tokens"] // 2)
        if budget >= wire.THINKING_TOKENS["minimal"]:
            body["thinking"] = {"type": "enabled", "budget_tokens": budget}
    elif effort or _THINKS_UNASKED.search(body["model"]):
        # Without a summary, the stream is silent for as long as the model thinks.
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
        if effort:
            body["output_config"] = {"effort": "low" if effort == "minimal" else effort}
