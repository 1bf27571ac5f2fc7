"""Markdown as lines."""

from contextlib import suppress

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from textual.content import Content, Span

from wildgecu_tui.text import printable
from wildgecu_tui.tui.drawing.lines import Line, blank, fold, indent, plain, wrap

_DEEPEST = 100  # the parser drops all the text from where the nesting reaches this
_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST}).enable(["table", "strikethrough"])
_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline $secondary"}
_TASKS = {"[ ] ": "○ ", "[x] ": "✓ ", "[X] ": "✓ "}
_COLUMN_GAP = 3
_MOST_CHARS = 60_000


def draw_markdown(source: str, width: int) -> list[Line]:
    """Source that is too long, too deep or draws as nothing (a link's definition) shows as plain text."""
    lines = []
    if len(source) <= _MOST_CHARS:
        with suppress(RecursionError):
            tokens = _PARSER.parse(printable(source))
            if all(token.level < _DEEPEST - 1 for token in tokens):
                lines = _stack(SyntaxTreeNode(tokens).children, width)
    return lines or (fold(plain(source.strip()), width) if source.strip() else [])


def _stack(nodes: list[SyntaxTreeNode], width: int, *, tight: bool = False) -> list[Line]:
    lines: list[Line] = []
    for node in nodes:
        if lines and not tight:
            lines.append(blank())
        lines += _block(node, max(width, 8))
    return lines


def _block(node: SyntaxTreeNode, width: int) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(_inline(node).stylize_before("bold $primary" if node.tag <= "h2" else "bold"), width)
        case "fence" | "code_block":
            from wildgecu_tui.tui.drawing.code import draw_code

            return draw_code(node.content.removesuffix("\n"), node.info.strip().partition(" ")[0], width)
        case "bullet_list" | "ordered_list":
            return _list(node, width)
        case "blockquote":
            lines = _stack(node.children, width - 2)
            for line in lines:
                line.content = line.content.stylize_before("italic $text-muted")
            return indent(lines, Content.styled("│ ", "$text-disabled"))
        case "table":
            return _table(node, width)
        case "hr":
            return [Line(Content.styled("─" * width, "$border-blurred"))]
        case _:
            return wrap(_inline(node), width)


def _list(node: SyntaxTreeNode, width: int) -> list[Line]:
    lines = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = "• " if node.type == "bullet_list" else f"{number}. "
        if (words := _first_words(item)) and words.content[:4] in _TASKS:
            marker, words.content = _TASKS[words.content[:4]], words.content[4:]
        body = _stack(item.children, width - len(marker), tight=True) or [blank()]
        body = indent(body, Content(" " * len(marker)), Content.styled(marker, "$primary"))
        body[0].start = 0
        lines += body
    return lines


def _first_words(item: SyntaxTreeNode) -> Token | None:
    while item.children:
        item = item.children[0]
    return item.token if item.type == "text" else None


def _table(node: SyntaxTreeNode, width: int) -> list[Line]:
    rows = [[_inline(cell) for cell in row.children] for part in node.children for row in part.children]
    rows[0] = [cell.stylize_before("bold") for cell in rows[0]]
    widths = [max(1, *(cell.cell_length for cell in column)) for column in zip(*rows, strict=True)]
    room = width - _COLUMN_GAP * (len(widths) - 1)
    if room < 4 * len(widths) and room < sum(widths):  # The columns do not fit, so rows become paragraphs.
        return [line for row in rows for line in wrap(Content(" │ ").join(row), width)]
    cap = next(cap for cap in range(room, 0, -1) if sum(min(size, cap) for size in widths) <= room)
    widths = [min(size, cap) for size in widths]
    right = ["right" in str(cell.attrs.get("style")) for cell in node.children[0].children[0].children]
    gap, lines = Content(" " * _COLUMN_GAP), []
    for row in rows:
        cells = [[line.content for line in wrap(cell, size)] for cell, size in zip(row, widths, strict=True)]
        for y in range(max(map(len, cells))):
            parts = (cell[y] if y < len(cell) else Content() for cell in cells)
            lines.append(Line(gap.join(map(_align, parts, widths, right))))
        if row is rows[0]:
            lines.append(Line(gap.join(Content.styled("─" * size, "$text-disabled") for size in widths)))
    return lines


def _align(text: Content, width: int, right: bool) -> Content:
    room = max(0, width - text.cell_length)
    return text.pad_left(room) if right else text.pad_right(room)


def _inline(node: SyntaxTreeNode) -> Content:
    text, spans = "", []

    def add(part: SyntaxTreeNode) -> None:
        nonlocal text
        start = len(text)
        if part.type in ("softbreak", "hardbreak"):
            text += "\n"
        elif part.type in ("text", "code_inline"):
            text += printable(part.content).replace("\t", "    ")  # `&#27;` spells a control character.
        for child in part.children:
            add(child)
        if style := "$secondary" if part.type == "code_inline" else _INLINE_STYLES.get(part.type):
            spans.append(Span(start, len(text), style))
        if part.type in ("link", "image"):
            # The address is shown, so that a link cannot pass for another.
            address = str(part.attrs.get("href") or part.attrs.get("src") or "")
            if address and address.removeprefix("mailto:") != text[start:]:
                spans.append(Span(len(text), len(text) + len(address) + 3, "$text-muted"))
                text += f" ({address})"

    add(node)
    return Content(text, spans)
