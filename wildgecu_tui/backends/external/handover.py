"""Telling an external agent what it has not seen of the conversation."""

from typing import NamedTuple

from wildgecu_tui.backends.base import Json, prompt_text
from wildgecu_tui.backends.chat import wire
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import clip, encodable

ESCALATE = "escalate"  # the one lent tool that is run after the agent has ended
_MIN_CHARS = 200


class Briefing(NamedTuple):
    text: str
    images: list[tuple[str, str]]  # each a media type, and the data in base64


def resume_point(messages: list[Message], origin: str) -> tuple[Json, list[Message]]:
    """What the agent's last reply says of its own session, and the messages that are not in that session."""
    for index in reversed(range(len(messages))):
        last = messages[index]
        if last.origin == origin and last.opaque.get("session"):
            seen = {call.id for call in last.calls if call.name != ESCALATE}
            return last.opaque, [m for m in messages[index + 1 :] if m.call_id not in seen]
    return {}, messages


def briefing(unseen: list[Message], budget: int) -> Briefing:
    """The user's prompt, whole and once, with as much of what came before and after as the budget holds."""
    at = max((index for index, message in enumerate(unseen) if message.kind == "user"), default=-1)
    since = _latest(unseen[at + 1 :], budget)
    before = _latest(unseen[: max(at, 0)], budget - len(since))
    parts = [
        before
        and f"The conversation so far, as far as you have not seen it:\n<earlier>\n{before}\n</earlier>",
        prompt_text(unseen[at]) if at >= 0 else "",
        since and f"The work on this request so far:\n<work>\n{since}\n</work>\nGo on from there.",
    ]
    text = encodable("\n\n".join(filter(None, parts))) or "Go on."
    images = wire.images(unseen[at]) if at >= 0 else []
    return Briefing(text, [(image.media_type, image.base64) for image in images])


def _latest(messages: list[Message], budget: int) -> str:
    """The newest messages that fit the budget, as text. If not all fit, each is cut to a third of it."""
    lines = [_line(message) for message in messages]
    if sum(map(len, lines)) > budget:
        lines = [clip(line, max(budget // 3, _MIN_CHARS)) for line in lines]
    kept: list[str] = []
    while lines and (budget := budget - len(lines[-1]) - 1) >= -1:
        kept.append(lines.pop())
    if lines:
        kept.append("[Earlier messages are left out.]")
    return "\n".join(reversed(kept))


def _line(message: Message) -> str:
    if message.kind == "tool":
        return f"{'failed call' if message.failed else 'result'}: {message.content}"
    calls = (f"[calls {call.name} {call.arguments}]" for call in message.calls)
    return f"{message.kind}: " + "\n".join(filter(None, [prompt_text(message), *calls]))
