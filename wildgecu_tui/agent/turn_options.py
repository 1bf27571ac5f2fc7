"""What sets one turn apart from another, and the policy that follows from it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wildgecu_tui.access.policy import Approver, Policy
from wildgecu_tui.agent.bookmark import Bookmark
from wildgecu_tui.agent.runtime import Runtime
from wildgecu_tui.home.config import Config, chosen_mode
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.modes import Effort, PermissionMode
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session
from wildgecu_tui.store.usage import Cap
from wildgecu_tui.store.values import Role


@dataclass
class TurnOptions:
    """All that sets a chat turn, a one-off command and a job's run apart."""

    environ: Mapping[str, str] | None = None  # default: the engine's own
    model: str = ""  # overrides the session's model for this turn
    role: Role | None = None
    allow: list[str] = field(default_factory=list)
    granted: list[str] = field(default_factory=list)  # grows as the user allows calls for the session
    yes: bool = False
    approver: Approver | None = None
    debug: bool = False
    job: str = ""  # the job's name, in a run
    memory: bool = True
    escalate: bool = True
    wait_for_network: Callable[[], Awaitable[bool]] | None = None  # see `CallLog`
    mode: PermissionMode | None = None  # overrides the agent's; a change reaches the running turn
    effort: Effort | None = None  # overrides the session's effort for this turn
    incoming: Callable[[], list[Message]] = list  # see `Transcript`
    # The remaining fields are set only for runs.
    run_id: int = 0
    situations: tuple[str, ...] = ()  # the prompts that say what kind of run it is; default: a job's
    # The agents that handed the task down. It has the permissions of the first, less what the others deny.
    delegators: tuple[str, ...] = ()
    caps: tuple[Cap, ...] = ()
    bookmark: Bookmark | None = None  # lets the run pause at a call that asks, and go on from there
    why_escalate: str = ""
    readable: tuple[str, ...] = ()  # the watched files that set the run off, which it may read


def policy_for(
    runtime: Runtime, config: Config, chain: list[Home], session: Session, options: TurnOptions
) -> Policy:
    """The permissions of the first agent in the chain, less what each delegate's own config takes away."""
    own = runtime.settings.agent_config(chain[0], options.environ)
    policy = Policy(
        chain[0],
        Path(session.work_dir) if session.work_dir else chain[-1].workspace,
        allow=[*config.permissions.allow, *own.permissions.allow, *options.allow],
        deny=[*config.permissions.deny, *own.permissions.deny],
        yes=options.yes,
        approver=options.approver,
        granted=options.granted,
        mode=lambda: chosen_mode(config, own, options.mode),
        writable=[*config.permissions.writable, *own.permissions.writable],
        readable=[*config.permissions.readable, *own.permissions.readable, *options.readable],
        hosts=[*config.permissions.hosts, *own.permissions.hosts],
        processes=runtime.background.of(session.id, session.agent, options.run_id),
    )
    for delegate in chain[1:]:
        theirs = runtime.settings.agent_config(delegate, options.environ).permissions
        policy = policy.for_delegate(delegate, theirs.deny, theirs.mode)
    return policy
