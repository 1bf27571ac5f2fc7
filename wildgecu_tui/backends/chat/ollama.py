"""Ollama's /api/chat. Its compatible /v1 cannot be told the window, and silently drops what does not fit."""

from collections.abc import AsyncGenerator, Iterator, Mapping

from wildgecu_tui.backends.base import Json, ModelRequest, Spent, prompt_text
from wildgecu_tui.backends.chat import compatible, transport, wire
from wildgecu_tui.backends.chat.reply import PartialReply, count
from wildgecu_tui.backends.chat.routes import base_url
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Message

_THINK: dict[str, str | bool] = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}

list_models = compatible.list_models


def request_body(model: Model, request: ModelRequest) -> Json:
    names = {call.id: call.name for message in request.messages for call in message.calls}
    system = [{"role": "system", "content": request.system}] if request.system else []
    options = {
        "num_ctx": model.info.context_window,
        "num_predict": wire.max_output(model, request),
        "temperature": model.info.temperature,
    }
    body: Json = {
        "model": model.name,
        "messages": system + [_message(it, names) for it in wire.with_images_apart(request.messages)],
        "stream": True,
        # With these two off, Ollama refuses a conversation that is too long instead of cutting it, and we
        # then summarise it.
        "truncate": False,
        "shift": False,
        "options": {name: value for name, value in options.items() if value is not None},
    }
    if request.tools:
        body["tools"] = compatible.function_tools(request.tools)
    if effort := wire.effort(model, request):
        body["think"] = _THINK.get(effort, effort)
    return body


def chunks(model: Model, key: str, env: Mapping[str, str], body: Json) -> AsyncGenerator[Json, None]:
    root = base_url(model, env).removesuffix("/v1").removesuffix("/api")
    return transport.events(f"{root}/api/chat", transport.bearer(model, key), env, body)


class Reply(PartialReply):
    def __init__(self) -> None:
        super().__init__()
        self._last: Json = {}

    def add(self, chunk: Json) -> Iterator[Chunk | Reasoning]:
        message = chunk.get("message") or {}
        yield from self._think(message.get("thinking"))
        yield from self._say(message.get("content"))
        for item in message.get("tool_calls") or ():
            call = self._open_call(item.get("id"), item["function"]["name"])
            self._add_arguments(call, item["function"].get("arguments"))
        if chunk.get("done"):
            self.finish_reason, self._last = str(chunk.get("done_reason") or "stop"), chunk

    def _counts(self) -> Spent:
        return Spent(count(self._last, "prompt_eval_count"), count(self._last, "eval_count"))


def _message(message: Message, names: Mapping[str, str]) -> Json:
    sent: Json = {"role": message.kind, "content": message.content}
    if message.kind == "tool":
        sent |= {"tool_call_id": message.call_id, "tool_name": names.get(message.call_id)}
    elif message.calls:
        sent["thinking"] = message.reasoning
        sent["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": wire.arguments(call)}}
            for call in message.calls
        ]
    elif message.kind != "assistant":
        sent |= {"content": prompt_text(message), "images": [image.base64 for image in wire.images(message)]}
    return sent
