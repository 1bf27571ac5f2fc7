"""Turns the Claude CLI's events into the pieces that a backend yields."""

import json
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from wildgecu_tui.backends.base import Json, Piece
from wildgecu_tui.backends.claude.gate import Gate
from wildgecu_tui.backends.claude.spending import Spending
from wildgecu_tui.backends.claude.tools import LENT_PREFIX
from wildgecu_tui.backends.external.handover import ESCALATE
from wildgecu_tui.backends.external.lending import LENDER, Loan
from wildgecu_tui.backends.external.program import NO_RESULT
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.models import CLAUDE_CLI
from wildgecu_tui.protocol.events import Chunk, Notice, Reasoning
from wildgecu_tui.store.messages import Call, Message
from wildgecu_tui.text import encodable


class Listener:
    def __init__(self, name: str, gate: Gate | None, loan: Loan, check_budget: Callable[[], None]) -> None:
        self.result: Json | None = None
        self.escalated = False
        self.unauthorised = False
        self.over_budget: UserError | None = None
        self._check_budget = check_budget
        self._name, self._gate, self._loan = name, gate, loan
        self._session = ""
        self._spending = Spending()
        self._texts: list[str] = []
        self._thoughts: list[str] = []
        self._streamed = False  # the open block of text has been shown
        self._open: dict[str, tuple[Json, float]] = {}  # the calls without a result, and when each began

    async def hear(self, event: Json) -> AsyncIterator[Piece]:
        if event.get("parent_tool_use_id"):  # a subagent's steps are no part of the conversation
            return
        match event:
            case {"type": "stream_event", "event": {"delta": {"type": "text_delta", "text": text}}}:
                yield self._chunk(text)
            case {"type": "stream_event", "event": {"delta": {"type": "thinking_delta", "thinking": text}}}:
                yield Reasoning(encodable(text))
            case {"type": "stream_event", "event": {"type": "message_start", "message": message}}:
                self._spending.begin_call(message)
            case {"type": "stream_event", "event": {"type": "message_delta"} as end}:
                yield await self._spending.end_call(end.get("usage") or {})
                if end["delta"].get("stop_reason") == "tool_use":
                    self._ask_to_go_on()
            # The CLI sends its own errors as synthetic replies. They are skipped, since the result repeats
            # them.
            case {"type": "assistant", "message": message} if message.get("model") != "<synthetic>":
                for block in message["content"]:
                    for piece in self._block(block):
                        yield piece
            case {"type": "user", "message": {"content": [*blocks]}}:
                for block in blocks:
                    if block.get("tool_use_id") in self._open:
                        yield await self._tool_result(block)
            case {"type": "system"}:
                if notice := self._system(event):
                    yield notice
            case {"type": "result"}:
                self.result = event

    def rest(self) -> Iterator[Piece]:
        """What is left once the CLI has ended: its last text, the calls that it dropped, and the cost."""
        if self._texts:
            yield self._reply([])
        for call_id in self._open:
            yield Message("tool", NO_RESULT, call_id=call_id, failed=True)
        if spent := self._spending.reported(self.result or {}):
            yield spent

    def _ask_to_go_on(self) -> None:
        try:
            self._check_budget()
        except UserError as error:
            self.over_budget = error

    def _chunk(self, text: str) -> Chunk:
        gap = "\n\n" if self._texts and not self._streamed else ""
        self._streamed = True
        return Chunk(gap + encodable(text))

    def _block(self, block: Json) -> Iterator[Piece]:
        if block["type"] == "text":
            if not self._streamed:
                yield self._chunk(block["text"])
            self._texts.append(block["text"])
            self._streamed = False
        elif block["type"] == "thinking":
            self._thoughts.append(block["thinking"])
        elif block["type"] == "tool_use":
            # The CLI starts a call while the reply still streams, so each call is a message of its own.
            name = block["name"].removeprefix(LENT_PREFIX)
            if block["name"] == LENT_PREFIX + ESCALATE and any(t.name == name for t in self._loan.tools):
                self.escalated = True
            else:
                self._open[block["id"]] = (block, time.monotonic())
            yield self._reply(
                [Call(block["id"], name, encodable(json.dumps(block["input"], ensure_ascii=False)))]
            )

    def _reply(self, calls: list[Call]) -> Message:
        text, reasoning = (encodable("\n\n".join(parts)) for parts in (self._texts, self._thoughts))
        self._texts, self._thoughts = [], []
        opaque = {"session": self._session} if self._gate else {}  # A run without tools saves no session.
        return Message("assistant", text, reasoning=reasoning, calls=calls, origin=CLAUDE_CLI, opaque=opaque)

    async def _tool_result(self, block: Json) -> Message:
        call_id, failed = block["tool_use_id"], bool(block.get("is_error"))
        call, began = self._open[call_id]
        if failed and self._gate and not call["name"].startswith(LENT_PREFIX):
            await self._gate.note_failure(call["name"], call["input"])
        del self._open[call_id]
        diff = self._gate.diffs.get(call_id, "") if self._gate and not failed else ""
        own = Message("tool", _text(block.get("content")), call_id=call_id, failed=failed, diff=diff)
        result = self._loan.results.get(call_id, own)
        result.seconds, result.created_at = round(time.monotonic() - began, 2), time.time()
        return result

    def _system(self, event: Json) -> Notice | None:
        match event:
            case {"subtype": "init"}:
                self._session = event["session_id"]
                if any(s["name"] == LENDER and s["status"] == "failed" for s in event.get("mcp_servers", ())):
                    return Notice(
                        f"{self._name} could not start `wildgecu mcp`, so it has only its own tools.",
                        "warning",
                    )
            case {"subtype": "api_retry", "error": "authentication_failed"}:
                self.unauthorised = True  # The CLI would go on retrying for minutes.
            case {"subtype": "api_retry"}:
                cause = f"status {event['error_status']}" if event.get("error_status") else "no answer"
                return Notice(f"{self._name} got {cause} from its provider, and tries again.", "retry")
        return None


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "\n".join(part.get("text", f"[{part.get('type')}]") for part in content)
    return encodable(content or "").removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
