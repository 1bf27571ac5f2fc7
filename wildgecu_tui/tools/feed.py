"""An RSS or Atom feed as its title and its entries. It runs in a child process, as the page parser does."""

import io
from calendar import timegm
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import feedparser
from bs4 import BeautifulSoup

from wildgecu_tui.text import one_line

_SUMMARY_CHARS = 600


def to_text(xml: str, url: str, zone: str) -> str:
    # Given anything but a stream, the parser would take it for an address or a path, and open that.
    headers = {"content-location": url, "content-type": "application/xml; charset=utf-8"}
    parsed = feedparser.parse(io.BytesIO(xml.encode()), response_headers=headers)
    head = _lines(f"# {_plain(parsed.feed, 'title') or url}", _plain(parsed.feed, "subtitle"))
    entries = [_entry(entry, ZoneInfo(zone)) for entry in parsed.entries]
    return "\n\n".join([head, *(entries or ["[The feed has no entries.]"])])


def _entry(entry: Any, zone: ZoneInfo) -> str:
    when = ""
    if moment := entry.get("published_parsed") or dict(entry).get("updated_parsed"):
        with suppress(ValueError, OverflowError):
            when = datetime.fromtimestamp(timegm(moment), zone).isoformat(timespec="minutes")
    links = [entry.get("link"), *(enclosure.get("href") for enclosure in entry.get("enclosures", ()))]
    facts = " · ".join(filter(None, [when, one_line(entry.get("author", "")), *links]))
    return _lines(f"## {_plain(entry, 'title') or 'Untitled'}", facts, _plain(entry, "summary"))


def _plain(item: Any, key: str) -> str:
    text = item.get(key, "")
    if item.get(f"{key}_detail", {}).get("type") != "text/plain":
        soup = BeautifulSoup(f"<div>{text}</div>", "lxml")
        for tag in soup.find_all(["p", "div", "br", "li", "td", "h1", "h2", "h3", "h4"]):
            tag.insert_after(" ")
        text = soup.get_text()
    return one_line(text, _SUMMARY_CHARS)


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
