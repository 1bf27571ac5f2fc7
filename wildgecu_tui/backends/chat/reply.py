"""Putting a reply together as it streams in. Each format adds how its events are read."""

import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from wildgecu_tui.backends.base import Json, Spent
from wildgecu_tui.backends.chat.wire import LAYOUT, PLAIN_ID, plain, portable_id
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Chunk, Reasoning
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import encodable

_MAX_COUNT = 10**10


class StreamedText:
    """Text that arrives in pieces. It rejoins a surrogate pair, such as an emoji, that two pieces share."""

    def __init__(self) -> None:
        self.length = 0
        self._parts: list[str] = []
        self._half = ""

    def add(self, text: str) -> str:
        if self._half or not text.isascii():
            text, self._half = self._half + text, ""
            if "\ud800" <= text[-1:] <= "\udbff":
                text, self._half = text[:-1], text[-1]
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        self._parts.append(text)
        self.length += len(text)
        return text

    def __str__(self) -> str:
        return "".join(self._parts)


@dataclass
class OpenCall:
    id: str
    index: object = None  # the format's own number for it
    name: str = ""
    arguments: StreamedText = field(default_factory=StreamedText)
    opaque: Json = field(default_factory=dict)


class PartialReply(ABC):
    size = 0  # the characters that have come, of any kind

    def __init__(self) -> None:
        # Empty until the reply is whole. Then `length` or `content_filter` if it was cut, or any other word.
        self.finish_reason = ""
        self._text, self._reasoning = StreamedText(), StreamedText()
        self._calls: list[OpenCall] = []
        self._opaque: Json = {}
        self._layout: list[Json] = []
        self._sources: dict[str, str] = {}

    @abstractmethod
    def add(self, chunk: Json) -> Iterator[Chunk | Reasoning]:
        """Take in one event, and give what there is to show of it."""

    @abstractmethod
    def _counts(self) -> Spent:
        """The usage that has been reported, each number read with `count`."""

    def spent(self, *, with_cost: bool) -> Spent | None:
        """The reply's usage, or None if the server gave no counts, or counts that cannot be right."""
        try:
            spent = self._counts()
        except (AttributeError, TypeError, ValueError, OverflowError):
            return None
        if not spent.input_tokens and not spent.output_tokens:
            return None
        # A reply that broke off lacks its final output count, so that is estimated.
        if not self.finish_reason:
            spent.output_tokens = max(spent.output_tokens, self.size // 4)
        cost: Any = spent.cost_usd
        spent.cost_usd = cost if with_cost and type(cost) in (int, float) and 0 <= cost < math.inf else None
        return spent

    def fee(self, model: Model) -> float:
        """In USD, what the provider charges beside the tokens."""
        return 0

    def sources(self) -> Iterator[Chunk]:
        """End the text with the pages that a grounded answer rests on."""
        if self._sources:
            lines = "".join(f"\n- [{title or url}]({url})" for url, title in self._sources.items())
            yield from self._say(f"\n\nSources:{lines}")

    def message(self, origin: str, history: list[Message]) -> Message:
        used = {call.id for message in history for call in message.calls}
        calls = []
        for call in self._calls:
            call_id = str(call.id).partition("__thought__")[0]  # litellm appends the signature to the id.
            if call_id in used or not PLAIN_ID.fullmatch(call_id):
                call_id = portable_id(os.urandom(8).hex())
            used.add(call_id)
            written = str(call.arguments).strip()
            calls.append(Call(call_id, encodable(call.name), written or "{}", plain(call.opaque)))
            last = call is self._calls[-1]
            calls[-1].cut = last and self.finish_reason == "length" and not is_json(written)
        opaque = plain(self._opaque | ({LAYOUT: self._layout} if self._layout else {}))
        text, reasoning = str(self._text), str(self._reasoning)
        return Message("assistant", text, reasoning=reasoning, calls=calls, origin=origin, opaque=opaque)

    def _say(self, text: str | None) -> Iterator[Chunk]:
        if text and (shown := self._write(self._text, text)):
            if self._layout and self._layout[-1]["type"] == "text":
                self._layout[-1]["length"] += len(shown)
            yield Chunk(shown)

    def _think(self, text: str | None) -> Iterator[Reasoning]:
        if text and (shown := self._write(self._reasoning, text)):
            yield Reasoning(shown)

    def _open_call(self, call_id: str | None, name: str, index: object = None) -> OpenCall:
        self._calls.append(OpenCall(call_id or "", index, StreamedText().add(name)))
        self.size += len(name) + 1
        return self._calls[-1]

    def _add_arguments(self, call: OpenCall, given: object) -> None:
        """Add to a call's arguments. `given` is a piece of their JSON text, or the whole object."""
        if given:
            text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            self._write(call.arguments, text)

    def _add_sources(self, grounding: Json) -> None:
        pages = (item["web"] for item in grounding.get("groundingChunks", ()) if "web" in item)
        self._sources |= {page["uri"]: page.get("title", "") for page in pages if "uri" in page}

    def _write(self, into: StreamedText, text: str) -> str:
        self.size += len(text)
        return into.add(text)


def count(usage: Json | None, key: str) -> int:
    """A number of tokens, which some servers write as a string. One that cannot be right is a ValueError."""
    number = int(float((usage or {}).get(key) or 0))
    if not 0 <= number < _MAX_COUNT:
        raise ValueError(key)
    return number


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
