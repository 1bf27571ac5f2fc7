"""The files that a prompt names with `@`."""

import asyncio
import base64
import os
import re
from pathlib import Path

from wildgecu_tui.access.action import Action
from wildgecu_tui.access.policy import Denied, Policy
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import read_text
from wildgecu_tui.store.messages import Attachment

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_MAX_IMAGE_BYTES = 5 * 1024 * 1024
_MAX_FILES = 20


async def mentioned_files(prompt: str, permissions: Policy) -> list[Attachment]:
    """`@path` and `@"path with spaces"`. A mention that names no file, such as a handle, is just text."""
    found: dict[str, Attachment] = {}
    for quoted, bare in _MENTION.findall(prompt):
        for name in [quoted] if quoted else [bare, bare.rstrip(".,;:!?)'\"")]:
            path = permissions.workdir / os.path.expanduser(name)  # noqa: PTH111
            if os.path.isfile(path):  # noqa: PTH113  (these two never raise, whatever the name)
                try:  # a prompt can quote someone else's text, so the guard and the deny rules hold
                    await permissions.screen(Action("read_file", "read", name))
                except Denied as error:
                    raise UserError(
                        f"@{name} is in the home, or under a deny rule. Leave the @ out."
                    ) from error
                found[name] = await asyncio.to_thread(_read, name, path)
                break
        if len(found) > _MAX_FILES:
            raise UserError(f"A prompt can attach {_MAX_FILES} files at most. Name fewer.")
    return list(found.values())


def _read(name: str, path: Path) -> Attachment:
    kind = _IMAGES.get(path.suffix.lower())
    if kind is None:
        return Attachment(name, text=read_text(path))
    if path.stat().st_size > _MAX_IMAGE_BYTES:
        raise UserError(f"{name} is over the limit of 5 MiB for an image. Attach a smaller one.")
    return Attachment(
        name, image_url=f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
    )
