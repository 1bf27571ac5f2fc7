"""Something that an agent wants done, in the terms that the policy judges."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from wildgecu_tui.access.sandbox import Confinement

Effect = Literal[
    "look",  # gives the agent what is its own or anybody's, such as its history or the time
    "read",  # reads the path that is its subject
    "fetch",  # reads the address that is its subject
    "query",  # puts a question to an outside program, which says that this changes nothing
    "connect",  # a confined command reaches the host that is its subject
    "hand_over",  # gives work to another agent or model
    "note",  # adds to what the team keeps for itself, such as a memory
    "write",  # changes the path that is its subject
    "command",  # runs the shell command that is its subject
    "change",  # anything else
]
READING: tuple[Effect, ...] = ("look", "read", "fetch", "query")


@dataclass(frozen=True)
class Action:
    tool: str
    effect: Effect
    subject: str = ""  # what rules are matched against
    reason: str = ""  # what an approval says of it
    diff: str = ""

    whole_tool: bool = False  # a rule that the user keeps is for every call of the tool
    digest: str = ""  # a hash of what the subject leaves out; a kept rule holds only while it is the same
    grants: bool = False  # it gives later work new rights, so only a rule with its digest covers it
    needs_consent: bool = False  # hand_over: the user never chose the one who would take over
    unconfined: bool = False  # command: it is to run outside the sandbox
    background: bool = False  # command: it goes on after its call
    addresses: tuple[str, ...] = ()  # fetch: what the host's name leads to
    public: bool = False  # fetch: all of those are public
    redirected: bool = False  # fetch: a server chose the address, and not the model


@dataclass(frozen=True)
class Permit:
    """The policy's yes. The subject of an action on a path is now that path with no link left in it."""

    action: Action
    asked: bool = False  # the user was shown the action
    confinement: "Confinement | None" = None  # the sandbox that a command must run in

    @property
    def path(self) -> Path:
        return Path(self.action.subject)
