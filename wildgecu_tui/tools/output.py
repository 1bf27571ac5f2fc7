"""How much a tool gives the model at once, and how it says that there is more."""

from collections.abc import Iterable

from wildgecu_tui.text import encodable

MAX_CHARS = 40_000


def page_of_lines(lines: Iterable[str], offset: int, limit: int) -> str:
    """Up to `limit` lines, after skipping `offset`. It reads no further than it must."""
    page: list[str] = []
    size = 0
    for index, line in enumerate(lines):
        if index < offset:
            continue
        size += len(line) + 1
        if page and (len(page) == limit or size > MAX_CHARS):
            page.append(f"[Cut: there is more. Go on with offset={index}.]")
            break
        page.append(line)
    return encodable("\n".join(page))
