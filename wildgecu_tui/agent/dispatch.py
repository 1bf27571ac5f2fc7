"""Carries out the calls of one reply: in order where that matters, and otherwise side by side."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from itertools import groupby

from wildgecu_tui.access.action import READING, Effect
from wildgecu_tui.agent.bookmark import Bookmark, Postponed
from wildgecu_tui.agent.history import NO_RESULT
from wildgecu_tui.agent.transcript import Transcript
from wildgecu_tui.protocol.replay import call_id
from wildgecu_tui.store.messages import Call, Message

RunCall = Callable[[Call, Message], Awaitable[None]]  # fills in the result that it is given
AT_ONCE = 8


async def run_calls(
    calls: list[Call], run_call: RunCall, transcript: Transcript, effect_of: Callable[[Call], Effect]
) -> list[Message]:
    """Run the calls, and give each a result even if the turn is cancelled.

    Only a run that pauses for the user leaves calls without a result.
    """
    results = [
        Message("tool", "The turn was stopped before this call began.", call_id=c.id, failed=True)
        for c in calls
    ]
    slots, bookmark = asyncio.Semaphore(AT_ONCE), transcript.bookmark or Bookmark()

    async def run(call: Call, result: Message) -> None:
        async with slots:
            known_as = call_id(transcript.parent, call.id)
            result.content, started = NO_RESULT, time.monotonic()
            result.steps = bookmark.open_calls.pop(known_as, [])
            try:
                await run_call(call, result)
            except Postponed:
                bookmark.open_calls[known_as] = result.steps
            finally:
                if known_as not in bookmark.open_calls:
                    bookmark.close(known_as)
                    # `result.seconds` starts below zero by as long as the call waited for the user.
                    result.seconds = round(max(0, result.seconds + time.monotonic() - started), 2)
                    result.created_at = time.time()
                    transcript.add(result)

    try:
        for _, batch in groupby(enumerate(calls), lambda pair: _lane(effect_of(pair[1])) or pair[0]):
            async with asyncio.TaskGroup() as group:
                for index, call in batch:
                    group.create_task(run(call, results[index]))
            transcript.pause_if_asked()
    except ExceptionGroup as errors:  # a result could not be stored
        raise errors.exceptions[0] from None
    except asyncio.CancelledError:
        for result in results:
            if not result.id:
                transcript.add(result)
        raise
    return results


def _lane(effect: Effect) -> str:
    """Neighbouring calls of one lane run together. A call with no lane runs alone."""
    return "reads" if effect in READING else "hand-overs" if effect == "hand_over" else ""
