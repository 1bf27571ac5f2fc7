"""What `wildgecu mcp add`, `ls`, `login` and `rm` ask of the engine, which alone talks to servers."""

from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.protocol.commands import Command


class CheckServer(Command, tag="mcp-check"):
    """Start a server, see what it offers, and end it. Gives a `ServerRecord`."""

    name: str
    server: McpServer  # with its references filled in
    env: dict[str, str] | None = None


class StartSignIn(Command, tag="mcp-sign-in"):
    """Gives the address for the browser, which comes back to `port`."""

    name: str
    port: int
    env: dict[str, str] | None = None


class FinishSignIn(Command, tag="mcp-signed-in"):
    name: str
    callback: str  # the address that the browser came back to
    env: dict[str, str] | None = None


class DropServer(Command, tag="mcp-drop"):
    """End a server that is about to be removed, and delete its tokens."""

    name: str
    env: dict[str, str] | None = None
