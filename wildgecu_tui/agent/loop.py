"""The one loop: ask the model, run its calls, and ask again until it answers."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Literal

from wildgecu_tui.access.action import READING, Effect
from wildgecu_tui.agent.dispatch import RunCall, run_calls
from wildgecu_tui.agent.history import open_calls
from wildgecu_tui.agent.transcript import Transcript
from wildgecu_tui.errors import UserError
from wildgecu_tui.protocol.events import Chunk, Notice, Reasoning
from wildgecu_tui.store.messages import Call, Message

ModelOutput = Chunk | Reasoning | Notice | Message
LoopEnd = Literal["success", "max_steps", "stuck"]
MAX_SAME_FAILURES = 3


async def run_loop(
    ask: Callable[[], AsyncGenerator[ModelOutput, None]],
    run_call: RunCall,
    transcript: Transcript,
    max_steps: int,
    handed_over: Callable[[], bool],
    effect_of: Callable[[Call], Effect] = lambda _: "look",
) -> LoopEnd:
    """Run one turn, and keep the text so far even if it is cancelled.

    A turn that was paused goes on at its open calls.
    """
    failures: Counter[tuple[str, str, str]] = Counter()
    results: list[Message] = []
    reported = False  # whether the last calls succeeded, and the model has said what they did
    if transcript.bookmark and (calls := open_calls(transcript.messages)):
        results = await run_calls(calls, run_call, transcript, effect_of)
        if handed_over():
            return "success"
    for _ in range(max_steps):
        transcript.catch_up()
        replies = await _listen(ask(), transcript, handed_over)
        # After reporting their work, Claude and Gemini often send an empty reply, which is no fault.
        if not replies and reported:
            return "success"
        if not replies and results:
            replies = await _listen(ask(), transcript, handed_over)
        if not replies:
            raise UserError("The model sent an empty reply. Try again, or try another model.")
        answered = {message.call_id for message in replies}
        calls = [call for message in replies for call in message.calls if call.id not in answered]
        if not calls or handed_over():
            # An external agent may have made a call that has to wait for the user.
            transcript.pause_if_asked()
            return "success"
        results = await run_calls(calls, run_call, transcript, effect_of)
        if handed_over():
            return "success"
        failed = {(c.name, c.arguments, r.content) for c, r in zip(calls, results, strict=True) if r.failed}
        # Words before a look at something, such as "Let me check", only announce an answer.
        looked = any(effect_of(call) in READING and call.name != "update_todos" for call in calls)
        reported = not (failed or looked) and any(
            it.kind == "assistant" and it.content.strip() for it in replies
        )
        failures = Counter({failure: failures[failure] + 1 for failure in failed})
        if MAX_SAME_FAILURES in failures.values():
            return "stuck"
    return "max_steps"


async def _listen(
    stream: AsyncGenerator[ModelOutput, None], transcript: Transcript, handed_over: Callable[[], bool]
) -> list[Message]:
    replies: list[Message] = []
    text: list[str] = []
    try:
        async with aclosing(stream):
            async for piece in stream:
                if isinstance(piece, Notice):
                    transcript.note(piece)
                elif not isinstance(piece, Message):
                    if isinstance(piece, Chunk):
                        text.append(piece.content)
                    transcript.stream(piece)
                elif piece.kind == "tool" or piece.content.strip() or piece.calls:
                    if piece.kind == "assistant":
                        text.clear()
                    transcript.add(piece)
                    replies.append(piece)
                    # An external agent would go on working after it has handed over, so it is cut off here.
                    if piece.kind == "tool" and handed_over():
                        break
    finally:
        if partial := "".join(text).strip():
            transcript.add(Message("assistant", partial))
    return replies
