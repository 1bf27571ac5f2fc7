"""OpenAI's chat completions, which most servers speak, each in its own way."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from wildgecu_tui.backends.base import Json, ModelRequest, Spent, ToolSpec, prompt_text
from wildgecu_tui.backends.chat import transport, wire
from wildgecu_tui.backends.chat.failures import Fault, fault_in, said_in
from wildgecu_tui.backends.chat.reply import OpenCall, PartialReply, count, is_json
from wildgecu_tui.backends.chat.routes import base_url, is_at
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Call, Message

if TYPE_CHECKING:
    from wildgecu_tui.backends.chat import sdk

# Where Google's compatible server, and litellm, put a thought signature.
_SIGNATURES = ("extra_content", "provider_specific_fields")
_THINKING = ("thinking_blocks", "reasoning_details")  # litellm's, and OpenRouter's
_SENT_BACK = (*_SIGNATURES, *_THINKING, "reasoning_content")


def request_body(model: Model, request: ModelRequest) -> Json:
    # DeepSeek refuses a conversation with tools in which any reply comes back without this field.
    echo = "deepseek" in wire.origin(model) and not is_at("groq", model) and not is_at("openrouter", model)
    system: list[sdk.ChatMessage] = [{"role": "system", "content": request.system}] if request.system else []
    messages = list(wire.with_images_apart(request.messages))
    body: sdk.ChatRequest = {
        "model": model.name,
        "messages": system + request.memo.map(_message, messages, echo),
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        body["tools"] = function_tools(request.tools)
    if limit := wire.max_output(model, request):
        body["max_tokens"] = limit
    if model.info.temperature is not None:
        body["temperature"] = model.info.temperature
    search: Json = {"tools": [{"googleSearch": {}}]} if request.grounded else {}
    return {**body, **search, **_effort(model, wire.effort(model, request))}


def function_tools(tools: Sequence[ToolSpec]) -> list[sdk.ChatTool]:
    return [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
        }
        for tool in tools
    ]


async def chunks(model: Model, key: str, env: Mapping[str, str], body: Json) -> AsyncGenerator[Json, None]:
    if model.name.startswith("anthropic/") and is_at("openrouter", model):
        ask_for_caching(body)
    url, finished = f"{base_url(model, env)}/chat/completions", False
    async with aclosing(transport.events(url, transport.bearer(model, key), env, body)) as events:
        async for event in events:
            match event:
                case _ if event is transport.DONE:
                    if not finished:  # some servers say in no other way that the reply is whole
                        yield {"choices": [{"delta": {}, "finish_reason": "stop"}]}
                case {"choices": [{"message": dict() as message} as choice, *_]} if "delta" not in choice:
                    yield {**event, "choices": [_as_delta(message, choice)]}
                case {"choices": [{"finish_reason": reason}, *_]} if reason:
                    finished = True
                    yield event
                case {"detail": _} | {"message": str()} if "choices" not in event:
                    raise Fault(said_in(event), 400)
                case _:
                    yield event


async def list_models(model: Model, key: str, env: Mapping[str, str] = {}) -> list[str]:
    answer = await transport.get(f"{base_url(model, env)}/models", transport.bearer(model, key), env)
    return transport.names(answer.get("data") or [] if isinstance(answer, dict) else answer, "id")


def ask_for_caching(body: Json) -> None:
    """Mark the system prompt and the latest message: the next call then reads all up to there from cache."""
    messages = body["messages"]
    for at, message in enumerate(messages):
        if message["role"] == "system" or at == len(messages) - 1:
            content = message["content"]
            *parts, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
            messages[at] = message | {"content": [*parts, last | {"cache_control": {"type": "ephemeral"}}]}


class Reply(PartialReply):
    def __init__(self) -> None:
        super().__init__()
        self._usage: Json = {}
        self._echo_reasoning = False

    def add(self, chunk: Json) -> Iterator[Chunk | Reasoning]:
        self._usage = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or self._usage
        for grounding in chunk.get("vertex_ai_grounding_metadata") or ():
            self._add_sources(grounding)
        if not chunk.get("choices"):
            return
        choice = chunk["choices"][0]
        if fault := fault_in(choice):
            raise fault
        self.finish_reason = str(choice.get("finish_reason") or self.finish_reason)
        delta = choice.get("delta") or {}
        text = delta.get("content") or delta.get("refusal")
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        if isinstance(text, list):  # Mistral's reasoning models send a list of parts.
            thought = "".join(inner.get("text", "") for part in text for inner in part.get("thinking", ()))
            text = "".join(part.get("text", "") for part in text)
        if thought:
            self._echo_reasoning = "reasoning_content" in delta
        yield from self._think(thought)
        yield from self._say(text)
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        self._keep_signed(delta)

    def message(self, origin: str, history: list[Message]) -> Message:
        message = super().message(origin, history)
        if message.calls and self._echo_reasoning and not message.opaque:
            message.opaque = {"reasoning_content": message.reasoning}  # Kimi refuses a call without it
        return message

    def _counts(self) -> Spent:
        usage = self._usage
        read, details = count(usage, "prompt_tokens"), usage.get("prompt_tokens_details")
        # Google's and xAI's servers count thinking only in the total.
        written = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - read)
        cached = count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
        caching = count(details, "cache_write_tokens") or count(usage, "cache_creation_input_tokens")
        return Spent(read, written, cached, caching, usage.get("cost"))

    def _add_to_call(self, part: Json) -> None:
        function = part.get("function") or {}
        index, call_id, name = part.get("index"), part.get("id") or "", function.get("name") or ""
        call = next((call for call in reversed(self._calls) if index in (call.index, None)), None)
        if call is None or (name and _is_another(call, call_id, function.get("arguments"))):
            call = self._open_call(call_id, name, index)
        call.id = call.id or call_id
        if name != call.name:  # some servers repeat it with each piece
            call.name += name
        self._add_arguments(call, function.get("arguments"))
        call.opaque |= {key: part[key] for key in _SIGNATURES if part.get(key)}

    def _keep_signed(self, delta: Json) -> None:
        for key in _THINKING:
            for block in delta.get(key) or ():
                _merge(self._opaque.setdefault(key, []), block)
        if signatures := (delta.get("provider_specific_fields") or {}).get("thought_signatures"):
            fields = self._opaque.setdefault("provider_specific_fields", {"thought_signatures": []})
            fields["thought_signatures"] += signatures
        if delta.get("extra_content"):
            self._opaque["extra_content"] = delta["extra_content"]


def _message(message: Message, echo: bool) -> sdk.ChatMessage:
    if message.kind == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
    if message.kind == "assistant":
        bare = message.calls and not message.content.strip()
        reply: sdk.ChatReply = {"role": "assistant", "content": None if bare else message.content}
        if message.calls:
            reply["tool_calls"] = [_call(call) for call in message.calls]
        if echo:
            reply.update(_sent_back(message.opaque | {"reasoning_content": message.reasoning}))
        elif message.opaque:
            reply.update(_sent_back(message.opaque))
        return reply
    parts: list[sdk.ChatPart] = [
        {"type": "image_url", "image_url": {"url": image.url}} for image in wire.images(message)
    ]
    text = prompt_text(message)
    return {"role": "user", "content": [*parts, {"type": "text", "text": text}] if parts else text}


def _call(call: Call) -> sdk.ChatCall:
    sent: sdk.ChatCall = {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": call.arguments},
    }
    if call.opaque:
        sent.update(_sent_back(call.opaque))
    return sent


def _sent_back(opaque: Json) -> Any:
    """The stored fields that other providers add to the format. OpenAI's types lack them, hence `Any`."""
    return {key: opaque[key] for key in _SENT_BACK if key in opaque}


def _effort(model: Model, effort: str | None) -> Json:
    if not effort:
        return {}
    if is_at("openrouter", model):
        return {"reasoning": {"effort": effort}}
    if is_at("deepseek", model) and effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {"reasoning_effort": effort}


def _as_delta(message: Json, choice: Json) -> Json:
    """The whole reply of a server that ignores `stream`."""
    calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or ())]
    return {"delta": message | {"tool_calls": calls}, "finish_reason": choice.get("finish_reason") or "stop"}


def _is_another(call: OpenCall, call_id: str, arguments: object) -> bool:
    """Whether a named piece starts a new call. Some servers put all calls at index 0, some with no ids."""
    if call_id and call.id and call_id != call.id:
        return True
    return is_json(str(call.arguments)) and (bool(arguments) or not call_id)


def _merge(blocks: list[Json], piece: Json) -> None:
    """Add a streamed piece to the last block of thinking, or start a new block if that one is signed."""
    last = blocks[-1] if blocks else {}
    same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not same or last.get("signature") or "data" in piece:
        blocks.append(dict(piece))
        return
    for key, value in piece.items():
        if value:
            last[key] = (last.get(key) or "") + value if key in ("thinking", "text", "summary") else value
