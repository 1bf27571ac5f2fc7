"""The permission modes and the levels of effort. They are apart from the config, which imports YAML."""

from typing import Literal, get_args

PermissionMode = Literal["plan", "ask", "auto"]

# From the mode that leaves the least free to the one that leaves the most.
MODES: dict[PermissionMode, str] = {
    "plan": "changes nothing, and ends with a plan",
    "ask": "asks before edits and commands",
    "auto": "edits the working folder and runs confined commands without asking",
}
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)


def strictest(*modes: PermissionMode) -> PermissionMode:
    return min(modes, key=list(MODES).index)
