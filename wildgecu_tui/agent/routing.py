"""Which role takes a turn, and who holds the escalation role."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from wildgecu_tui.access.action import Action, Permit
from wildgecu_tui.agent.settings import ConfigReader
from wildgecu_tui.agent.turn import Handover, Turn
from wildgecu_tui.backends import registry
from wildgecu_tui.backends.external.program import missing
from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.models import Model, primary_ref, resolve
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.values import Role
from wildgecu_tui.tools.tool import does

_MIN_REPEAT_CHARS = 20
_NO_REASON = "the primary gave no reason"
_SET_ONE_UP = "Choose one with `/agent switch NAME as escalation`, or set escalation_agent in wildgecu.yaml."


class NoTarget(UserError):
    pass


class Target(NamedTuple):
    name: str
    model: Model
    agent: Home | None  # set when a named agent is the target
    by_default: bool  # nobody chose this target, so an automatic hand-over asks first


class Route(NamedTuple):
    role: Role
    reason: str = ""  # why the escalation role takes it
    fixed: bool = False  # the user chose the role
    repeat: bool = False
    automatic: bool = False  # a failed check chose the role, so the hand-over may need the user's consent


def find_target(
    settings: ConfigReader, home: Home, config: Config, primary: Model, environ: Mapping[str, str]
) -> Target:
    """The escalation target, or a `NoTarget` that says why there is none."""
    chosen = settings.agent_config(home, environ).escalation_agent or config.escalation_agent
    name, agent = chosen or "claude", None
    if name.lower() == "none":
        raise NoTarget(f"Escalation is off. {_SET_ONE_UP}")
    try:
        try:
            model = resolve(config, name)
        except UserError:
            if not (agent := home.find_agent(name)):
                raise
            model = resolve(config, primary_ref(config, settings.agent_config(agent, environ)))
    except UserError as error:
        raise NoTarget(f"The escalation target '{name}' cannot be used. {error}\n{_SET_ONE_UP}") from error
    if agent == home or (agent is None and model.id == primary.id):
        raise NoTarget(f"There is nothing to escalate to: {name} is the primary itself. {_SET_ONE_UP}")
    if not registry.usable(model, environ):
        why = missing(model) if model.id != "claude" else "the Claude Code CLI is not installed."
        raise NoTarget(f"There is nothing to escalate to: {why} {_SET_ONE_UP}")
    return Target(name, model, agent, by_default=not chosen)


def route(
    session: Session, messages: list[Message], prompt: str, asked: Role | None, has_target: bool
) -> Route:
    if asked:
        return Route(asked, "you asked for it", fixed=True)
    if session.pin:
        return Route(session.pin, "it is pinned; /auto lifts the pin", fixed=True)
    if has_target and session.waiting:
        return Route("escalation", "you are answering its question")
    if has_target and _repeats(messages, prompt):
        return Route("escalation", "you asked the same thing again", repeat=True)
    return Route("primary")


def route_on(session: Session, messages: list[Message], why_escalate: str) -> Route:
    """The route of a turn that has no prompt. In a run, the role that has the work keeps it."""
    if session.pin:
        return route(session, messages, "", None, True)
    if session.kind == "run" and messages and messages[-1].role == "escalation":
        return Route("escalation")
    return Route("escalation", why_escalate, automatic=True) if why_escalate else Route("primary")


def ends_in_question(reply: str) -> bool:
    return reply.rstrip(" \t\n*_`\"'”’)").endswith(("?", "？", "؟"))


def without_earlier_copy(messages: list[Message]) -> list[Message]:
    """Put a note in place of a repeated prompt's first copy, so that the target reads the prompt once."""
    earlier = [message for message in messages if message.kind == "user"][-2]
    note = "(The prompt that the user repeats below, because this answer did not settle it.)"
    return [replace(message, content=note) if message is earlier else message for message in messages]


def hand_over(target: str, what: str, *, unchosen: bool) -> Action:
    """The action of giving work to another backend, which asks if the user never chose that backend."""
    return Action("escalate", "hand_over", target, f"Send {what}", needs_consent=unchosen)


def escalation(handover: Handover, reason: str) -> Action:
    what = f"this conversation to {handover.target}? The reason: {reason}"
    return hand_over(handover.target, what, unchosen=handover.asks_first)


async def _name_target(turn: Turn, _action: Action, reason: str) -> Action:
    assert turn.handover, "it is offered only where there is a target"
    return escalation(turn.handover, reason.strip() or _NO_REASON)


@does("hand_over", describe=_name_target)
async def escalate(turn: Turn, _permit: Permit, reason: str) -> str:
    """Hand this turn to the stronger model. It sees the whole conversation."""
    assert turn.handover
    reason = reason.strip() or _NO_REASON
    turn.handover.reason = turn.handover.reason or reason
    return f"{turn.handover.target} takes over from here, and finishes the user's request. Reason: {reason}"


def _repeats(messages: list[Message], prompt: str) -> bool:
    """Whether the primary has just answered this prompt. An error or a stop is no answer."""
    said = [message for message in messages if message.kind != "notice" or message.topic == "stop"]
    if not said or said[-1].kind != "assistant" or said[-1].calls or said[-1].role != "primary":
        return False
    earlier = next((message.content for message in reversed(said) if message.kind == "user"), "")
    words = prompt.casefold().split()
    return len(" ".join(words)) >= _MIN_REPEAT_CHARS and "".join(words) == "".join(earlier.casefold().split())
