"""Summarises the older part of a conversation, so that the rest fits the model's context."""

from wildgecu_tui.access.outside_text import holds_outside_text
from wildgecu_tui.agent import history
from wildgecu_tui.agent.budget import BudgetError
from wildgecu_tui.agent.caller import Caller
from wildgecu_tui.agent.prompt import instructions
from wildgecu_tui.agent.transcript import Transcript
from wildgecu_tui.backends import prices
from wildgecu_tui.backends.base import BackendError
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import Model, resolve
from wildgecu_tui.protocol.events import Notice
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import clip

COMPACT_AT = 0.8  # of the context window
KEEP = 0.25  # the share of the conversation that stays word for word
_MIN_PIECE_CHARS = 2_000
_MAX_PIECES = 8  # a huge imported session must not cost a thousand calls


def cut_point(context: list[Message], keep_tokens: float) -> int:
    """How many messages to summarise. A call stays with its results, and an unanswered prompt stays."""
    cut = len(context) - 1 if context and context[-1].kind == "user" else len(context)
    kept = 0
    for index in reversed(range(len(context))):
        kept += history.message_tokens(context[index])
        if kept > keep_tokens:
            break
        if context[index].kind != "tool":
            cut = index
    return cut


async def compact(caller: Caller, model: Model, transcript: Transcript) -> bool:
    """Add a summary to the transcript. False if there is nothing to summarise."""
    context = history.current(transcript.messages)
    older = context[: cut_point(context, KEEP * history.tokens(context))]
    if not any(message.kind != "summary" for message in older):
        return False
    transcript.note(Notice("Summarising older turns…", "retry"))
    caller = caller.charging(purpose="compaction")
    try:
        chosen = resolve(caller.config, caller.config.memory_model) if caller.config.memory_model else model
        summary = await _summarise(caller, chosen, older, transcript)
    except UserError as error:
        if isinstance(error, BudgetError) or not caller.config.memory_model:
            raise
        transcript.note(
            Notice(f"memory_model failed, so {model.label} summarises instead. {error}", "fallback")
        )
        summary = await _summarise(caller, model, older, transcript)
    prompts = [message for message in context if message.kind == "user"]
    if prompts and prompts[-1].id <= older[-1].id:  # the cut fell inside a turn
        summary += f"\n\nThe user's latest message, word for word:\n{clip(prompts[-1].content, 4_000)}"
    transcript.add(Message("summary", summary, covers=older[-1].id, outside=holds_outside_text(older)))
    return True


async def _summarise(caller: Caller, model: Model, older: list[Message], transcript: Transcript) -> str:
    """Fold the messages into one summary, a piece at a time where they outgrow this model's context."""
    piece_chars = max(
        _MIN_PIECE_CHARS, (await prices.facts(model, caller.home, caller.env)).context_window * 2
    )
    text = "\n\n".join(history.as_text(m, 4_000 if m.kind == "tool" else 20_000) for m in older)
    text, summary = clip(text, _MAX_PIECES * piece_chars), ""
    while text:
        earlier = f"The earlier summary:\n{summary}\n\n" if summary else ""
        request = caller.request(instructions("compaction"), [Message("user", earlier + text[:piece_chars])])
        try:
            summary = await caller.complete(model, request, transcript.note)
        except BackendError as error:
            piece_chars = min(piece_chars, len(text)) // 2
            if error.failure != "overflow" or piece_chars < _MIN_PIECE_CHARS // 2:
                raise
            continue
        if not summary:
            raise UserError(
                f"{model.label} gave an empty summary. Try /compact again, or start anew with /new."
            )
        text = text[piece_chars:]
    return summary
