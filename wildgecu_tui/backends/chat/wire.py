"""From our messages to a chat completion request."""

import hashlib
import re

from wildgecu_tui.backends.address import host_name
from wildgecu_tui.backends.base import Json, ModelRequest, prompt_text
from wildgecu_tui.home.models import Model
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import encodable

PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


def origin(model: Model) -> str:
    """Who may be sent the opaque fields of this model's replies. A gateway's models each sign their own."""
    return "/".join(filter(None, (model.provider, host_name(model), model.name)))


def portable_id(seed: str) -> str:
    """Nine letters and digits: all that Mistral takes, and so a call id that every provider takes."""
    return hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:9]


def request_body(model: Model, request: ModelRequest) -> Json:
    system = [{"role": "system", "content": encodable(request.system)}] if request.system else []
    body: Json = {
        "model": model.name,
        "messages": system + _messages(request.messages, origin(model)),
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.grounded:
        body["tools"] = [{"googleSearch": {}}]
    elif request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
            }
            for t in request.tools
        ]
    if request.max_tokens:
        body["max_tokens"] = request.max_tokens
    return body


def ask_for_caching(body: Json) -> None:
    """Mark the system prompt and the latest message: the next call then reads all up to there from cache."""
    messages = body["messages"]
    for message in [m for m in messages[:-1] if m["role"] == "system"] + messages[-1:]:
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}


def drop_images(body: Json) -> bool:
    """Keep only the text of each message. False if there was no image."""
    dropped = False
    for message in body["messages"]:
        parts = message["content"]
        if isinstance(parts, list) and any(part["type"] == "image_url" for part in parts):
            message["content"] = "\n\n".join(part.get("text", "[An image was left out.]") for part in parts)
            dropped = True
    return dropped


def _messages(messages: list[Message], receiver: str) -> list[Json]:
    sent: list[Json] = []
    used: set[str] = set()
    open_calls: dict[str, list[str]] = {}  # by our id, which older histories may repeat
    for message in messages:
        if message.kind == "tool":
            call_id = (open_calls.get(message.call_id) or [message.call_id]).pop(0)
            sent.append({"role": "tool", "tool_call_id": call_id, "content": encodable(message.content)})
        elif message.kind == "assistant":
            own = message.origin == receiver
            reply: Json = {"role": "assistant", "content": encodable(message.content)}
            for call in message.calls:
                call_id = call.id
                if not own or call_id in used or not PLAIN_ID.fullmatch(call_id):
                    call_id = portable_id(f"{len(used)} {call_id}")
                used.add(call_id)
                open_calls.setdefault(call.id, []).append(call_id)
                reply.setdefault("tool_calls", []).append(_call(call, call_id) | (call.opaque if own else {}))
            if message.calls and not message.content.strip():
                reply["content"] = None
            sent.append(reply | (message.opaque if own else {}))
        else:
            sent.append({"role": "user", "content": _prompt(message)})
    return sent


def _call(call: Call, call_id: str) -> Json:
    name = _NOT_IN_NAMES.sub("_", call.name)[:64] or "unknown"
    function = {"name": name, "arguments": encodable(call.arguments).strip() or "{}"}
    return {"id": call_id, "type": "function", "function": function}


def _prompt(message: Message) -> str | list[Json]:
    text = prompt_text(message)
    images = [item.image_url for item in message.attachments if item.image_url]
    if not images:
        return text
    return [
        *({"type": "image_url", "image_url": {"url": url}} for url in images),
        {"type": "text", "text": text},
    ]
