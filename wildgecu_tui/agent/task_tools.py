"""Handing out tasks, following them, and asking the user."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from wildgecu_tui.access.action import Permit
from wildgecu_tui.agent.turn import Turn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import JobSettings
from wildgecu_tui.protocol.events import Approval, Question
from wildgecu_tui.protocol.tasks import TASK_TIMEOUT
from wildgecu_tui.store import messages, run_states, runs, usage
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.run_states import RunState
from wildgecu_tui.store.runs import TASK, Run
from wildgecu_tui.text import dollars, one_line, span
from wildgecu_tui.tools.tool import does

# Only a task's report wakes an agent, so these also bound how long agents can keep each other busy.
MAX_TASKS_PER_PROMPT = 200
MAX_UNASKED_TASKS = 20  # in a run, or in a chat once reports have come and the user has said nothing more
_WAIT_SECONDS = 600
_LISTED = 30


def hand_out(turn: Turn, agent: Home, prompt: str, folder: Path) -> str:
    """Start a task that has the turn's permissions as they are now."""
    if turn.session is None:
        raise UserError("Delegated work cannot leave tasks behind. Call it again without `background`.")
    _check_count(turn, turn.session.id)
    policy = turn.permissions
    in_code = turn.session.work_dir or folder != policy.folder
    settings = JobSettings(
        timeout=TASK_TIMEOUT,
        workdir=str(folder),
        allow=[*policy.allow, *policy.granted],
        mode=policy.mode(),
        approvals="wait" if policy.approver or not turn.in_job else "deny",
    )
    run = Run(agent.name, TASK, "task", time.time())
    run.delegators, run.caller_session = list(turn.chain), turn.session.id
    said = Message("user", prompt, agent=turn.home.name, outside=turn.has_read_outside_text)
    state = RunState(settings, policy.yes, list(turn.caller.charge.caps), in_project=bool(in_code))
    turn.caller.runtime.tasks.add(run, said, state, turn.caller.environ)
    return f"Started task {run.id}. Its report will come to you as a message, so there is no need to wait."


def _check_count(turn: Turn, session_id: str) -> None:
    prompted, reported = messages.prompt_and_report_times(turn.db, session_id)
    if turn.in_job:
        since, most = 0.0, MAX_UNASKED_TASKS
    else:
        since, most = (reported, MAX_UNASKED_TASKS) if reported else (prompted, MAX_TASKS_PER_PROMPT)
    if sum(run.started_at >= since for run in runs.started_in(turn.db, session_id)) >= most:
        raise UserError(f"Refused: {most} tasks is the most without a word from the user. Report to them.")


@does("look")
async def task(
    turn: Turn, _permit: Permit, action: Literal["list", "wait", "say", "stop"], id: int = 0, text: str = ""
) -> str:
    """Manage your background tasks. say sends `text`."""
    assert turn.session, "it is offered only in a session"
    tasks, own = turn.caller.runtime.tasks, runs.started_in(turn.db, turn.session.id)
    if action == "list":
        shown = [run for run in own[:-_LISTED] if run.is_open] + own[-_LISTED:]
        return "\n".join(map(_line, shown)) or "You have handed out no tasks."
    if all(run.id != id for run in own):
        raise UserError(f"You have no task {id}. The action `list` shows yours.")
    if action == "say":
        if turn.permissions.mode() == "plan" and _may_change_things(turn, id):
            raise UserError(
                f"This is plan mode, and task {id} can change things. Put this step in your plan."
            )
        tasks.say(id, Message("user", text, agent=turn.home.name, outside=turn.has_read_outside_text))
        return f"Task {id} will read that before its next step."
    if action == "stop":
        return _line(await tasks.stop(id))
    with suppress(TimeoutError):
        async with asyncio.timeout(_WAIT_SECONDS):
            await tasks.wait(id, lambda run: run.status != "running")
    run = runs.get(turn.db, id)
    return _line(run) + ("" if run.is_open else "\nIts report comes as a message of its own.")


@does("look")
async def team_status(turn: Turn, _permit: Permit) -> str:
    """Who is doing what, recent runs, and their cost."""
    chatting = {work.agent for work in turn.caller.runtime.work.all("turn", "delegation")}
    unfinished = runs.still_open(turn.db)
    busy = sorted(chatting - {turn.home.name} - {run.agent for run in unfinished})
    ended = runs.select(
        turn.db, f"WHERE status IN {runs.REPORTED} AND source != 'draft' ORDER BY id DESC LIMIT 15"
    )
    today, _ = usage.spent_since(turn.db, usage.start_of("day"))
    more = [f"and {len(unfinished) - _LISTED} more"] * (len(unfinished) > _LISTED)
    now = [*map(_line, unfinished[:_LISTED]), *more, *(f"{name}: in a conversation" for name in busy)]
    parts = {"Now": now, "Recent runs": list(map(_line, ended))}
    lists = (f"{title}:\n" + ("\n".join(lines) or "none") for title, lines in parts.items())
    return "\n\n".join([*lists, f"Spent today: {dollars(today.cost_usd)}"])


@does("look")
async def ask_user(turn: Turn, _permit: Permit, question: str, options: list[str] | None = None) -> str:
    """Ask the user what only they can decide."""
    if not question.strip():
        raise UserError("The question is empty.")
    approval = Approval(turn.home.name, "ask_user", "", questions=[Question(question, options or [])])
    answer = await turn.permissions.ask(approval)
    said = answer and (answer.answers.get(question) or answer.reason)
    return (
        f"The user says: {said}" if said else "No answer came. Use your best guess, and say what you assumed."
    )


def _may_change_things(turn: Turn, run_id: int) -> bool:
    """A task keeps the mode that its caller had when it was handed out."""
    state = run_states.find(turn.db, run_id)
    return state is not None and state.settings.mode != "plan"


def _line(run: Run) -> str:
    state = f"waits for the user: {run.wants}" if run.question else run.status
    what = f' "{one_line(run.title, 80)}"' if run.title else ""
    facts = (run.agent, f"from {run.started_by}", state, span(run.seconds), dollars(run.cost_usd))
    return f"{run.name}{what}: {', '.join(facts)}"
