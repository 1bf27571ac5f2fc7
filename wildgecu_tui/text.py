"""Small text helpers that every layer shares."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, tzinfo
from typing import TypeVar

from wildgecu_tui.imports import lazy_pattern

T = TypeVar("T")


_CONTROL = lazy_pattern(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links and clipboard writes
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_NOT_PLAIN = lazy_pattern(r"[^\t\n -~]")
# Python counts these fillers and variation selectors as printable, but they leave no mark.
_BLANK = lazy_pattern(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_CUT = lazy_pattern(r"^\[… [\d,]+ characters cut …\]$", re.MULTILINE)


def printable(text: str) -> str:
    """The text without anything that a terminal would obey. Newlines and tabs stay."""
    return text if text.isprintable() else _CONTROL.sub("", text)


def visible(text: str) -> str:
    """The text with control and invisible characters spelled out, for what a user is asked to approve."""

    def spelled(match: re.Match[str]) -> str:
        shows = match[0].isprintable() and not _BLANK.match(match[0])
        return match[0] if shows else match[0].encode("unicode_escape").decode()

    return _NOT_PLAIN.sub(spelled, text)


def encodable(text: str) -> str:
    """The text without lone surrogates, which file names can hold but JSON and SQLite refuse."""
    return text.encode(errors="replace").decode()


def one_line(text: str, width: int = 80) -> str:
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def clip(text: str, limit: int) -> str:
    """The start and the end of a long text, saying how much is left out between them."""
    if len(text) <= limit:
        return text
    head = limit * 2 // 3
    return f"{text[:head]}\n[… {len(text) - limit:,} characters cut …]\n{text[len(text) - limit + head :]}"


def fenced(text: str, language: str = "") -> str:
    """A block of code in Markdown, which no backticks in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = text.rstrip("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def is_clipped(text: str) -> bool:
    """Whether `clip` left something out. No line of a diff can be mistaken for its mark."""
    return bool(_CUT.search(text))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest name, with a space before it, or nothing."""
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(seconds: float) -> str:
    """A length of time in its largest unit: 12s, 14m, 3h, 2d."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"


def binary_size(size: float) -> str:
    """A number of bytes: 812 B, 3.4 MiB, 256 GiB."""
    for unit, step in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= step:
            return f"{size / step:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:.0f} B"


def dollars(amount: float | None) -> str:
    """A cost. One that is not known is never shown as zero."""
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def iso(moment: float | None, zone: tzinfo | None = None) -> str | None:
    """ISO 8601 with an offset, by default this machine's."""
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).astimezone(zone).isoformat(timespec="seconds")


def is_web_address(text: str) -> bool:
    """Whether the text is an http or https URL with a host, and with a valid port if it names one."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_loopback_host(host: str) -> bool:
    """Whether a host's name or IP address means this machine."""
    from ipaddress import ip_address

    try:
        number = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return number.is_loopback or number.is_unspecified


def best_matches(query: str, items: Iterable[T], text: Callable[[T], str] = str) -> list[T]:
    """The items that hold the query's letters in order, the closest first. It takes linear time."""
    if not query:
        return list(items)
    query = query.lower()
    in_order = re.compile("".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in query))

    def rank(item: T) -> tuple[bool, bool, bool, int]:
        whole = text(item).lower()
        name = whole.rpartition("/")[2]
        return not name.startswith(query), query not in name, query not in whole, len(whole)

    return sorted((item for item in items if in_order.match(text(item).lower())), key=rank)
