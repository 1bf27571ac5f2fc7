"""Reading and searching the web."""

import asyncio
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.env import variables
from wildgecu_tui.text import clip, one_line, printable
from wildgecu_tui.tools import documents
from wildgecu_tui.tools.output import MAX_CHARS
from wildgecu_tui.tools.tool import Context, Result, does

_SEARCH_RESULTS = 8


async def _locate(context: Context, action: Action, **_: object) -> Action:
    from wildgecu_tui.tools.download import locate

    return await locate(variables(context.home, context.env), action)


@does("fetch", "url", _locate, basic=True)
async def fetch_url(context: Context, permit: Permit, url: str, offset: int = 0, column: int = 0) -> Result:
    """Fetch a web page, feed, PDF or image."""
    from wildgecu_tui.tools.download import download
    from wildgecu_tui.tools.page_text import page_text

    async with nullcontext() if permit.action.public else context.permissions.processes.reachable():
        page = await download(context, url, permit)
    if documents.image_type(page.body):
        result = Result.of_image(documents.as_image(page.url, page.body))
    elif documents.is_pdf(page.body):
        result = Result(await documents.pdf_text(page.url, page.body, max(offset, 1), column=max(column, 0)))
    else:
        result = Result(_part(await page_text(page, context.config), max(offset, 0)))
    result.failed = page.status >= 400
    if result.failed or page.url != url:
        result.text = f"[HTTP {page.status} from {page.url}]\n{result.text}"
    return result


def _part(text: str, start: int) -> str:
    end = start + MAX_CHARS
    cut = f"\n[Cut at {end:,} of {len(text):,} characters. Go on with offset={end}.]"
    return (printable(text[start:end]) or "[No text.]") + (cut if end < len(text) else "")


@does("look", "query", basic=True)
async def web_search(context: Context, _permit: Permit, query: str) -> str:
    """Search the web."""
    if not query.strip():
        raise UserError("The query is empty.")
    env = variables(context.home, context.env)
    answer = await context.grounded_search(query) or await asyncio.to_thread(_search, query, env)
    return clip(answer, MAX_CHARS)


def _search(query: str, env: Mapping[str, str]) -> str:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    from wildgecu_tui import network

    settings = {
        "proxy": network.proxy_for("https://duckduckgo.com", env),
        "verify": network.certificate_file(env),
    }
    chosen: dict[str, Any] = {key: value for key, value in settings.items() if value}
    try:
        engines = DDGS(timeout=10, **chosen)
        hits = engines.text(query, max_results=_SEARCH_RESULTS)
    except DDGSException as error:
        raise UserError(f"The search gave nothing: {one_line(str(error), 300)}") from error
    return "\n\n".join(f"{hit['title']}\n{hit['href']}\n{one_line(hit['body'], 600)}" for hit in hits)
