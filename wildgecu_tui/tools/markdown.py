"""A web page as Markdown. It runs in a child process, so the engine never holds the parser."""

import re
import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_NOT_CONTENT = ["script", "style", "svg", "template", "iframe"]


def to_markdown(html: bytes, charset: str | None, url: str) -> str:
    sys.setrecursionlimit(20_000)  # tags that are never closed nest deeply
    soup = BeautifulSoup(html, "lxml", from_encoding=charset)
    for tag in soup.find_all(_NOT_CONTENT):
        tag.extract()
    for tag in soup.find_all(["a", "img"]):
        key = "href" if tag.name == "a" else "src"
        target = str(tag.attrs.pop(key, ""))
        if target and not target.startswith(("data:", "javascript:")):
            with suppress(ValueError):
                tag[key] = urljoin(url, target)
        elif key == "src":
            tag.replace_with(str(tag.get("alt", "")))
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    return re.sub(r"\n{3,}", "\n\n", converter.convert_soup(soup)).strip()
