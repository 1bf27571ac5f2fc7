"""PDFs and images, which a file, a download and an attachment all give to a model in the same way."""

import base64
import re
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.store.messages import Attachment
from wildgecu_tui.tools.child import in_child

MAX_PDF_BYTES = 50 * 2**20
MAX_IMAGE_BYTES = 5 * 2**20
READABLE = "UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image"
_PDF_SECONDS = 10
_PDF = re.compile(rb"(\xef\xbb\xbf)?\s{0,100}%PDF-\d")
# The image types that providers take. The type is read from the bytes, since providers check it against them
# and a file's extension can be wrong.
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a[^ ]"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def is_pdf(start: bytes | bytearray) -> bool:
    return bool(_PDF.match(start))


def image_type(start: bytes) -> str | None:
    return next((kind for kind, signature in _IMAGES.items() if signature.match(start)), None)


def as_image(name: str, data: bytes) -> Attachment:
    if len(data) > MAX_IMAGE_BYTES:
        limit = MAX_IMAGE_BYTES // 2**20
        raise UserError(f"{name} is over the limit of {limit} MiB for an image. Make a smaller copy.")
    return Attachment(name, image_url=f"data:{image_type(data)};base64,{base64.b64encode(data).decode()}")


async def pdf_text(
    name: str, source: Path | bytes, page: int = 1, pages: int | None = None, column: int = 0
) -> str:
    """As many whole pages as fit in one result, and how to go on."""
    if (len(source) if isinstance(source, bytes) else source.stat().st_size) > MAX_PDF_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_PDF_BYTES // 2**20} MiB for a PDF. Split it.")
    arguments = {"name": name, "source": source, "first": page, "most": pages, "column": column}
    return await in_child("wildgecu_tui.tools.pdf:read_pages", arguments, _PDF_SECONDS)
