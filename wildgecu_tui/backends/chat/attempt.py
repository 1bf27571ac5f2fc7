"""One try at a call, and how the next differs when a server says what it cannot take."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, islice

from msgspec import structs

from wildgecu_tui.backends.base import Json, ModelRequest
from wildgecu_tui.backends.chat import routes, wire
from wildgecu_tui.backends.chat.failures import Fault, is_overflow
from wildgecu_tui.home.models import Model
from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.store.messages import Attachment

_IMAGE = lazy_pattern(r"image|multi-?modal|\bvision", re.IGNORECASE)
_NO_VISION = lazy_pattern(
    r"(not|n't) support (image|vision|multi)|support image input|only supported by certain|not a multi"
    r"|(images?|image inputs?|vision|image_url\W*) (is|are) not (supported|enabled)",
    re.IGNORECASE,
)
_BAD_SIGNATURE = lazy_pattern(
    r"invalid\W+signature|`(redacted_)?thinking`.* block|encrypted[ _]content", re.I
)
_EFFORT = lazy_pattern(r"effort|thinking|\breasoning\b", re.IGNORECASE)
_OUTPUT_LIMIT = lazy_pattern(r"max_tokens: \d+ > (\d+)|exceeds the model limit of (\d+)")
_MAX_IMAGE_TRIES = 8


@dataclass
class Attempt:
    model: Model
    request: ModelRequest
    changes: Json = field(default_factory=dict)  # to the request's body
    # what the server refused; stored with the reply for later calls
    refused: Json = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)  # by what they are about
    _image_choices: Iterator[tuple[Attachment, ...]] | None = None

    def mend(self, fault: Fault, body: Json) -> bool:
        """Change the next attempt to avoid the fault. Returns False if no change would help."""
        if fault.status in (None, 401, 402, 403, 429) or is_overflow(fault):
            return False
        if changes := _spelling(fault.whole, body):
            before, self.changes = self.changes, self.changes | changes
            return self.changes != before
        return (
            self._use_v1(fault)
            or self._unsign(fault)
            or self._drop_control(fault)
            or self._drop_images(fault)
        )

    def _use_v1(self, fault: Fault) -> bool:
        """A gateway in front of Ollama may pass on nothing but /v1."""
        native = routes.route(self.model, self.request.env) == routes.OLLAMA
        if not native or fault.status not in (404, 405) or "model" in fault.said:
            return False
        self.model = structs.replace(self.model, access=structs.replace(self.model.access, api="chat"))
        self.warnings["v1"] = "has no /api/chat, so it answers through /v1, which may cut a long prompt."
        return True

    def _unsign(self, fault: Fault) -> bool:
        signed = any(wire.is_signed(message) for message in self.request.messages)
        if not signed or wire.UNSIGNED in self.refused or not _BAD_SIGNATURE.search(fault.whole):
            return False
        self.refused[wire.UNSIGNED] = True
        return True

    def _drop_control(self, fault: Fault) -> bool:
        info, effort = self.model.info, wire.effort(self.model, self.request)
        if info.temperature is not None and "temperature" in fault.said.lower():
            info, setting = structs.replace(info, temperature=None), f"temperature: {info.temperature:g}"
        elif effort and _EFFORT.search(fault.said):
            info, setting = structs.replace(info, effort=None), f"effort: {effort}"
            self.request = replace(self.request, effort=None)
        else:
            return False
        self.model = structs.replace(self.model, info=info)
        self.warnings[setting] = f"does not take `{setting}`, so it answers with its own default."
        return True

    def _drop_images(self, fault: Fault) -> bool:
        if not _IMAGE.search(fault.said):
            return False
        self._image_choices = self._image_choices or self._suspects(blind=bool(_NO_VISION.search(fault.said)))
        if not (images := next(self._image_choices, None)):
            return False
        self.refused[wire.LEFT_OUT] = [wire.digest(image.image_url) for image in images]
        names = ", ".join(image.name for image in images)
        self.warnings["images"] = f"refused some images, so it answers without them: {names}."
        return True

    def _suspects(self, *, blind: bool) -> Iterator[tuple[Attachment, ...]]:
        """The sets of images to try leaving out: each alone, then pairs and so on, then all.

        Servers seldom say which image is at fault. For a `blind` model, all are left out at once.
        """
        sent = wire.prepare(self.model, self.request).messages
        images = [*{a.image_url: a for m in reversed(sent) for a in m.attachments if a.image_url}.values()]
        some = chain.from_iterable(combinations(images, size) for size in range(1, len(images)))
        return chain(islice(some, 0 if blind else _MAX_IMAGE_TRIES), [tuple(images)])


def _spelling(said: str, body: Json) -> Json:
    """Changes to the body that the server's error asks for, and that need no warning to the user."""
    if "stream_options" in said and "stream_options" in body:
        return {"stream_options": None}
    if "max_completion_tokens" in said and "max_tokens" in body:
        return {"max_tokens": None, "max_completion_tokens": body["max_tokens"]}
    if limit := _OUTPUT_LIMIT.search(said):
        return {"max_tokens": int(limit[1] or limit[2])}
    # OpenAI refuses reasoning summaries to accounts that are not verified.
    if "reasoning.summary" in said and "summary" in body.get("reasoning", ()):
        return {"reasoning": {"summary": None}}
    return {}
