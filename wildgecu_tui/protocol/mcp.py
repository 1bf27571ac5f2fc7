"""What `wildgecu mcp` asks of the engine: about servers, and about the tools that a turn has lent out."""

from typing import Any

from msgspec import Struct

from wildgecu_tui.home.mcp_server import McpServer
from wildgecu_tui.protocol.commands import Command

TOKEN_VARIABLE = "WILDGECU_TURN"
SOCKET_VARIABLE = "WILDGECU_TURN_SOCKET"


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


class LentTool(Struct):
    name: str
    description: str
    parameters: dict[str, Any]


class ListLentTools(Command, tag="lent-list"):
    """Gives a list of `LentTool`."""

    token: str


class CallLentTool(Command, tag="lent-call"):
    """Gives the result's text. A failed call is an error."""

    token: str
    call_id: str
    name: str
    arguments: str  # JSON text
    images: bool = False  # give a `LentResult` in place of the text


class LentResult(Struct):
    text: str
    images: list[str] = []  # as `data:` URLs
