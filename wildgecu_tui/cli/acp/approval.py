"""An approval, or an agent's question, as an editor's request for permission."""

import acp
from acp import schema

from wildgecu_tui.protocol.events import Approval
from wildgecu_tui.protocol.requests import AnswerApproval, Decision
from wildgecu_tui.text import one_line, visible

_KINDS: dict[Decision, schema.PermissionOptionKind] = {
    "once": "allow_once",
    "session": "allow_always",
    "always": "allow_always",
    "no": "reject_once",
}


async def ask_editor(editor: acp.Client, approval: Approval, call: schema.ToolCallUpdate) -> AnswerApproval:
    async def choose(
        call: schema.ToolCallUpdate, choices: list[tuple[Decision, str]]
    ) -> tuple[Decision, str]:
        options = [
            schema.PermissionOption(option_id=str(number), name=label, kind=_KINDS[decision])
            for number, (decision, label) in enumerate(choices)
        ]
        reply = await editor.request_permission(
            session_id=approval.session_id, tool_call=call, options=options
        )
        picked = reply.outcome.option_id if isinstance(reply.outcome, schema.AllowedOutcome) else ""
        return next((choice for number, choice in enumerate(choices) if str(number) == picked), ("no", ""))

    answer = AnswerApproval(approval.session_id, approval.id, "no")
    if not approval.questions:
        answer.decision, _ = await choose(call, _choices(approval))
    # An editor has only buttons here. A question in the user's own words is left for the next prompt.
    for question in (question for question in approval.questions if question.options):
        offered: list[tuple[Decision, str]] = [("once", option) for option in question.options]
        asking = call.model_copy(update={"title": question.text})
        decision, label = await choose(asking, [*offered, ("no", "Do not answer")])
        if decision == "once":
            answer.decision, answer.answers[question.text] = "once", label
    return answer


def _choices(approval: Approval) -> list[tuple[Decision, str]]:
    rule = one_line(visible(approval.rule + approval.scope))
    lasting: list[tuple[Decision, str]] = [
        ("session", f"Allow for this session: {rule}"),
        ("always", f"Always allow: {rule}"),
    ]
    return [("once", "Allow once"), *(lasting if approval.rule else ()), ("no", "Deny")]
