"""Sending to `notify_urls`. All of it blocks, and loading apprise takes a second, so call it in a thread."""

import re
import threading
from typing import TYPE_CHECKING

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import needed

if TYPE_CHECKING:
    from apprise import Apprise

_SEND_SECONDS = 30
_loading = threading.Lock()


def label(number: int, url: str) -> str:
    """A name for the URL that is safe to show. Any part after its scheme may be a key."""
    scheme = re.match(r"\s*([A-Za-z0-9]{2,24})://", url)
    return f"notify_urls {number}" + (f" ({scheme[1]})" if scheme else "")


def target(url: str) -> "Apprise":
    url = needed(url).strip()
    with _loading:
        from apprise import Apprise

        services = Apprise()
        if services.add(url):
            return services
    if url.lower().startswith("http"):
        raise UserError(
            "A plain web address names no service. For a webhook, begin it with jsons:// or json://."
        )
    raise UserError("Apprise cannot read this URL. Write it as the Apprise docs show for that service.")


def send(url: str, title: str, body: str, *, failure: bool, if_cut: str = "") -> None:
    """Send one notification. `if_cut` is put first where the service may cut the end off the text."""
    services = target(url)
    from apprise import NotifyFormat, NotifyType, OverflowMode

    for service in services:
        # Escaping makes a text longer, and some services count bytes.
        too_long = len(f"{title}{body}".encode()) > service.body_maxlen * 0.8
        if if_cut and (too_long or 0 < service.body_max_line_count <= body.count("\n")):
            body = f"{if_cut}\n\n{body}"
        # In this mode the service would refuse a long text.
        if service.overflow_mode == OverflowMode.UPSTREAM:
            service.overflow_mode = OverflowMode.TRUNCATE
    kind = NotifyType.FAILURE if failure else NotifyType.SUCCESS
    # The body is sent as text, so that a model's HTML is escaped for the services that show HTML.
    with services.notify(body, title, kind, NotifyFormat.TEXT, timeout=_SEND_SECONDS) as result:
        if result:
            return
        said = " ".join(entry.message for entry in result.logs())
    # Apprise's own words can quote parts of the URL, so only the facts are passed on.
    if status := re.search(r"error=(\d{3})\b", said):
        raise UserError(f"The service answered with HTTP {status[1]}. Check the URL and its key.")
    raise UserError("The service did not answer, or did not take it. Check the network and the URL.")
