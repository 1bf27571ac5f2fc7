"""OpenAI's Responses. Nothing is stored there, so each request carries the reasoning back, encrypted."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from typing import TYPE_CHECKING

from wildgecu_tui.backends.base import Json, ModelRequest, Spent, address, prompt_text
from wildgecu_tui.backends.chat import compatible, transport, wire
from wildgecu_tui.backends.chat.failures import Fault, fault_in
from wildgecu_tui.backends.chat.reply import OpenCall, PartialReply, count
from wildgecu_tui.backends.chat.routes import base_url
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Call, Message

if TYPE_CHECKING:
    from wildgecu_tui.backends.chat import sdk

_NO_REASONING = re.compile(r"(ft:)?(gpt-[34]|chatgpt-)|.*-chat\b")
_NOT_FOR_CHAT = re.compile(r"audio|realtime|image|^sora|^babbage|^davinci|-instruct|-search")
_LEAST_OUTPUT = 16


def request_body(model: Model, request: ModelRequest) -> Json:
    body: sdk.ResponsesRequest = {
        "model": model.name,
        "input": [item for message in request.messages for item in _items(message)],
        "store": False,
        "stream": True,
    }
    if request.system:
        body["instructions"] = request.system
    if request.tools:
        # A tool is strict unless it says otherwise, and a strict one has no optional arguments.
        body["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in request.tools
        ]
    if not _NO_REASONING.match(model.name):
        body["include"], body["reasoning"] = ["reasoning.encrypted_content"], {"summary": "auto"}
    if effort := wire.effort(model, request):
        body["reasoning"] = {"summary": "auto", "effort": effort}
    if limit := wire.max_output(model, request):
        body["max_output_tokens"] = max(limit, _LEAST_OUTPUT)
    if model.info.temperature is not None:
        body["temperature"] = model.info.temperature
    return {**body}


def chunks(model: Model, key: str, env: Mapping[str, str], body: Json) -> AsyncGenerator[Json, None]:
    own = {"Authorization": key and f"Bearer {key}"}
    if not address(model):
        own["OpenAI-Organization"] = env.get("OPENAI_ORG_ID") or env.get("OPENAI_ORGANIZATION", "")
        own["OpenAI-Project"] = env.get("OPENAI_PROJECT_ID", "")
    return transport.events(f"{base_url(model, env)}/responses", transport.headers(model, own), env, body)


async def list_models(model: Model, key: str, env: Mapping[str, str]) -> list[str]:
    names = await compatible.list_models(model, key, env)
    return [name for name in names if address(model) or not _NOT_FOR_CHAT.search(name)]


class Reply(PartialReply):
    def __init__(self) -> None:
        super().__init__()
        self._usage: Json = {}
        self._slots: dict[int, Json] = {}  # the layout, by each item's index

    def add(self, chunk: Json) -> Iterator[Chunk | Reasoning]:
        match chunk.get("type", "").removeprefix("response."):
            case "output_item.added":
                self._open(chunk["item"], chunk["output_index"])
            case "output_item.done":
                yield from self._close(chunk["item"], chunk["output_index"])
            case "output_text.delta" | "refusal.delta":
                yield from self._say(chunk["delta"])
            case "reasoning_summary_part.added" if self._reasoning.length:
                yield from self._think("\n\n")
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                yield from self._think(chunk["delta"])
            case "function_call_arguments.delta":
                self._add_arguments(self._call_at(chunk["output_index"]), chunk["delta"])
            case "completed" | "incomplete" | "failed" as end:
                self._finish(end, chunk["response"])

    def _open(self, item: Json, index: int) -> None:
        if item["type"] == "message":
            self._slots[index] = {"type": "text", "length": 0}
        elif item["type"] == "function_call":
            self._slots[index] = {"type": "call"}
            self._open_call(item["call_id"], item["name"], index)
        elif item["type"] == "reasoning":
            self._slots[index] = {"type": "unsigned"}
        self._layout = list(self._slots.values())

    def _close(self, item: Json, index: int) -> Iterator[Chunk]:
        """An item comes once more when it is whole, and from some servers only then."""
        if index not in self._slots:
            self._open(item, index)
        slot = self._slots.get(index, {})
        slot |= {key: item[key] for key in ("id", "phase") if item.get(key)}
        if item["type"] == "function_call" and not (call := self._call_at(index)).arguments.length:
            self._add_arguments(call, item.get("arguments"))
        elif item["type"] == "message" and not slot["length"]:
            yield from self._say("".join(part.get("text", "") for part in item.get("content") or ()))
        elif item["type"] == "reasoning" and item.get("encrypted_content"):
            slot["type"] = "thought"
            kept = {key: item[key] for key in ("id", "summary", "encrypted_content")}
            self._opaque.setdefault("reasoning_items", []).append(kept)

    def _call_at(self, index: int) -> OpenCall:
        return {call.index: call for call in self._calls}[index]

    def _finish(self, end: str, response: Json) -> None:
        self._usage = response.get("usage") or {}
        if end == "failed":
            raise fault_in(response) or Fault("the response failed", 500)
        filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
        self.finish_reason = "stop" if end == "completed" else "content_filter" if filtered else "length"

    def _counts(self) -> Spent:
        usage, details = self._usage, self._usage.get("input_tokens_details")
        read, written = count(usage, "input_tokens"), count(usage, "output_tokens")
        cached, caching = count(details, "cached_tokens"), count(details, "cache_write_tokens")
        return Spent(read, written, cached, caching, usage.get("cost"))


def _items(message: Message) -> Iterator[sdk.ResponsesItem]:
    if message.kind == "tool":
        shown: list[sdk.ResponsesResultPart] = [
            {"type": "input_image", "image_url": image.url} for image in wire.images(message)
        ]
        yield {
            "type": "function_call_output",
            "call_id": message.call_id,
            "output": [{"type": "input_text", "text": message.content}, *shown] if shown else message.content,
        }
    elif message.kind == "assistant":
        yield from _output(message)
    else:
        parts: list[sdk.ResponsesPart] = [
            {"type": "input_image", "image_url": image.url, "detail": "auto"}
            for image in wire.images(message)
        ]
        yield {"role": "user", "content": [*parts, {"type": "input_text", "text": prompt_text(message)}]}


def _output(message: Message) -> Iterator[sdk.ResponsesItem]:
    """The server pairs reasoning with the item after it by their ids, so neither goes back alone."""
    parts = list(wire.in_order(message, "reasoning_items"))
    while parts and isinstance(parts[-1][0], dict):
        parts.pop()
    paired = wire.is_signed(message) and all("id" in slot for _, slot in parts)
    for part, slot in parts:
        if isinstance(part, Call):
            call: sdk.ResponsesCall = {
                "type": "function_call",
                "call_id": part.id,
                "name": part.name,
                "arguments": part.arguments,
            }
            yield {**call, "id": slot["id"]} if paired else call
        elif isinstance(part, str) and paired:
            yield {
                "type": "message",
                "role": "assistant",
                "id": slot["id"],
                "status": "completed",
                "content": [{"type": "output_text", "text": part, "annotations": []}],
                **_phase(slot),
            }
        elif isinstance(part, str):
            yield {"type": "message", "role": "assistant", "content": part, **_phase(slot)}
        elif paired:
            yield {
                "type": "reasoning",
                "id": part["id"],
                "summary": part["summary"],
                "encrypted_content": part["encrypted_content"],
            }


def _phase(slot: Json) -> sdk.ResponsesPhase:
    """A message's phase. Without it, a model takes its remarks between calls for final answers."""
    return {"phase": slot["phase"]} if "phase" in slot else {}
