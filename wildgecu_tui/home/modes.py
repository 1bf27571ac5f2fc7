"""How much the policy leaves free. Apart from the config, so that clients need not import YAML for it."""

from typing import Literal

PermissionMode = Literal["plan", "ask", "auto"]

# From the mode that leaves the least free to the one that leaves the most.
MODES: dict[PermissionMode, str] = {
    "plan": "changes nothing, and ends with a plan",
    "ask": "asks before edits and commands",
    "auto": "edits the working folder and runs confined commands without asking",
}


def strictest(*modes: PermissionMode) -> PermissionMode:
    return min(modes, key=list(MODES).index)
