"""From what happened in a session, however it broke off, to what the strictest provider accepts."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import clip

NO_RESULT = "The call was interrupted, so its outcome is unknown. It may or may not have taken effect."
_NO_REPLY = "(This turn ended without a reply.)"
# By topic, the notices that tell a model what the user did between two prompts.
_MEANWHILE = {
    "undo": "[The user changed files with undo or redo. Read them again before you rely on them.\n{}]\n\n",
    "command": "[The user ran a command of their own:\n{}]\n\n",
}
_IMAGE_TOKENS = 1_500


def current(messages: list[Message]) -> list[Message]:
    """What a model goes on from: the latest summary, and the conversation that it does not cover."""
    summary = [message for message in messages if message.kind == "summary"][-1:]
    covered = summary[0].covers if summary else 0
    said: list[Message] = []
    meanwhile = ""
    for message in [message for message in messages if message.id > covered]:
        if message.kind == "notice" and message.topic in _MEANWHILE:
            meanwhile += _MEANWHILE[message.topic].format(message.content)
        elif message.kind == "user" and meanwhile:
            # What the user did meanwhile is joined to the next prompt, so that the roles alternate.
            said.append(replace(message, content=meanwhile + message.content))
            meanwhile = ""
        elif message.kind in ("user", "assistant", "tool"):
            said.append(message)
    return summary + said


def for_model(messages: list[Message]) -> list[Message]:
    """The messages as the strictest provider accepts them.

    Roles alternate, every call has its result right behind it, and no message is empty.
    """
    valid: list[Message] = []
    for message, results in _exchanges(current(messages)):
        if message.kind == "summary":
            valid.append(Message("user", f"A summary of our conversation so far:\n\n{message.content}"))
        elif message.kind == "user":
            _add_prompt(valid, message)
        else:
            _add_reply(valid, message, results)
    return valid


class ModelView:
    """Gives `for_model` of a list that only grows. One more step of a turn costs only that step."""

    def __init__(self) -> None:
        self._source: list[Message] = []
        self._seen = 0
        self._valid: list[Message] = []
        self._tokens = 0

    def of(self, messages: list[Message]) -> list[Message]:
        self._follow(messages)
        return list(self._valid)

    def size(self, messages: list[Message], overhead: int) -> int:
        """The tokens of the next request: by the provider's last count where that still holds, else rough."""
        self._follow(messages)
        return max(overhead + self._tokens, _counted(messages))

    def _follow(self, messages: list[Message]) -> None:
        if messages is not self._source:
            self._source, self._seen, self._valid, self._tokens = messages, 0, [], 0
        new = [it for it in messages[self._seen :] if it.kind != "notice"]
        if new and self._valid and _is_one_step(new):
            _add_reply(self._valid, new[0], new[1:])
            self._tokens += tokens(new)
        elif new:
            self._valid = for_model(messages)
            self._tokens = tokens(current(messages))
        self._seen = len(messages)


def open_calls(messages: list[Message]) -> list[Call]:
    """The calls of the last reply that have no result, if nothing has been said since."""
    answered: list[str] = []
    for message in reversed(messages):
        if message.kind == "tool":
            answered.append(message.call_id)
        elif message.kind in ("user", "assistant"):
            return [call for call in message.calls if call.id not in answered]
    return []


def tokens(messages: Iterable[Message], *texts: str) -> int:
    """A rough count of tokens. It goes by bytes and not characters, since other scripts take more tokens."""
    parts, images = list(texts), 0
    for message in messages:
        parts.append(message.content)
        for call in message.calls:
            parts.append(call.arguments)
        for file in message.attachments:
            parts.append(file.text)
            images += bool(file.image_url)
    return len("".join(parts).encode(errors="replace")) // 4 + 2 * len(parts) + images * _IMAGE_TOKENS


def message_tokens(message: Message) -> int:
    return tokens([message])


def size(messages: list[Message], overhead: int = 0) -> int:
    return ModelView().size(messages, overhead)


def as_text(message: Message, limit: int) -> str:
    """One message, for a model that reads about a conversation and takes no part in it."""
    calls = (f"[calls {call.name} {clip(call.arguments, 500)}]" for call in message.calls)
    files = (f"[attached {file.name}]\n{file.text}" for file in message.attachments)
    return f"{message.kind}: " + clip("\n".join([message.content, *calls, *files]).strip(), limit)


def _counted(messages: list[Message]) -> int:
    """The provider's last count, and a rough one of what came after it. 0 if a summary has outdated it."""
    for index in reversed(range(len(messages))):
        if messages[index].kind == "summary":
            break
        if messages[index].context_tokens:
            return messages[index].context_tokens + tokens(current(messages[index + 1 :]))
    return 0


def _exchanges(messages: list[Message]) -> list[tuple[Message, list[Message]]]:
    """Each message that is no tool result, with the results that came before the next prompt."""
    exchanges: list[tuple[Message, list[Message]]] = []
    for message in messages:
        if message.kind != "tool":
            exchanges.append((message, []))
            continue
        for earlier, results in reversed(exchanges):
            if earlier.kind != "assistant":
                break
            if any(call.id == message.call_id for call in earlier.calls):
                results.append(message)
                break
    return exchanges


def _is_one_step(messages: list[Message]) -> bool:
    reply, *results = messages
    ids = {call.id for call in reply.calls}
    return reply.kind == "assistant" and all(it.kind == "tool" and it.call_id in ids for it in results)


def _add_reply(valid: list[Message], message: Message, results: list[Message]) -> None:
    if valid and (message.content.strip() or message.calls):
        reply = replace(message, calls=[_sendable(call) for call in message.calls])
        if valid[-1].kind == "assistant":
            reply.content = f"{valid.pop().content}\n\n{reply.content}".strip()
        valid += [reply, *(_result(call, results) for call in message.calls)]


def _add_prompt(valid: list[Message], prompt: Message) -> None:
    if not prompt.content.strip():
        return
    last = valid[-1] if valid else None
    if last and last.kind == "user" and last.content == prompt.content and not prompt.steers:
        valid.pop()  # a retry
    elif last and last.kind != "assistant":
        broke_off = last.id and not (last.report or prompt.report or prompt.steers)
        valid.append(Message("assistant", _NO_REPLY if broke_off else "Noted."))
    valid.append(prompt)


def _sendable(call: Call) -> Call:
    try:
        msgspec.json.decode(call.arguments, type=dict)
    except (msgspec.DecodeError, RecursionError):
        call = replace(call, arguments="{}")
    name = "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in call.name[:64])
    return replace(call, name=name or "unnamed")


def _result(call: Call, results: list[Message]) -> Message:
    found = next((result for result in results if result.call_id == call.id), None)
    if found is None:
        return Message("tool", NO_RESULT, call_id=call.id, failed=True)
    results.remove(found)  # two calls can share an id
    return found if found.content.strip() else replace(found, content="(no output)")
