"""What a client asks of the engine itself. Each gets one `{"ok": …}` answer, and maybe events before it."""

from typing import Literal

from msgspec import Struct

from wildgecu_tui.protocol.events import Activity

Mode = Literal["worker", "daemon"]


class Command(Struct, tag_field="cmd", kw_only=True, omit_defaults=True):
    id: int = 0  # comes back on the answer; commands that have one run side by side


class Ping(Command, tag="ping"):
    pass


class GetStatus(Command, tag="status"):
    pass


class EngineStatus(Struct):
    running: bool
    pid: int | None = None
    mode: Mode | None = None
    uptime: float | None = None  # seconds
    version: str | None = None
    scheduling: bool = False


class Hello(Command, tag="hello"):
    """The first line from our own clients, which keeps a worker up while they stay. Gives `EngineStatus`."""


class Attach(Command, tag="attach"):
    """An app is open: jobs run, and it is sent `activity` and `changed` events. Gives `Attached`."""

    env: dict[str, str] | None = None


class Attached(Struct):
    activities: list[Activity]
    warnings: list[str]


class Promote(Command, tag="promote"):
    """Turn a worker into the daemon. Gives `EngineStatus`."""

    debug: bool = False  # log every model request from now on


class Stop(Command, tag="stop"):
    pass


class Cancel(Command, tag="cancel"):
    target: int


class RemoveAgent(Command, tag="agent-remove"):
    name: str


class RenameAgent(Command, tag="agent-rename"):
    """Gives a list of lines about what the user has to change by hand."""

    name: str
    new_name: str


class RemoveSession(Command, tag="session-remove"):
    session_id: str


class Delegate(Command, tag="delegate"):
    """One task for an agent, outside any session. Gives its final text."""

    agent: str
    prompt: str
    work_dir: str = ""  # default: the agent's workspace
    env: dict[str, str] | None = None
