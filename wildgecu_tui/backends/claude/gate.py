"""Answers the CLI's questions about each of its tool calls, by our rules and our user."""

import asyncio
from contextlib import suppress
from pathlib import Path

from wildgecu_tui.backends.base import Host, Json
from wildgecu_tui.backends.claude.command import named_tools
from wildgecu_tui.backends.claude.tools import ASK_USER, LENT_PREFIX, as_ours
from wildgecu_tui.backends.external.handover import ESCALATE
from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.diff import proposed_diff
from wildgecu_tui.home.models import Model
from wildgecu_tui.protocol.events import Question
from wildgecu_tui.text import encodable

# The CLI asks about these by itself, but not in `add_dirs` or in the files where it keeps long results.
_READING = {"Read", "Glob", "Grep"}


class Gate:
    def __init__(self, model: Model, host: Host) -> None:
        self.diffs: dict[str, str] = {}  # by call id
        self._model, self._host = model, host

    async def answer(self, asked: Json) -> Json:
        """Answer a hook or a permission request.

        Any error becomes a refusal, since the CLI takes a failed hook for consent.
        """
        before = asked["subtype"] == "hook_callback"
        try:
            return await (self._before(asked["input"]) if before else self._approve(asked))
        except Exception as error:
            why = explain(error)
            return _decision("deny", why) if before else {"behavior": "deny", "message": why}

    async def note_failure(self, name: str, arguments: Json) -> None:
        """The CLI applies its deny rules without asking. The turn must still count that as a denial."""
        with suppress(UserError):
            await self._host.screen(*as_ours(name, arguments, self._host.workdir))

    async def _before(self, call: Json) -> Json:
        """Answer the hook that comes before every call, even one that the CLI would allow by itself."""
        name, arguments = call["tool_name"], call["tool_input"]
        if name == LENT_PREFIX + ESCALATE:
            return _decision("deny", "The hand-over is under way.")
        if name.startswith(LENT_PREFIX) or name == ASK_USER:
            return {}
        tool, subject = as_ours(name, arguments, Path(call["cwd"]))
        await self._host.screen(tool, subject)
        if name in ("Edit", "Write"):
            self.diffs[call["tool_use_id"]] = await asyncio.to_thread(_change, Path(subject), arguments)
        trusted = self._model.access.dangerously_skip_permissions or name in named_tools(self._model)
        if not (trusted or name in _READING or name.startswith("mcp__")):
            return _decision("ask")
        await self._host.expect(tool, subject)
        return {}

    async def _approve(self, question: Json) -> Json:
        name, arguments = question["tool_name"], question["input"]
        if name == ASK_USER:
            answers = await self._host.ask([_question(item) for item in arguments["questions"]])
            if not answers:
                raise UserError("No answer came. Go on with your best guess, and say what you assumed.")
            return {"behavior": "allow", "updatedInput": {**arguments, "answers": answers}}
        await self._host.permit(
            *as_ours(name, arguments, self._host.workdir),
            diff=self.diffs.get(question.get("tool_use_id", ""), ""),
            reason=encodable(str(arguments.get("description", ""))),
        )
        return {"behavior": "allow", "updatedInput": arguments}


def _decision(decision: str, reason: str = "") -> Json:
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def _question(item: Json) -> Question:
    options = [option["label"] for option in item.get("options", ())]
    return Question(item["question"], options, bool(item.get("multiSelect")))


def _change(path: Path, arguments: Json) -> str:
    if "content" in arguments:
        return proposed_diff(path, None, arguments["content"])
    everywhere = bool(arguments.get("replace_all"))
    return proposed_diff(path, arguments.get("old_string"), arguments["new_string"], everywhere=everywhere)
