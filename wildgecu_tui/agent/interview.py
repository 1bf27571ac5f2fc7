"""One turn of the interview in which an agent finds out who it is to be."""

import re
from collections.abc import Mapping
from contextlib import aclosing
from string import Template

from wildgecu_tui.agent.caller import Caller
from wildgecu_tui.agent.prompt import instructions
from wildgecu_tui.home.files import read_text
from wildgecu_tui.home.models import Model
from wildgecu_tui.home.souls import DESCRIPTION_CHARS, FORM, SoulDraft
from wildgecu_tui.protocol.events import Chunk, Emit, Notice, Progress
from wildgecu_tui.protocol.setup import MOST_EXCHANGES, AskInterviewer, InterviewReply, improvise
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import one_line

_OPENING = "Hello. Greet me in one sentence, then ask your first question."
_FINISH = "That is all. Write your soul now, in <new_soul>, in the language of my answers."
_MAX_TOKENS = 4096  # room to reason, and then for a soul
_RAMBLING_CHARS = 900
_SHORTEST_SOUL = 40

_SOUL = r"new\\?[_ -]?soul"
_ANY_TAG = re.compile(rf"(```\w*\s*)?<\s*/?\s*({_SOUL}|description|first_job)\b", re.IGNORECASE)
_MAYBE_TAG = re.compile(r"(`{1,3}\w*\s*)?(<[\w\s/\\-]{0,16})?\Z")
_FENCE = re.compile(r"\A```\w*\n(.*)\n```\Z", re.DOTALL)
_HEADING_OR_ITEM = re.compile(r"^ *[#*-]", re.MULTILINE)
_QUESTION_MARK = re.compile(r"[?？؟]|[\u0370-\u03ff];")  # Greek asks with a semicolon


async def take_turn(caller: Caller, model: Model, ask: AskInterviewer, emit: Emit) -> InterviewReply:
    """The interviewer's next reply, which is always a question or a draft, however weak the model is."""
    finishing = ask.finish or len(ask.exchanges) >= MOST_EXCHANGES
    system = _system_prompt(caller, ask)
    request = caller.request(system, _messages(ask, finishing), max_tokens=_MAX_TOKENS)
    reply, shown = "", ""
    async with aclosing(caller.stream(model, request)) as stream:
        async for piece in stream:
            if isinstance(piece, Notice):
                emit(piece)
            if not isinstance(piece, Chunk):
                continue
            reply += piece.content
            spoken = _spoken(reply, whole=False)
            if not finishing and len(spoken) > len(shown):
                emit(Chunk(spoken[len(shown) :]))
                shown = spoken
            if soul := _between(_SOUL, reply):
                emit(Progress("Writing its soul", len(soul.split())))
            elif len(spoken) > _RAMBLING_CHARS:
                reply += "…"
                break

    if ask.exchanges and (draft := _draft(reply)):
        return InterviewReply(draft=draft)
    if finishing:
        return improvise(ask.name, ask.exchanges, ask.soul)
    question = _spoken(reply, whole=True)
    if not _QUESTION_MARK.search(question):
        if len(ask.exchanges) >= len(FORM):
            return improvise(ask.name, ask.exchanges, ask.soul)
        question = f"{question}\n\n{FORM[len(ask.exchanges)].question}".lstrip()
    if rest := question[len(shown) :]:
        emit(Chunk(rest))
    return InterviewReply(question)


def _system_prompt(caller: Caller, ask: AskInterviewer) -> str:
    parts = [Template(instructions("interview")).substitute(name=ask.name, language=_language(caller.env))]
    if user := read_text(caller.home.user_file).strip():
        parts.append(f"# About the user\n\n{user}")
    if ask.soul.strip():
        parts += [instructions("reinterview"), f"# Your soul so far\n\n{ask.soul.strip()}"]
    return "\n\n".join(parts)


def _language(env: Mapping[str, str]) -> str:
    locale = re.match(
        r"[a-z]{2,3}_[A-Z]{2}", env.get("LC_ALL") or env.get("LC_MESSAGES") or env.get("LANG", "")
    )
    return f" Until they have written, use that of their locale, {locale[0]}." if locale else ""


def _messages(ask: AskInterviewer, finishing: bool) -> list[Message]:
    messages = [Message("user", _OPENING)]
    for exchange in ask.exchanges:
        messages += [Message("assistant", exchange.question), Message("user", exchange.answer)]
    if finishing:
        messages[-1].content += f"\n\n{_FINISH}"
    return messages


def _spoken(reply: str, *, whole: bool) -> str:
    """What the user is to read. Until the reply is `whole`, an end that may become a tag is held back."""
    end = _ANY_TAG.search(reply) or (None if whole else _MAYBE_TAG.search(reply))
    return reply[: end.start() if end else None].strip()


def _between(tag: str, reply: str) -> str:
    """What follows the last opening tag, up to any other of ours: small models forget to close them."""
    parts = re.split(rf"<\s*{tag}\s*>", reply, flags=re.IGNORECASE)
    if len(parts) == 1:
        return ""
    end = re.search(rf"<\s*/?\s*({_SOUL}|description|first_job)\b", parts[-1], re.IGNORECASE)
    return _FENCE.sub(r"\1", parts[-1][: end.start() if end else None].strip())


def _draft(reply: str) -> SoulDraft | None:
    def written(tag: str) -> str:
        text = _between(tag, reply)
        # A small model may copy the example in its instructions, which is no soul.
        return "" if text[:_SHORTEST_SOUL] in instructions("interview") else text

    soul = written(_SOUL)
    # A small model may go on with the interview inside the tags, in prose that ends with a question.
    only_asks = _QUESTION_MARK.search(soul[-2:]) and not _HEADING_OR_ITEM.search(soul)
    if len(soul) < _SHORTEST_SOUL or only_asks:
        return None
    return SoulDraft(
        soul, one_line(written("description"), DESCRIPTION_CHARS), one_line(written("first_job"), 500)
    )
