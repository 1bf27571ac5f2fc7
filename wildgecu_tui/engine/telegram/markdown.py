"""From a model's Markdown to what Telegram can show."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from wildgecu_tui.engine.telegram.styled import Styled
from wildgecu_tui.text import printable

_PARSER = MarkdownIt("js-default")  # with tables and strikethrough; HTML stays text
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_WEB_ADDRESS = re.compile(r"https?://[\w-]+(\.[\w-]+)+(:\d+)?([/?#].*)?", re.IGNORECASE)


def from_markdown(markdown: str, title: str = "") -> Styled:
    markdown, out = printable(markdown), Styled()
    if title:
        out.add(printable(title), "bold").add("\n\n")
    start = len(out.text)
    try:
        _blocks(out, Node(_PARSER.parse(markdown)), "")
    except RecursionError:  # hundreds of asterisks in a row
        return from_markdown("", title).add(markdown)
    return out if out.text[start:].strip() else out.add(markdown)


def _blocks(out: Styled, parent: Node, indent: str) -> None:
    """Each line after the first begins with `indent`."""
    gap = "\n" if parent.type == "list_item" else "\n\n"
    for number, node in enumerate(parent.children):
        if number:
            out.add(gap + ("" if node.type in ("fence", "code_block", "table") else indent))
        _block(out, node, indent)


def _block(out: Styled, node: Node, indent: str) -> None:
    match node.type:
        case "fence" | "code_block":
            language = re.match(r"[\w+#-]{0,32}", node.info.strip(), re.ASCII)
            out.add(printable(node.content).rstrip("\n"), "pre", detail=language[0] if language else "")
        case "table":
            out.add(_table(node), "pre")
        case "bullet_list" | "ordered_list":
            for number, item in enumerate(node.children):
                mark = "•" if node.type == "bullet_list" else f"{number + int(node.attrs.get('start', 1))}."
                out.add(f"\n{indent}{mark} " if number else f"{mark} ")
                _blocks(out, item, indent + "    ")
        case "blockquote":
            _blocks(out.add("▎"), node, indent + "▎")
        case "hr":
            out.add("———")
        case _:
            _inline(out, node, indent, frozenset({"bold"} if node.type == "heading" else ()), "")


def _inline(out: Styled, parent: Node, indent: str, styles: frozenset[str], url: str) -> None:
    """Each run of text gets all its styles, so no two overlap in a way that Telegram forbids."""
    for node in parent.children:
        match node.type:
            case "softbreak" | "hardbreak":
                out.add("\n" + indent)
            case "code_inline" if not url:
                out.add(printable(node.content), "code")
            case "text" | "text_special" | "code_inline":
                out.add(printable(node.content), *sorted(styles), detail=url)
            case "link" | "image":
                _link(out, node, indent, styles)
            case kind:
                _inline(out, node, indent, styles | {_STYLES[kind]} if kind in _STYLES else styles, url)


def _link(out: Styled, node: Node, indent: str, styles: frozenset[str]) -> None:
    address, start = str(node.attrs.get("href") or node.attrs.get("src") or ""), len(out.text)
    opens = _WEB_ADDRESS.fullmatch(address)
    if opens:
        _inline(out, node, indent, styles | {"text_link"}, address)
    else:
        _inline(out, node, indent, styles - {"text_link"}, "")
    label = out.text[start:]
    if not label.strip():
        out.add(address)
    elif not opens and address.removeprefix("mailto:") not in label:
        out.add(f" ({address})")


def _table(table: Node) -> str:
    def cell_text(cell: Node) -> str:
        out = Styled()
        _inline(out, cell, "", frozenset(), "")
        links = dict.fromkeys(span.detail for span in out.spans if span.detail not in out.text)
        return out.text + "".join(f" ({link})" for link in links)

    rows = [[cell_text(cell) for cell in row.children] for part in table.children for row in part.children]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
