"""Putting a reply together from streamed chunks, whichever way a server cuts them."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from wildgecu_tui.backends.base import Json, Spent
from wildgecu_tui.backends.chat.wire import PLAIN_ID, portable_id
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Call, Message

# Where Google's compatible server, and litellm, put a call's thought signature.
_SIGNED_FIELDS = ("extra_content", "provider_specific_fields")


class _Text:
    """Streamed text. A server that escapes its JSON can part the two halves of an emoji."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._half = ""

    def add(self, text: str) -> str:
        if self._half or not text.isascii():
            text, self._half = self._half + text, ""
            if "\ud800" <= text[-1:] <= "\udbff":
                text, self._half = text[:-1], text[-1]
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        self._parts.append(text)
        return text

    def __str__(self) -> str:
        return "".join(self._parts)


@dataclass
class _OpenCall:
    index: int | None
    id: str
    name: _Text = field(default_factory=_Text)
    arguments: _Text = field(default_factory=_Text)
    opaque: Json = field(default_factory=dict)


class Reply:
    def __init__(self) -> None:
        self.finish_reason = ""
        self._usage: Json = {}
        self._text, self._reasoning = _Text(), _Text()
        self._calls: list[_OpenCall] = []
        self._opaque: Json = {}
        self._echo_reasoning = False
        self._sources: dict[str, str] = {}

    def add(self, chunk: Json) -> Iterator[Chunk | Reasoning]:
        """Take in one chunk, and give what there is to show of it."""
        self._usage = chunk.get("usage") or self._usage
        for grounding in chunk.get("vertex_ai_grounding_metadata") or ():
            pages = (item["web"] for item in grounding.get("groundingChunks", ()) if "web" in item)
            self._sources |= {page["uri"]: page.get("title", "") for page in pages if "uri" in page}
        if not chunk.get("choices"):
            return
        choice = chunk["choices"][0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or {}
        text = delta.get("content") or delta.get("refusal")
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        if isinstance(text, list):  # Mistral's reasoning models
            thought = "".join(inner.get("text", "") for part in text for inner in part.get("thinking", ()))
            text = "".join(part.get("text", "") for part in text)
        if thought and (shown := self._reasoning.add(thought)):
            self._echo_reasoning = "reasoning_content" in delta
            yield Reasoning(shown)
        if text and (shown := self._text.add(text)):
            yield Chunk(shown)
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        self._keep_signed(delta)

    @property
    def size(self) -> int:
        parts = (self._text, self._reasoning, *(call.arguments for call in self._calls))
        return sum(len(str(part)) for part in parts)

    def sources(self) -> Iterator[Chunk]:
        """End the text with the pages that a grounded answer rests on."""
        if self._sources:
            lines = "".join(f"\n- [{title or url}]({url})" for url, title in self._sources.items())
            yield Chunk(self._text.add(f"\n\nSources:{lines}"))

    def message(self, origin: str, history: list[Message]) -> Message:
        used = {call.id for message in history for call in message.calls}
        calls = []
        for call in self._calls:
            call_id = call.id.partition("__thought__")[0]  # litellm's second copy of the signature
            if call_id in used or not PLAIN_ID.fullmatch(call_id):
                call_id = portable_id(os.urandom(8).hex())
            used.add(call_id)
            calls.append(Call(call_id, str(call.name), str(call.arguments).strip() or "{}", call.opaque))
        reasoning, opaque = str(self._reasoning), self._opaque
        if calls and self._echo_reasoning and not opaque:
            opaque = {"reasoning_content": reasoning}  # DeepSeek and Kimi refuse a call that comes back bare
        text = str(self._text)
        return Message("assistant", text, reasoning=reasoning, calls=calls, origin=origin, opaque=opaque)

    def spent(self, *, with_cost: bool) -> Spent | None:
        usage = self._usage
        read, details = usage.get("prompt_tokens") or 0, usage.get("prompt_tokens_details") or {}
        # Google's compatible server counts thinking only in the total.
        written = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - read)
        if not read and not written:
            return None
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
        caching = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
        return Spent(read, written, cached, caching, usage.get("cost") if with_cost else None)

    def _add_to_call(self, part: Json) -> None:
        function = part.get("function") or {}
        index, call_id, name = part.get("index"), part.get("id") or "", function.get("name") or ""
        call = next((call for call in reversed(self._calls) if index in (call.index, None)), None)
        if call is None or (name and _is_another(call, call_id, function.get("arguments"))):
            call = _OpenCall(index, call_id)
            self._calls.append(call)
        call.id = call.id or call_id
        if name and name != str(call.name):  # some servers repeat it with each piece
            call.name.add(name)
        arguments = function.get("arguments") or ""
        call.arguments.add(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.opaque |= {key: part[key] for key in _SIGNED_FIELDS if part.get(key)}

    def _keep_signed(self, delta: Json) -> None:
        for key in ("thinking_blocks", "reasoning_details"):  # litellm's, and OpenRouter's
            for block in delta.get(key) or ():
                _merge(self._opaque.setdefault(key, []), block)
        if signatures := (delta.get("provider_specific_fields") or {}).get("thought_signatures"):
            fields = self._opaque.setdefault("provider_specific_fields", {"thought_signatures": []})
            fields["thought_signatures"] += signatures
        if delta.get("extra_content"):
            self._opaque["extra_content"] = delta["extra_content"]


def _is_another(call: _OpenCall, call_id: str, arguments: Any) -> bool:
    """Whether a named piece starts a new call. Some servers put all calls at index 0, some with no ids."""
    if call_id and call.id and call_id != call.id:
        return True
    try:
        json.loads(str(call.arguments))
    except ValueError:
        return False
    return bool(arguments) or not call_id


def _merge(blocks: list[Json], piece: Json) -> None:
    """A block of thinking comes as pieces of text, and its signature closes it."""
    last = blocks[-1] if blocks else {}
    same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not same or last.get("signature") or "data" in piece:
        blocks.append(dict(piece))
        return
    for key, value in piece.items():
        if value:
            last[key] = (last.get(key) or "") + value if key in ("thinking", "text", "summary") else value
