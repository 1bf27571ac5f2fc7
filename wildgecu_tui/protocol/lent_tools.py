"""How `wildgecu mcp` reaches the tools that a turn has lent to an external agent."""

from typing import Any

from msgspec import Struct

from wildgecu_tui.protocol.commands import Command

TOKEN_VARIABLE = "WILDGECU_TURN"
SOCKET_VARIABLE = "WILDGECU_TURN_SOCKET"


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
