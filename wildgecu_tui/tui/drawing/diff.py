"""A unified diff, coloured and numbered."""

from itertools import groupby, pairwise
from os.path import commonprefix

from textual.content import Content

from wildgecu_tui.imports import lazy_pattern
from wildgecu_tui.text import visible
from wildgecu_tui.tui.drawing.lines import Block, Line, fold, indent, shade

_HUNK = lazy_pattern(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_COLORS = {"+": "$success", "-": "$error"}
_BLOCK_ROWS = 100

Row = tuple[str, str, str]  # the line's number, its sign, and its text


class DiffBlock(Block):
    def __init__(self, rows: list[Row], digits: int, language: str | None = None) -> None:
        super().__init__(gap=False)
        self.height = len(rows)
        self._rows, self._digits, self._language = rows, digits, language

    def draw(self, width: int) -> list[Line]:
        lines = []
        for (number, sign, _), shown in zip(self._rows, self._texts(), strict=True):
            color = _COLORS.get(sign, "")
            gutter = Content.assemble((f" {number:>{self._digits}} ", "$text-disabled"), (f"{sign} ", color))
            row = indent(fold(shown, width - len(gutter)), Content(" " * len(gutter)), gutter)
            lines += shade(row, width, f"on {color} 12%" if color else "on $surface")
        return lines

    def _texts(self) -> list[Content]:
        # Invisible characters are spelled out, since the user may be asked to approve this diff.
        rows = [(number, sign, visible(text).expandtabs(4)) for number, sign, text in self._rows]
        texts = [
            Content.styled(text, _COLORS.get(sign, "") if n else "$text-muted") for n, sign, text in rows
        ]
        if self._language is None:
            return texts
        from wildgecu_tui.tui.drawing.code import highlight  # Pygments would slow the app's start.

        # Each side of each hunk is highlighted as code of its own, so that a string ends where it should.
        for is_hunk, hunk in groupby(range(len(rows)), lambda index: bool(rows[index][0])):
            indexes = list(hunk)
            for other in "+-" if is_hunk else "":
                side = [index for index in indexes if rows[index][1] != other]
                code = highlight("\n".join(rows[index][2] for index in side), self._language)
                for index, text in zip(side, code.split(allow_blank=True), strict=False):
                    texts[index] = text
        _mark_edits(rows, texts)
        return texts


def _mark_edits(rows: list[Row], texts: list[Content]) -> None:
    """Where lines were replaced one for one, mark the part of each that is different."""
    runs = [(sign, list(run)) for sign, run in groupby(range(len(rows)), lambda index: rows[index][1])]
    for (first, removed), (second, added) in pairwise(runs):
        if (first, second) != ("-", "+") or len(removed) != len(added):
            continue
        for pair in zip(removed, added, strict=True):
            lines = [rows[index][2] for index in pair]
            start = len(commonprefix(lines))  # noqa: RUF071
            end = len(commonprefix([line[start:][::-1] for line in lines]))  # noqa: RUF071
            if (lines[0][:start] + lines[0][len(lines[0]) - end :]).strip():
                for index, line in zip(pair, lines, strict=True):
                    style = f"on {_COLORS[rows[index][1]]} 22%"
                    texts[index] = texts[index].stylize(style, start, len(line) - end)


def diff_blocks(diff: str, language: str | None = None) -> list[Block]:
    """Given a language, even an empty one, the code keeps its own colours and edits in a line are marked."""
    rows = _rows(diff)
    digits = max((len(number) for number, _, _ in rows), default=0)
    starts = range(0, len(rows), _BLOCK_ROWS)
    return [DiffBlock(rows[start : start + _BLOCK_ROWS], digits, language) for start in starts]


def line_counts(added: int, removed: int) -> Content:
    counts = ((added, f"+{added:,}", "$success"), (removed, f"−{removed:,}", "$error"))
    return Content(" ").join(Content.styled(text, color) for count, text, color in counts if count)


def diff_summary(diff: str) -> Content:
    signs = [sign for _, sign, _ in _rows(diff)]
    return line_counts(signs.count("+"), signs.count("-"))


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
