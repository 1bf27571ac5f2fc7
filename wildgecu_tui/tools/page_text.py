"""A downloaded page, feed or plain file as text."""

import codecs
import re
from contextlib import suppress

import webencodings

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.schedule import user_time
from wildgecu_tui.tools.child import in_child
from wildgecu_tui.tools.documents import READABLE
from wildgecu_tui.tools.download import Page

_CONVERT_SECONDS = 60
_START = 8192
_IN_HTML = re.compile(rb"""<meta\s[^>]*charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
# How XML, CSS and source files declare their encoding.
_AT_THE_TOP = re.compile(
    rb"""(?:\s*<\?xml\s[^>]*encoding\s*=\s*["']|@charset "|(?:#.*\n)?#.*\bcoding[:=][ \t]*)([\w.:-]+)"""
)
_FEED = re.compile(r"(?>\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*+<(rss|feed|rdf:RDF[^>]*/rss/)", re.DOTALL)


async def page_text(page: Page, config: Config) -> str:
    is_html = "html" in page.media_type
    encoding = _named_encoding(page, is_html=is_html)
    text: str = webencodings.decode(page.body, encoding or "utf-8")[0]  # a byte order mark overrules it
    if _FEED.match(text[:_START]):
        feed = {"xml": text, "url": page.url, "zone": str(user_time(config).tzinfo)}
        return await in_child("wildgecu_tui.tools.feed:to_text", feed, _CONVERT_SECONDS)
    if is_html:
        html, charset = (text.encode(), "utf-8") if encoding else (page.body, None)
        arguments = {"html": html, "charset": charset, "url": page.url}
        return await in_child("wildgecu_tui.tools.markdown:to_markdown", arguments, _CONVERT_SECONDS)
    if "\0" in text[:_START]:
        raise UserError(f"This is {page.media_type or 'binary'} ({len(page.body):,} bytes), not {READABLE}.")
    return text


def _named_encoding(page: Page, *, is_html: bool) -> webencodings.Encoding | None:
    """The encoding that the server names, or else the page itself.

    Names such as latin1 mean what they mean to a browser.
    """
    start = page.body[:_START]
    own = _AT_THE_TOP.match(start) or (_IN_HTML.search(start) if is_html else None)
    label = page.charset or (own[1].decode() if own else "")
    if not page.charset and label.lower().startswith("utf-16"):
        label = "utf-8"  # in true UTF-16, the name could not have been read as ASCII
    if not label:
        return None
    with suppress(LookupError, ValueError):
        return webencodings.lookup(label) or webencodings.Encoding(label, _python_codec(label))
    if is_html:
        return None
    raise UserError(f"The page is in an unknown encoding, '{label}'.")


def _python_codec(label: str) -> codecs.CodecInfo:
    b" ".decode(label, "replace")  # refuses the codecs that are not for text, such as zlib
    return codecs.lookup(label)
