"""Markdown that arrives in pieces, cut into blocks so that only the last is ever drawn again."""

from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.tui.drawing.lines import Block, Line

_FENCE = lazy_pattern(r"(\s*(?:[-*+] +|\d+[.)] +)?)(`{3,}(?=[^`]*$)|~{3,})")
_ITEM = lazy_pattern(r"[-*+] |\d+[.)] ")
_LONG_LINES = 40
_MOST_LINES = 120


class ProseBlock(Block):
    def __init__(self, *, gap: bool) -> None:
        super().__init__(gap=gap)
        self.rows: list[str] = []
        self.partial = ""  # the row that is still arriving

    def draw(self, width: int) -> list[Line]:
        from wildgecu_tui.tui.drawing.markdown import draw_markdown

        return draw_markdown("\n".join([*self.rows, self.partial]), width)


class Prose:
    """Cuts the Markdown that is written to it into blocks, and adds them to the end of `blocks`."""

    def __init__(self, blocks: list[Block], *, gap: bool = True) -> None:
        self._blocks = blocks
        self._open = self._begin(gap=gap)
        self._fence = ""  # the marks that will close the code that is open
        self._opening = ""  # the row that opened it, unless it is inside a list
        self._ended = False  # the next row at the margin begins a new block

    def write(self, text: str) -> None:
        *rows, partial = (self._open.partial + text).split("\n")
        self._open.partial = ""
        self._open.invalidate()
        for row in rows:
            self._add(row.removesuffix("\r"))
        self._open.partial = partial

    def _add(self, row: str) -> None:
        if self._fence:
            self._add_code(row)
        elif not row.strip():
            self._ended = bool(self._open.rows)
        else:
            self._add_text(row)
        self._open.rows.append(row)
        self._open.height = len(self._open.rows) + 1

    def _add_text(self, row: str) -> None:
        if self._ended and not row[0].isspace():
            in_list = _ITEM.match(row) and any(map(_ITEM.match, self._open.rows))
            self._open = self._open if in_list else self._begin(gap=True)
        if len(self._open.rows) > _LONG_LINES and _ITEM.match(row):
            self._open = self._begin(gap=False)
        elif len(self._open.rows) > _MOST_LINES and not row[0].isspace():
            header = [earlier for earlier in self._open.rows if earlier[:1] == row[0] == "|"][:2]
            self._open = self._begin(gap=bool(header))
            self._open.rows += header  # A table that is cut in two repeats its header.
        self._ended = False
        if fence := _FENCE.match(row):
            self._fence, self._opening = fence[2], "" if fence[1] else row

    def _add_code(self, row: str) -> None:
        rows, marks = self._open.rows, row.strip()
        if marks.startswith(self._fence) and not marks.strip(self._fence[0]):
            if not (self._opening and row.startswith("    ")):
                self._fence, self._ended = "", True
        elif self._opening and len(rows) > _LONG_LINES:
            # Long code is cut between two definitions if possible, since highlighting restarts at the cut.
            between = not rows[-1].strip() and row[:1].strip()
            if between or len(rows) > _MOST_LINES:
                self._open = self._begin(gap=False)
                self._open.rows.append(self._opening)

    def _begin(self, *, gap: bool) -> ProseBlock:
        self._blocks.append(block := ProseBlock(gap=gap))
        return block
