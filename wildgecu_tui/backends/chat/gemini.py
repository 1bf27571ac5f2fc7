"""Gemini's generateContent. It reads a field's name in snake case, as its SDK types it, or in camel case."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote

from wildgecu_tui.backends.base import Json, ModelRequest, Spent, prompt_text
from wildgecu_tui.backends.chat import transport, wire
from wildgecu_tui.backends.chat.failures import Fault
from wildgecu_tui.backends.chat.reply import PartialReply, count
from wildgecu_tui.backends.chat.routes import base_url
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Message

if TYPE_CHECKING:
    from wildgecu_tui.backends.chat import sdk

# Models before Gemini 3 think within a token budget, and their calls have no signatures or ids.
_BEFORE_3 = re.compile(r"gemini-[12]\b")
_THINKS = re.compile(r"gemini-(?!1\b|2\.0)")
# litellm keeps signatures under this key too, so a conversation can move between the two routes.
_SIGNATURES = "provider_specific_fields"
_FOREIGN = "skip_thought_signature_validator"  # Google's signature for a call that another model made
_LEVELS: Json = {"none": "MINIMAL", "xhigh": "HIGH", "max": "HIGH"}
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MALFORMED_RESPONSE")
_ENDS = {"STOP": "stop", "MAX_TOKENS": "length", "FINISH_REASON_UNSPECIFIED": "", "": ""}
USD_PER_GROUNDED_PROMPT, USD_PER_SEARCH = 0.035, 0.014  # before Gemini 3, and from it on
_NOT_FOR_CHAT = re.compile(r"image|\btts\b|audio")


def request_body(model: Model, request: ModelRequest) -> Json:
    contents: list[sdk.GeminiContent] = []
    names = {call.id: call.name for message in request.messages for call in message.calls}
    for message in wire.with_images_apart(request.messages, bridge=False):
        role, parts = "model" if message.kind == "assistant" else "user", []
        if contents and contents[-1]["role"] == role:  # the results of one reply's calls go together
            parts = contents.pop()["parts"] or []
        parts += _parts(message, names, current=not _BEFORE_3.search(model.name))
        contents.append({"role": role, "parts": parts})
    body: Json = {"contents": contents, "generationConfig": _camel(_config(model, request))}
    if request.system:
        system: sdk.GeminiContent = {"parts": [{"text": request.system}]}
        body["system_instruction"] = system
    if request.grounded:
        search: sdk.GeminiTool = {"google_search": {}}
        body["tools"] = [_camel(search)]
    elif request.tools:
        tools: sdk.GeminiTool = {
            "function_declarations": [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters_json_schema": tool.parameters,
                }
                for tool in request.tools
            ]
        }
        body["tools"] = [tools]
    return body


def chunks(model: Model, key: str, env: Mapping[str, str], body: Json) -> AsyncGenerator[Json, None]:
    name = quote(model.name.removeprefix("models/"), safe="")
    url = f"{base_url(model, env)}/models/{name}:streamGenerateContent?alt=sse"
    return transport.events(url, _headers(model, key), env, body)


async def list_models(model: Model, key: str, env: Mapping[str, str]) -> list[str]:
    answer = await transport.get(f"{base_url(model, env)}/models?pageSize=1000", _headers(model, key), env)
    listed = answer.get("models") if isinstance(answer, dict) else None
    chatting = listed and [item for item in listed if "generateContent" in str(item)]
    names = transport.names(chatting, "name")
    return [name.removeprefix("models/") for name in names if not _NOT_FOR_CHAT.search(name)]


class Reply(PartialReply):
    def __init__(self) -> None:
        super().__init__()
        self._usage: Json = {}
        self._queries: set[str] = set()

    def add(self, chunk: Json) -> Iterator[Chunk | Reasoning]:
        self._usage = chunk.get("usageMetadata") or self._usage
        if reason := (chunk.get("promptFeedback") or {}).get("blockReason"):
            raise Fault(f"its filter blocked the prompt: {reason}", 400, advice="Reword the prompt.")
        candidate = (chunk.get("candidates") or [{}])[0]
        for part in (candidate.get("content") or {}).get("parts") or ():
            yield from self._add_part(part)
        grounding = candidate.get("groundingMetadata") or {}
        self._add_sources(grounding)
        self._queries.update(filter(None, grounding.get("webSearchQueries") or ()))
        reason = candidate.get("finishReason") or ""
        if reason in _BAD_CALLS and not self._calls:
            raise Fault(reason, 400)
        end = "stop" if reason in _BAD_CALLS else _ENDS.get(reason, "content_filter")
        self.finish_reason = end or self.finish_reason

    def _add_part(self, part: Json) -> Iterator[Chunk | Reasoning]:
        signature = part.get("thoughtSignature")
        if function := part.get("functionCall"):
            call = self._open_call(function.get("id"), function["name"])
            self._add_arguments(call, function.get("args"))
            call.opaque = {_SIGNATURES: {"thought_signature": signature}} if signature else {}
            return
        yield from self._think(part.get("text")) if part.get("thought") else self._say(part.get("text"))
        if signature:
            self._opaque = {_SIGNATURES: {"thought_signatures": [signature]}}

    def _counts(self) -> Spent:
        usage = self._usage
        read, cached = count(usage, "promptTokenCount"), count(usage, "cachedContentTokenCount")
        written = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
        return Spent(read, written, cached)

    def fee(self, model: Model) -> float:
        if _BEFORE_3.search(model.name):
            return USD_PER_GROUNDED_PROMPT if self._queries else 0
        return USD_PER_SEARCH * len(self._queries)


def _headers(model: Model, key: str) -> dict[str, str]:
    return transport.headers(model, {"x-goog-api-key": key})


def _parts(message: Message, names: Mapping[str, str], *, current: bool) -> Iterator[sdk.GeminiPart]:
    if message.kind == "tool":
        result: sdk.GeminiResult = {
            "name": names.get(message.call_id),
            "response": {"content": message.content},
        }
        yield {"function_response": {**result, "id": message.call_id} if current else result}
    elif message.kind == "assistant":
        signatures = message.opaque.get(_SIGNATURES, {}).get("thought_signatures") or [None]
        if message.content.strip():
            yield _signed({"text": message.content}, None if message.calls else signatures[0])
        for call in message.calls:
            sent: sdk.GeminiCall = {"name": call.name, "args": wire.arguments(call)}
            signature = call.opaque.get(_SIGNATURES, {}).get("thought_signature")
            if current and call is message.calls[0]:  # of parallel calls, only the first is signed
                signature = signature or _FOREIGN
            yield _signed({"function_call": {**sent, "id": call.id} if current else sent}, signature)
    else:
        for image in wire.images(message):
            # The SDK takes bytes, and sends them as the base64 that this already is.
            yield {"inline_data": {"mime_type": image.media_type, "data": cast(bytes, image.base64)}}
        yield {"text": prompt_text(message)}


def _signed(part: sdk.GeminiPart, signature: str | None) -> sdk.GeminiPart:
    return cast("sdk.GeminiPart", {**part, "thoughtSignature": signature}) if signature else part


def _config(model: Model, request: ModelRequest) -> sdk.GeminiConfig:
    effort = wire.effort(model, request)
    thinking: sdk.GeminiThinking = {"include_thoughts": effort != "none"}
    if effort and _BEFORE_3.search(model.name):
        thinking["thinking_budget"] = wire.THINKING_TOKENS.get(effort, 0)
    elif effort:
        thinking["thinking_level"] = _LEVELS.get(effort, effort.upper())
    return {
        "max_output_tokens": wire.max_output(model, request),
        "temperature": model.info.temperature,
        "thinking_config": thinking if effort or _THINKS.search(model.name) else None,
    }


def _camel(fields: Any) -> Any:
    """Settings are spelled as in Google's docs, so that an `extra_body` from there merges with them."""
    if not isinstance(fields, dict):
        return fields
    given = ((name, value) for name, value in fields.items() if value is not None)
    return {re.sub("_(.)", lambda m: m[1].upper(), name): _camel(value) for name, value in given}
