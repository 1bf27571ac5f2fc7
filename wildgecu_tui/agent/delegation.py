"""The tools that start another loop, or make another agent."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.agent.prompt import agent_prompt, instructions, skill_lines, surroundings
from wildgecu_tui.agent.routing import hand_over
from wildgecu_tui.agent.task_tools import hand_out
from wildgecu_tui.agent.turn import Turn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import edit_agent_config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import Model, primary_ref, resolve
from wildgecu_tui.protocol.events import Activity, Changed
from wildgecu_tui.store import agents
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import clip
from wildgecu_tui.tools.tool import Result, does

MAX_DEPTH = 3
_MAX_RESULT_CHARS = 100_000
_UNFINISHED = {"max_steps": "it reached the step cap", "stuck": "the same call kept failing"}


async def _check_delegate(
    turn: Turn, action: Action, agent_name: str, prompt: str, workdir: str, **_: object
) -> Action:
    _check_prompt(prompt)
    delegate = turn.home.agent(agent_name)
    path = " → ".join((*turn.chain, delegate.name))
    if delegate.name in turn.chain:
        raise UserError(f"Refused: {path} would be a cycle. Do the task yourself.")
    if len(turn.chain) > MAX_DEPTH:
        raise UserError(f"Refused: {path} is past the depth limit of {MAX_DEPTH}. Do the task yourself.")
    own = turn.caller.runtime.settings.agent_config(delegate, turn.caller.environ)
    if not (folder := await _folder(turn, delegate, workdir)).is_relative_to(turn.permissions.folder):
        reason = f"{delegate.name} would work there, outside the working folder, on this:\n\n{prompt}"
        await turn.permissions.permit(
            Action(action.tool, "hand_over", f"{delegate.name} {folder}", reason, needs_consent=True)
        )
    if own.ask_before_hand_over:
        return _to_model(turn, action, resolve(turn.config, primary_ref(turn.config, own)), prompt)
    return action


@does("hand_over", "agent_name", _check_delegate)
async def delegate_to_agent(
    turn: Turn, _permit: Permit, agent_name: str, prompt: str, background: bool = False, workdir: str = ""
) -> Result:
    """Hand a task to another agent, which sees only the prompt. background: its report comes later."""
    delegate = turn.home.agent(agent_name)
    folder = await _folder(turn, delegate, workdir)
    if background:
        return Result(hand_out(turn, delegate, prompt, folder))
    moved = replace(turn, permissions=replace(turn.permissions, workdir=folder)) if workdir else turn
    child = as_guest(moved, delegate, "delegate", await asyncio.to_thread(skill_lines, delegate))
    child = replace(child, caller=child.caller.charging(purpose="delegation"), session=None)
    return await work(replace(child, transcript=turn.nested_transcript()), prompt)


async def _folder(turn: Turn, delegate: Home, workdir: str) -> Path:
    if not workdir:
        return turn.permissions.folder
    folder, _ = await turn.permissions.for_delegate(delegate, []).reach("list_dir", workdir, write=True)
    if not folder.is_dir():
        raise UserError(f"{workdir} is not a folder.")
    return folder


def _check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise UserError("The prompt is empty. Say what the task is.")


async def _check_helper(turn: Turn, action: Action, prompt: str, model: str, **_: object) -> Action:
    return _to_model(turn, action, resolve(turn.config, model), prompt) if model else action


@does("hand_over", describe=_check_helper)
async def spawn_agent(
    turn: Turn,
    _permit: Permit,
    prompt: str,
    system_prompt: str = "",
    model: str = "",
    tools: list[str] | None = None,
) -> Result:
    """Give one task to a throwaway helper. `tools` narrows its tools."""
    child = replace(
        turn,
        caller=turn.caller.charging(purpose="delegation"),
        model=resolve(turn.config, model) if model else turn.model,
        system=f"{system_prompt or instructions('spawn')}\n\n{surroundings(turn.workdir, turn.config)}",
        transcript=turn.nested_transcript(),
        session=None,
        guest=True,
        spawned=True,
        handover=None,
    )
    if tools is not None:
        if unknown := [name for name in tools if name not in child.tools]:
            raise UserError(
                f"A helper cannot have {', '.join(unknown)}. Choose from {', '.join(child.tools)}."
            )
        child.offers = [offer for offer in child.offers if offer.tool.spec.name in tools]
        child.mcp = child.mcp.only(lambda name: name in tools or "find_tools" in tools)
    return await work(child, prompt)


@does("note", "name")
async def create_agent(
    turn: Turn, _permit: Permit, name: str, soul: str, model: str = "", description: str = ""
) -> str:
    """Create a lasting agent. soul: its identity. description: one line."""
    unchosen = model and _is_unchosen(turn, resolve(turn.config, model))
    agents.create_agent(turn.db, turn.home, name, soul, model, description)
    if unchosen:
        edit_agent_config(turn.home.agent(name), lambda data: data.update(ask_before_hand_over=True))
    turn.caller.runtime.publish(Changed("agents", name))
    return f"Created {name}. You can delegate to it now."


def _is_unchosen(turn: Turn, model: Model) -> bool:
    """Whether the model is the built-in CLI, which can be named although nobody has set it up."""
    return (
        model.is_external
        and model.id != turn.model.id
        and all(e.name != model.id for e in turn.config.agents)
    )


def _to_model(turn: Turn, action: Action, model: Model, prompt: str) -> Action:
    """For work that goes to a model of an agent's choosing."""
    if _is_unchosen(turn, model):
        return hand_over(model.id, f"this task to {model.id}?\n\n{prompt}", unchosen=True)
    return action


