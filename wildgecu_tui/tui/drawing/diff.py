"""A unified diff, coloured and numbered."""

import re

from textual.content import Content

from wildgecu_tui.text import visible
from wildgecu_tui.tui.drawing.lines import Block, Line, fold, indent, shade

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_COLORS = {"+": "$success", "-": "$error"}
_BLOCK_ROWS = 100

Row = tuple[str, str, str]  # the line's number, its sign, and its text


class DiffBlock(Block):
    def __init__(self, rows: list[Row], digits: int) -> None:
        super().__init__(gap=False)
        self.height = len(rows)
        self._rows, self._digits = rows, digits

    def draw(self, width: int) -> list[Line]:
        lines = []
        for number, sign, text in self._rows:
            color = _COLORS.get(sign, "")
            gutter = Content.assemble((f" {number:>{self._digits}} ", "$text-disabled"), (f"{sign} ", color))
            # Nothing is hidden here: this may be what the user is asked to approve.
            shown = Content.styled(visible(text).expandtabs(4), color if number else "$text-muted")
            row = indent(fold(shown, width - len(gutter)), Content(" " * len(gutter)), gutter)
            lines += shade(row, width, f"on {color} 12%" if color else "on $surface")
        return lines


def diff_blocks(diff: str) -> list[Block]:
    rows = _rows(diff)
    digits = max((len(number) for number, _, _ in rows), default=0)
    return [
        DiffBlock(rows[start : start + _BLOCK_ROWS], digits) for start in range(0, len(rows), _BLOCK_ROWS)
    ]


def diff_summary(diff: str) -> Content:
    signs = [sign for _, sign, _ in _rows(diff)]
    return Content(" ").join(
        Content.styled(f"{sign}{signs.count(sign)}", color)
        for sign, color in _COLORS.items()
        if sign in signs
    )


def _rows(diff: str) -> list[Row]:
    rows: list[Row] = []
    old = new = 0
    for line in diff.replace("\r\n", "\n").removesuffix("\n").split("\n") if diff else ():
        sign, text = line[:1], line[1:]
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            rows += [("", " ", "⋯")] if rows else []
        elif not rows and not old + new and line.startswith(("--- ", "+++ ")):
            continue
        elif sign in ("+", "-", " "):
            rows.append((str(old if sign == "-" else new), sign, text))
            old, new = old + (sign != "+"), new + (sign != "-")
        else:
            rows.append(("", " ", line))
    return rows
