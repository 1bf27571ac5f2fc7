"""Released functions of the backends that have since been replaced."""

from dataclasses import replace

from wildgecu_tui.backends.base import Json, ModelRequest
from wildgecu_tui.backends.chat import compatible, wire
from wildgecu_tui.backends.claude.process import content_blocks
from wildgecu_tui.backends.external import handover
from wildgecu_tui.home.models import CLAUDE_CLI, Model
from wildgecu_tui.store.messages import Message


def request_body(model: Model, request: ModelRequest) -> Json:
    prepared = replace(request, messages=wire.prepare(model, request).messages)
    return wire.plain(compatible.request_body(model, prepared))


def drop_images(body: Json) -> bool:
    """Keep only the text of each message. False if there was no image."""
    dropped = False
    for message in body["messages"]:
        parts = message["content"]
        if isinstance(parts, list) and any(part["type"] == "image_url" for part in parts):
            message["content"] = "\n\n".join(part.get("text", "[An image was left out.]") for part in parts)
            dropped = True
    return dropped


def resume_point(messages: list[Message]) -> tuple[str, list[Message]]:
    kept, unseen = handover.resume_point(messages, CLAUDE_CLI)
    return kept.get("session", ""), unseen


def user_content(unseen: list[Message], budget: int) -> list[Json]:
    return content_blocks(handover.briefing(unseen, budget))


is_cli = property(lambda model: model.provider == CLAUDE_CLI)