def as_guest(turn: Turn, agent: Home, situation: str, skills: str | None = None) -> Turn:
    """The turn as another agent takes it: its soul, memory and model, with the caller's permissions."""
    caller = turn.caller
    own = caller.runtime.settings.agent_config(agent, caller.environ)
    in_code = turn.session is not None and turn.session.kind == "code"
    policy = turn.permissions.for_delegate(agent, own.permissions.deny, own.permissions.mode)
    situations = [*["code"] * in_code, *["plan"] * (policy.mode() == "plan"), situation]
    return replace(
        turn,
        caller=replace(caller.charging(payers=(*caller.charge.payers, agent.name)), home=agent),
        model=resolve(turn.config, primary_ref(turn.config, own)),
        system=agent_prompt(
            agent, turn.workdir, situations, config=turn.config, policy=policy, skills=skills
        ),
        permissions=policy,
        delegators=turn.chain,
        guest=True,
        handover=None,
    )


async def work(turn: Turn, prompt: str) -> Result:
    """Run a turn that is not stored, for its final text."""
    _check_prompt(prompt)
    runtime, asker = turn.caller.runtime, turn.chain[-2:][0]
    # A turn that has messages already was paused, and goes on without a second copy of its prompt.
    if not turn.transcript.messages:
        turn.transcript.add(Message("user", prompt, agent=asker))
    activity = Activity(turn.home.name, "working", time.time(), works_for=asker if turn.delegators else "")
    # Delegated work has no session, so the path of its call stands in for the id.
    activity.session_id = f"{turn.caller.charge.turn}/{turn.transcript.parent}"
    runtime.publish(activity)
    try:
        end = await runtime.work.start("delegation", turn.home.name, turn.run(), detail=activity)
    except asyncio.CancelledError:
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise
        raise UserError(f"{turn.home.name} was removed, so its work was stopped.") from None
    finally:
        runtime.publish(Activity(turn.home.name, "idle", session_id=activity.session_id))
    reply = clip(turn.transcript.reply, _MAX_RESULT_CHARS)
    if end in _UNFINISHED:
        return Result(f"Not finished: {_UNFINISHED[end]}. {reply}".strip(), failed=True)
    return Result(reply)
