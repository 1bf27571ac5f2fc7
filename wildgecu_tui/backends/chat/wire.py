"""What all wire formats share: preparing stored messages so that a given model accepts them."""

import hashlib
import json
import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from msgspec.structs import replace

from wildgecu_tui.backends.base import Json, ModelRequest, host_name, prompt_text
from wildgecu_tui.home.models import Model
from wildgecu_tui.store.messages import Attachment, Call, Message
from wildgecu_tui.text import encodable

PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
# What an effort means to the models that take a number of tokens to think in.
THINKING_TOKENS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 24576}

# The following are keys of a reply's `opaque`. Those in `_SIGNED` hold signed reasoning, as Anthropic,
# OpenRouter and OpenAI give it.
_SIGNED = ("thinking_blocks", "reasoning_details", "reasoning_items")
LAYOUT = "layout"  # the order of the reply's reasoning, text and calls
PREFIX = "prefix"  # a digest of all that was sent before the reply
UNSIGNED = "unsigned"  # set if the server refused the signed reasoning of earlier replies
LEFT_OUT = "left_out"  # digests of the earlier images that the server refused


class Prepared(NamedTuple):
    messages: list[Message]
    prefix: str  # the digest to store under PREFIX in the reply to these messages


class Image(NamedTuple):
    url: str
    media_type: str
    base64: str


def origin(model: Model) -> str:
    """The name of the model that wrote a reply, which alone may be sent the reply's opaque fields.

    It includes the model's own name, since each model behind a gateway has its own signatures.
    """
    return "/".join(filter(None, (model.provider, host_name(model), model.name)))


def portable_id(seed: str) -> str:
    """Nine letters and digits: all that Mistral takes, and so a call id that every provider takes."""
    return digest(seed)[:9]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def prepare(model: Model, request: ModelRequest, refused: Json | None = None) -> Prepared:
    """The messages without what this model would refuse.

    `refused` is what it refused in the last attempt, under the keys of a reply's `opaque`.
    """
    messages = _without_refused(_portable(request, origin(model)), refused or {})
    # Claude's thinking is bound to all that came before it, and is refused once any of that has changed.
    bound = "claude" in model.name or model.provider == "anthropic"
    if not bound:
        return Prepared(messages, "")
    prefix = digest(repr((request.system, [(t.name, t.description, t.parameters) for t in request.tools])))
    for index, message in enumerate(messages):
        if message.opaque.get(PREFIX, prefix) != prefix:
            message = messages[index] = _unsigned(message)
        calls = [(call.id, call.name, call.arguments) for call in message.calls]
        sent = (prompt_text(message), images(message), calls, message.failed, is_signed(message))
        prefix = digest(repr((prefix, *sent)))
    return Prepared(messages, prefix)


def is_signed(message: Message) -> bool:
    return any(key in message.opaque for key in _SIGNED)


def images(message: Message) -> list[Image]:
    found = []
    for url in (item.image_url for item in message.attachments if item.image_url):
        head, _, data = url.partition(",")
        found.append(Image(url, head.removeprefix("data:").partition(";")[0], data))
    return found


def with_images_apart(messages: list[Message], *, bridge: bool = True) -> Iterator[Message]:
    """Move the images of tool results into a user message, for formats whose results hold only text.

    With `bridge`, a short reply comes before that message, since many chat templates let only the model speak
    after a result.
    """
    files: list[Attachment] = []
    for message, following in zip_longest(messages, messages[1:]):
        yield message
        if message.kind == "tool":
            files += message.attachments
        if files and not (following and following.kind == "tool"):
            if bridge:
                yield Message("assistant", "I am waiting for the images.")
            yield Message("user", "These come with the tool results above.", attachments=files)
            files = []


def arguments(call: Call) -> Json:
    """A call's arguments as an object, which is empty if they are not a JSON object."""
    try:
        parsed = json.loads(call.arguments, parse_constant=str)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def in_order(message: Message, key: str) -> Iterator[tuple[str | Call | Json, Json]]:
    """A reply's text, calls and the reasoning under `key`, as they came, each with its note in the layout."""
    thoughts, calls, text = list(message.opaque.get(key, ())), list(message.calls), message.content
    layout = message.opaque.get(LAYOUT, [])
    lengths = [slot["length"] for slot in layout if slot["type"] == "text"]
    if not layout or sum(lengths) != len(text) or sum(s["type"] == "call" for s in layout) != len(calls):
        # The reply has no layout, or was edited and no longer fits it, so the usual order is assumed.
        layout = [{"type": "thought"}] * len(thoughts) + [{"type": "text", "length": len(text)}]
        layout += [{"type": "call"}] * len(calls)
    for slot in layout:
        if slot["type"] == "call":
            yield calls.pop(0), slot
        elif slot["type"] == "text":
            part, text = text[: slot["length"]], text[slot["length"] :]
            if part.strip():
                yield part, slot
        elif slot["type"] == "thought" and thoughts:
            yield thoughts.pop(0), slot


