"""What a server answers, as text and images for the model."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mcp import types

from wildgecu_tui.errors import UserError
from wildgecu_tui.store.messages import Attachment
from wildgecu_tui.text import clip
from wildgecu_tui.tools import documents
from wildgecu_tui.tools.output import MAX_CHARS
from wildgecu_tui.tools.tool import Result

Part = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents
_MAX_IMAGES = 8


def as_result(parts: Iterable[Part], data: object = None, failed: bool = False) -> Result:
    """`data` is the structured content, which is added unless the text already holds it."""
    images: list[Attachment] = []
    text = "\n".join(_as_text(part, images) for part in parts)
    if data is not None and not (text and _holds(text, data)):
        text = f"{text}\n{json.dumps(data, ensure_ascii=False)}".lstrip("\n")
    return Result(clip(text, MAX_CHARS) or "[No output.]", failed, images=images)


def _as_text(part: Part, images: list[Attachment]) -> str:
    match part:
        case types.TextContent(text=text) | types.TextResourceContents(text=text):
            return text
        case types.EmbeddedResource(resource=resource):
            return _as_text(resource, images)
        case types.ResourceLink(uri=uri, name=name):
            return f"[A link to the resource {name}: {uri}]"
        case types.ImageContent(data=data):
            return _decoded(data, images, "image")
        case types.BlobResourceContents(blob=data, mime_type=kind):
            return _decoded(data, images, kind or "binary")
    return f"[Left out: {part.type} content.]"


def _decoded(encoded: str, images: list[Attachment], kind: str) -> str:
    with suppress(ValueError):
        data = base64.b64decode(encoded)
        if documents.image_type(data) and len(images) < _MAX_IMAGES:
            try:
                images.append(documents.as_image(f"image {len(images) + 1}", data))
            except UserError as error:
                return f"[Left out: {error}]"
            return f"[Image {len(images)}.]"
        if kind.startswith("text/") or kind.endswith(("json", "xml")):
            return data.decode()
    return f"[Left out: {kind} content.]"


def _holds(text: str, data: object) -> bool:
    with suppress(ValueError, RecursionError):
        if data in (parsed := json.loads(text), {"result": parsed}):
            return True
    if len(values := list(_values(data))) > 1 and not all(
        key in text for key, _ in values if key != "result"
    ):
        return False
    return all(value in text or json.dumps(value)[1:-1] in text for _, value in values)


def _values(data: object, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for name, item in data.items():
            yield from _values(item, name)
    elif isinstance(data, list):
        for item in data:
            yield from _values(item, key)
    else:
        yield key, data if isinstance(data, str) else json.dumps(data)
