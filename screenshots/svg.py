"""A screen as an SVG that looks the same whatever fonts its reader has.

Textual's own export needs a web font, which GitHub does not load. Here borders and blocks are shapes,
and each run of text is fitted to its cells.
"""

import re
from collections import defaultdict
from html import escape
from itertools import groupby

from rich.cells import cell_len

WIDTH, HEIGHT = 9, 20  # of a cell
_MARGIN, _BAR = 12, 36
_FONTS = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono',monospace"
_RUN = re.compile(r"[!-~]+(?: [!-~]+)*|\S")
# Each starts at the cell's top left corner.
_LINES = {
    "─": "m0 10h9",
    "╴": "m0 10h4.5",
    "│": "m4.5 0v20",
    "╭": "m4.5 20v-5.5q0 -4.5 4.5 -4.5",
    "╮": "m4.5 20v-5.5q0 -4.5 -4.5 -4.5",
    "╰": "m4.5 0v5.5q0 4.5 4.5 4.5",
    "╯": "m4.5 0v5.5q0 4.5 -4.5 4.5",
}
_BLOCKS = {  # top, width and height
    "▀": (0, WIDTH, HEIGHT / 2),
    "━": (8, WIDTH, 4),
    **{glyph: (HEIGHT * (1 - n / 8), WIDTH, HEIGHT * n / 8) for n, glyph in enumerate("▁▂▃▄▅▆▇█", 1)},
    **{glyph: (0, WIDTH * n / 8, HEIGHT) for n, glyph in enumerate("▏▎▍▌▋▊▉", 1)},
}


def as_svg(rows, theme, title):
    """`rows` holds the Rich segments of each line."""
    width = sum(segment.cell_length for segment in rows[0]) * WIDTH + 2 * _MARGIN
    height = len(rows) * HEIGHT + _BAR + _MARGIN
    canvas = _Canvas(theme)
    for y, row in enumerate(rows):
        canvas.add_row(row, y * HEIGHT)
    edge, faint = theme.variables["border-blurred"], theme.variables["text-disabled"]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{_FONTS}" font-size="15">',
        f"<title>{escape(title)}</title>",
        f'<rect x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="10" '
        f'fill="{theme.background}" stroke="{edge}"/>',
        *(f'<circle cx="{x}" cy="18" r="5.5" fill="{edge}"/>' for x in (26, 44, 62)),
        f'<text x="{width / 2:g}" y="22" font-size="12" text-anchor="middle" fill="{faint}">wildgecu</text>',
        f'<g transform="translate({_MARGIN} {_BAR})">',
        *canvas.elements(),
        "</g></svg>\n",
    ]
    return "\n".join(parts)


class _Canvas:
    def __init__(self, theme):
        self._theme = theme
        self._grounds, self._blocks, self._lines = (defaultdict(str) for _ in range(3))  # paths, by colour
        self._texts = []

    def add_row(self, segments, y):
        x = 0
        for (ink, ground, font), alike in groupby(segments, self._look):
            text = "".join(segment.text for segment in alike)
            if ground != self._theme.background:
                self._grounds[ground] += _box(x, y, cell_len(text) * WIDTH, HEIGHT)
            for run in _RUN.finditer(text):
                self._add_run(run[0], x + cell_len(text[: run.start()]) * WIDTH, y, ink, font)
            x += cell_len(text) * WIDTH

    def elements(self):
        for color, path in (*self._grounds.items(), *self._blocks.items()):
            yield f'<path fill="{color}" shape-rendering="crispEdges" d="{path}"/>'
        for color, path in self._lines.items():
            yield f'<path fill="none" stroke="{color}" stroke-width="1.2" d="{path}"/>'
        yield from self._texts

    def _look(self, segment):
        style = segment.style
        ink = style.color.get_truecolor().hex if style.color else self._theme.foreground
        ground = style.bgcolor.get_truecolor().hex if style.bgcolor else self._theme.background
        font = (
            ' font-weight="bold"' * bool(style.bold)
            + ' font-style="italic"' * bool(style.italic)
            + ' text-decoration="underline"' * bool(style.underline)
        )
        return (ground, ink, font) if style.reverse else (ink, ground, font)

    def _add_run(self, run, x, y, ink, font):
        if run in _LINES:
            self._lines[ink] += f"M{x} {y}{_LINES[run]}"
        elif run in _BLOCKS:
            top, width, height = _BLOCKS[run]
            self._blocks[ink] += _box(x, y + top, width, height)
        else:
            width = cell_len(run) * WIDTH
            place = f'x="{x}" textLength="{width}"'
            if len(run) == 1:  # a symbol can come from any font, and be of any width
                place = f'x="{x + width / 2:g}" text-anchor="middle"'
            self._texts.append(f'<text {place} y="{y + 15}" fill="{ink}"{font}>{escape(run, False)}</text>')


def _box(x, y, width, height):
    return f"M{x} {y:g}h{width:g}v{height:g}h{-width:g}z"
