"""Text with its styles beside it. Telegram then parses nothing, so no text can break a message."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

MAX_UNITS = 4000  # of 4,096, leaving room for a line that an edit adds
MAX_SPANS = 100  # Telegram ignores the rest


class Span(NamedTuple):
    start: int
    end: int
    style: str  # an entity type of the Bot API
    detail: str = ""  # a link's address, or a code block's language


@dataclass
class Styled:
    text: str = ""
    spans: list[Span] = field(default_factory=list)  # in order of their starts

    def add(self, text: str, *styles: str, detail: str = "") -> Self:
        start, self.text = len(self.text), self.text + text
        self.spans += [Span(start, len(self.text), style, detail) for style in styles if text]
        return self

    def split(self) -> list["Styled"]:
        """Parts that each fit in a message. A style that is cut goes on in the next part."""
        parts, start = [], 0
        while start < len(self.text):
            end = self._part_end(start)
            if part := self._slice(start, end):
                parts.append(part)
            start = end
        return parts

    def _part_end(self, start: int) -> int:
        head = self.text[start : start + MAX_UNITS].encode("utf-16-le")[: 2 * MAX_UNITS]
        end = start + len(head.decode("utf-16-le", errors="ignore"))  # drops half a surrogate pair
        spans = [span for span in self.spans if span.end > start and span.start < end]
        if len(spans) > MAX_SPANS:
            end = spans[MAX_SPANS].start
        if end == len(self.text):
            return end
        gaps = (self.text.rfind(gap, (start + end) // 2, end) for gap in ("\n\n", "\n", " "))
        return next((gap + 1 for gap in gaps if gap >= 0), end)

    def _slice(self, start: int, end: int) -> "Styled | None":
        text = self.text[start:end].lstrip("\n")
        start, text = end - len(text), text.rstrip()
        end = start + len(text)
        spans = [
            span._replace(start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in self.spans
            if span.end > start and span.start < end
        ]
        return Styled(text, spans) if text else None


def units(text: str) -> int:
    """The length as Telegram counts it, in UTF-16."""
    return len(text.encode("utf-16-le")) // 2