def effort(model: Model, request: ModelRequest) -> Any:
    return request.effort or model.info.effort


def max_output(model: Model, request: ModelRequest) -> int | None:
    return min(filter(None, (request.max_tokens, model.info.max_output_tokens)), default=None)


def plain(fields: Json) -> Json:
    """A copy without lone surrogates and NaN, which can be neither sent nor stored."""
    copy: Json = json.loads(encodable(json.dumps(fields, ensure_ascii=False)), parse_constant=str)
    return copy


def merged(body: Json, changes: Json) -> Json:
    """Mappings are merged at every depth, and a null takes a field out."""
    body = dict(body)
    for key, value in changes.items():
        if value is None:
            body.pop(key, None)
        elif isinstance(value, dict) and isinstance(body.get(key), dict):
            body[key] = merged(body[key], value)
        else:
            body[key] = value
    return body


def _portable(request: ModelRequest, receiver: str) -> list[Message]:
    """The messages with ids and names that any provider takes, and without other models' opaque fields."""
    messages = request.messages
    if all(request.memo.map(_is_portable, messages, receiver)):
        known = list(chain.from_iterable(request.memo.map(_call_ids, messages)))
        if len(set(known)) == len(known):  # This saves a long turn from copying every message at every step.
            return list(messages)
    sent: list[Message] = []
    used: set[str] = set()
    open_calls: dict[str, list[str]] = {}  # by our id, which older histories may repeat
    for message in messages:
        if message.kind == "tool":
            if (ids := open_calls.get(message.call_id)) and (call_id := ids.pop(0)) != message.call_id:
                message = replace(message, call_id=call_id)
        elif message.kind == "assistant":
            own, calls = message.origin == receiver, []
            for call in message.calls:
                call_id = call.id
                if not own or call_id in used or not PLAIN_ID.fullmatch(call_id):
                    call_id = portable_id(f"{len(used)} {call_id}")
                used.add(call_id)
                open_calls.setdefault(call.id, []).append(call_id)
                written = call.arguments.strip() or "{}"
                calls.append(Call(call_id, _portable_name(call.name), written, call.opaque if own else {}))
            message = replace(message, calls=calls)
            message = message if own else replace(message, opaque={}, reasoning="")
        sent.append(message)
    return sent


def _is_portable(message: Message, receiver: str) -> bool:
    return (message.kind != "assistant" or message.origin == receiver) and all(
        PLAIN_ID.fullmatch(call.id)
        and call.name == _portable_name(call.name)
        and call.arguments == (call.arguments.strip() or "{}")
        for call in message.calls
    )


def _call_ids(message: Message) -> tuple[str, ...]:
    return tuple(call.id for call in message.calls)


def _portable_name(name: str) -> str:
    return _NOT_IN_NAMES.sub("_", name)[:64] or "unknown"


def _without_refused(messages: list[Message], refused: Json) -> list[Message]:
    """The messages without the images and signed reasoning that the server has refused.

    Each reply notes what was refused before it, so that no later call sends that again.
    """
    if not (refused or [it for it in messages if UNSIGNED in it.opaque or LEFT_OUT in it.opaque]):
        return messages
    unsigned, left_out, kept = refused.get(UNSIGNED), set(refused.get(LEFT_OUT, ())), []
    for message in reversed(messages):
        notes = message.opaque
        if left_out and message.attachments:
            message = _without_images(message, left_out)
        kept.append(_unsigned(message) if unsigned else message)
        unsigned = unsigned or notes.get(UNSIGNED)
        left_out.update(notes.get(LEFT_OUT, ()))
    return kept[::-1]


def _without_images(message: Message, left_out: set[str]) -> Message:
    note = "This image was left out, since the model refused it."
    files = [Attachment(a.name, note) if digest(a.image_url) in left_out else a for a in message.attachments]
    if message.kind != "tool":
        return replace(message, attachments=files)
    notes = "".join(f"\n[{file.name}: {note}]" for file in files if not file.image_url)
    return replace(message, content=message.content + notes, attachments=[f for f in files if f.image_url])


def _unsigned(message: Message) -> Message:
    return replace(message, opaque={k: value for k, value in message.opaque.items() if k not in _SIGNED})
