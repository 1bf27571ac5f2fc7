"""Whether a conversation holds text from outside, and which addresses the model did not make up.

Such text can tell a model to put what it has read into an address, and to fetch that.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from wildgecu_tui.store.messages import Call, Message

_FROM_OUTSIDE = ("fetch_url", "web_search", "WebFetch", "WebSearch")
# After one of these, a file or a command's output may hold what the model put together.
_COMPOSING = ("bash", "write_file", "edit_file", "Bash", "Write", "Edit")


def holds_outside_text(messages: Iterable[Message]) -> bool:
    return any(outside for _, outside in _with_origin(messages))


def was_given(url: str, messages: Iterable[Message]) -> bool:
    """Whether the address stood whole in a prompt or a result before any model wrote it."""
    whole, exposed, composed = _pattern(url), False, False
    for message, outside in _with_origin(messages):
        if message.kind == "assistant":
            composed |= exposed and any(call.name in _COMPOSING for call in message.calls)
            if exposed and any(map(whole.search, (message.content, *map(_arguments, message.calls)))):
                return False
            continue
        if message.kind == "user":
            vouches = not (message.agent and (exposed or outside))
        else:  # an error can repeat its call, and a delegate's answer is a model's text
            vouches = message.kind == "tool" and not message.failed and not message.steps
            vouches = vouches and (outside or not composed)
        if vouches and any(map(whole.search, (message.content, *(a.text for a in message.attachments)))):
            return True
        exposed |= outside
    return False


def _with_origin(messages: Iterable[Message]) -> Iterator[tuple[Message, bool]]:
    """Each message, those of delegated work too, and whether its text came from outside."""
    names: dict[str, str] = {}
    for message in messages:
        yield from _with_origin(message.steps)
        names |= {call.id: call.name for call in message.calls}
        name = names.get(message.call_id, "")
        yield message, message.outside or name in _FROM_OUTSIDE or name.startswith("mcp__")


def _pattern(url: str) -> re.Pattern[str]:
    """The address as people write it: also without its scheme, its escapes or the slash after its host."""
    rest = url.partition("://")[2]
    forms = {rest, unquote(rest), rest.removesuffix("/") if rest.count("/") == 1 else rest}
    start = r"(?:(?<=://)|(?<![\w.@/=-]))"
    end = r"""(?=[.,;:!?*_)\]]*(?:[\s"'<>`#|\\]|$)|[)\]])"""
    return re.compile(f"{start}(?:{'|'.join(map(re.escape, forms))}){end}")


def _arguments(call: Call) -> str:
    """Without the escapes of JSON, behind which an address could hide."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(call.arguments), ensure_ascii=False)
    return call.arguments
