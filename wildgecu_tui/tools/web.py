"""Reading and searching the web."""

import asyncio

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.errors import UserError
from wildgecu_tui.text import clip, one_line, printable
from wildgecu_tui.tools.child import in_child
from wildgecu_tui.tools.output import MAX_CHARS
from wildgecu_tui.tools.tool import Context, Result, does

_CONVERT_SECONDS = 60
_SEARCH_RESULTS = 8


async def _locate(context: Context, action: Action, **_: object) -> Action:
    from wildgecu_tui.tools.download import locate

    return await locate(context.env, action)


@does("fetch", "url", _locate, basic=True)
async def fetch_url(context: Context, permit: Permit, url: str, offset: int = 0) -> Result:
    """Fetch a web page as Markdown."""
    from wildgecu_tui.tools.download import download

    page = await download(context, url, permit)
    if "html" in page.media_type:
        arguments = {"html": page.body, "charset": page.charset, "url": page.url}
        text: str = await in_child("wildgecu_tui.tools.markdown:to_markdown", arguments, _CONVERT_SECONDS)
    elif b"\0" in page.body[:8192] or page.media_type == "application/pdf":
        raise UserError(f"This is {page.media_type or 'binary'}, not text ({len(page.body):,} bytes).")
    else:
        try:
            text = page.body.decode(page.charset or "utf-8-sig", "replace")
        except LookupError as error:
            raise UserError(f"The page is in an unknown encoding, '{page.charset}'.") from error
    start = max(offset, 0)
    end = start + MAX_CHARS
    failed = page.status >= 400
    lines = [f"[HTTP {page.status} from {page.url}]"] if failed or page.url != url else []
    lines.append(printable(text[start:end]) or "[No text.]")
    if end < len(text):
        lines.append(f"[Cut at {end:,} of {len(text):,} characters. Go on with offset={end}.]")
    return Result("\n".join(lines), failed)


@does("look", "query", basic=True)
async def web_search(context: Context, _permit: Permit, query: str) -> str:
    """Search the web."""
    if not query.strip():
        raise UserError("The query is empty.")
    answer = await context.grounded_search(query) or await asyncio.to_thread(_search, query)
    return clip(answer, MAX_CHARS)


def _search(query: str) -> str:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        hits = DDGS(timeout=10).text(query, max_results=_SEARCH_RESULTS)
    except DDGSException as error:
        raise UserError(f"The search gave nothing: {one_line(str(error), 300)}") from error
    return "\n\n".join(f"{hit['title']}\n{hit['href']}\n{one_line(hit['body'], 600)}" for hit in hits)
