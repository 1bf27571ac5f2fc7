"""The tools that start another loop, or make another agent."""

import asyncio
from dataclasses import replace

from wildgecu_tui.agent.prompt import agent_prompt, instructions
from wildgecu_tui.agent.turn import Turn
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import primary_ref, resolve
from wildgecu_tui.protocol.events import Changed
from wildgecu_tui.store import agents
from wildgecu_tui.store.messages import Message
from wildgecu_tui.text import clip
from wildgecu_tui.tools.tool import Result, tool

MAX_DEPTH = 3
_MAX_RESULT_CHARS = 100_000
_UNFINISHED = {"max_steps": "it reached the step cap", "stuck": "the same call kept failing"}


@tool
async def delegate_to_agent(turn: Turn, agent_name: str, prompt: str) -> Result:
    """Hand a task to another agent and get its answer. It sees only the prompt."""
    delegate = turn.home.agent(agent_name)
    await turn.permissions.check("delegate_to_agent", delegate.name, free=True)
    chain = turn.caller.charge.payers
    path = " → ".join((*chain, delegate.name))
    if delegate.name in chain:
        raise UserError(f"Refused: {path} would be a cycle. Do the task yourself.")
    if len(chain) > MAX_DEPTH:
        raise UserError(f"Refused: {path} is past the depth limit of {MAX_DEPTH}. Do the task yourself.")
    child = as_guest(turn, delegate, "delegate")
    child = replace(child, caller=child.caller.charging(purpose="delegation"), session=None)
    return await work(replace(child, transcript=turn.nested_transcript()), prompt)


@tool
async def spawn_agent(
    turn: Turn, prompt: str, system_prompt: str = "", model: str = "", tools: list[str] | None = None
) -> Result:
    """Run a throwaway helper with no memory on one task. `tools` narrows its tools."""
    await turn.permissions.check("spawn_agent", free=True)
    chosen = resolve(turn.config, model) if model else turn.model
    if chosen.is_cli and chosen.id != turn.model.id and all(e.name != chosen.id for e in turn.config.agents):
        # Nobody set the built-in CLI up, so it asks as a hand-over to it would.
        await turn.permissions.check(
            "escalate", chosen.id, reason=f"Send this task to {chosen.id}?\n\n{prompt}"
        )
    child = replace(
        turn,
        caller=turn.caller.charging(purpose="delegation"),
        model=chosen,
        system=f"{system_prompt or instructions('spawn')}\n\nYour working folder is {turn.workdir}.",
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
    return await work(child, prompt)


@tool
async def create_agent(turn: Turn, name: str, soul: str, model: str = "", description: str = "") -> str:
    """Create a lasting agent. `soul` is its identity in Markdown; `description` is one line."""
    await turn.permissions.check("create_agent", name, free=True)
    if model:
        resolve(turn.config, model)
    agents.create_agent(turn.db, turn.home, name, soul, model, description)
    turn.caller.runtime.publish(Changed("agents", name))
    return f"Created {name}. You can delegate to it now."


def as_guest(turn: Turn, agent: Home, situation: str) -> Turn:
    """The turn as another agent takes it: its soul, memory and model, with the caller's permissions."""
    caller = turn.caller
    own = caller.runtime.settings.agent_config(agent, caller.environ)
    in_code = turn.session is not None and turn.session.kind == "code"
    return replace(
        turn,
        caller=replace(caller.charging(payers=(*caller.charge.payers, agent.name)), home=agent),
        model=resolve(turn.config, primary_ref(turn.config, own)),
        system=agent_prompt(agent, turn.workdir, ["code", situation] if in_code else [situation]),
        permissions=turn.permissions.for_delegate(agent, own.permissions.deny),
        guest=True,
        handover=None,
    )


async def work(turn: Turn, prompt: str) -> Result:
    """Run a turn that is not stored, for its final text."""
    if not prompt.strip():
        raise UserError("The prompt is empty. Say what the task is.")
    turn.transcript.add(Message("user", prompt))
    task, running = asyncio.create_task(turn.run()), turn.caller.runtime.delegated
    running[task] = turn.home.name
    try:
        end = await task
    except asyncio.CancelledError:
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise
        raise UserError(f"{turn.home.name} was removed, so its work was stopped.") from None
    finally:
        del running[task]
    reply = clip(turn.transcript.reply, _MAX_RESULT_CHARS)
    if end in _UNFINISHED:
        return Result(f"Not finished: {_UNFINISHED[end]}. {reply}".strip(), failed=True)
    return Result(reply)
