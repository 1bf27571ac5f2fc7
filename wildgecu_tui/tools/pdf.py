"""The text of a PDF. It runs in a child process, since a PDF can make its parser hang or swell."""

import resource
from contextlib import closing, suppress
from pathlib import Path

import pypdfium2 as pdfium

from wildgecu_tui.errors import UserError
from wildgecu_tui.text import plural, printable
from wildgecu_tui.tools.child import OutOfTime
from wildgecu_tui.tools.output import MAX_CHARS

_MEMORY_BYTES = 2**30
_LOCKED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)


def read_pages(name: str, source: Path | bytes, first: int, most: int | None, column: int) -> str:
    """`first` counts from 1, and `column` characters of that page are skipped."""
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    document = _open(name, source)
    count = len(document)
    if first > count:
        return f"[The PDF ends before this point: it has {plural(count, 'page')}.]"
    pages: list[str] = []
    size, has_text = 0, False
    try:
        for number in range(first, min(count + 1, first + (most or count))):
            text = _text(document, number)[column if number == first else 0 :]
            has_text |= bool(text)
            page = f"[Page {number} of {count}]\n{text[:MAX_CHARS] or '[No text.]'}"
            if not pages and len(text) > MAX_CHARS:
                onward = f"offset={first}, column={column + MAX_CHARS}"
                return f"{page}\n[Cut inside a long page. Go on with {onward}.]"
            if pages and size + len(page) > MAX_CHARS:
                break
            pages.append(page)
            size += len(page)
        if not has_text and not any(_text(document, number + 1) for number in range(count)):
            raise UserError(f"{name} has no text, so it is probably a scan. Run OCR on it, as ocrmypdf does.")
    except OutOfTime:
        if not pages:
            raise
    if first + len(pages) <= count:
        pages.append(f"[Cut: there are more pages. Go on with offset={first + len(pages)}.]")
    return "\n\n".join(pages)


def _open(name: str, source: Path | bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(source.open("rb") if isinstance(source, Path) else source)
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise UserError(f"{name} is locked with a password. Save a copy without one.") from None
        raise UserError(f"{name} is a damaged or incomplete PDF. Get a new copy.") from None


def _text(document: pdfium.PdfDocument, number: int) -> str:
    try:
        with closing(document[number - 1]) as page:
            text = page.get_textpage().get_text_range()
    except pdfium.PdfiumError:
        return "[This page is damaged.]"
    # PDFium joins a word that a line's end divides, and leaves U+FFFE where the hyphen was.
    return printable(text.replace("\ufffe", "-")).strip()
