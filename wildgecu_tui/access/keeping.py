"""What an approval shows, the rules that the user is offered to keep with it, and how a no is told."""

import os
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlsplit

from wildgecu_tui.access.action import Action
from wildgecu_tui.home import rules, shell
from wildgecu_tui.protocol.events import Approval, WiderRule
from wildgecu_tui.protocol.requests import AnswerApproval
from wildgecu_tui.text import encodable

_PLAIN_WORD = re.compile(r"[A-Za-z][\w-]*|-m")


def approval(agent: str, action: Action, workdir: Path, *, in_workspace: bool) -> Approval:
    shown = Approval(
        agent, action.tool, encodable(action.subject), action.reason, action.diff, own_rule(action)
    )
    shown.wider, shown.scope = wider(action, workdir), scope(action, workdir, in_workspace=in_workspace)
    return shown


def refusal(answer: AnswerApproval | None) -> str:
    """What the model is told when a call was not approved."""
    if answer is None:
        return "Denied: this needs the user's approval, and there is nobody to ask."
    said = answer.reason.strip()
    return f"Denied by the user, who says: {said}" if said else "Denied by the user. Do not try another way."


def own_rule(action: Action) -> str:
    """The rule that matches just this action."""
    return action.tool if action.whole_tool else rules.exact(action.tool, encodable(action.subject))


def scope(action: Action, workdir: Path, *, in_workspace: bool) -> str:
    """What is added to a kept rule, so that it holds only where it means what the user saw.

    A command does other things in another folder. One that is given in the agent's own workspace, and names
    no file there, is not about a folder.
    """
    if action.digest:
        return rules.only_as(action.digest)
    if action.effect != "command":
        return ""
    words = re.findall(r"[^\s;&|<>()'\"=]+", action.subject)
    about_folder = not in_workspace or any(
        os.path.lexists(workdir / word) for word in words if word[0] != "/"
    )
    return rules.only_in(workdir) if about_folder else ""


def wider(action: Action, workdir: Path) -> list[WiderRule]:
    """The wider rules that the user may keep for this action, from the narrowest to the widest."""
    match action.effect:
        case "command":
            return [
                WiderRule(f"every command that starts with {start}", f"{action.tool}({start} *)")
                for start in _starts(action.subject)
            ]
        case "read" | "write":
            path = Path(action.subject)
            folder = workdir if path.is_relative_to(workdir) else path if path.is_dir() else path.parent
            what, tool = ("edit", "*_file") if action.effect == "write" else (action.tool, action.tool)
            return [WiderRule(encodable(f"every {what} in {folder}"), rules.within(tool, str(folder)))]
        case "fetch":
            url = urlsplit(action.subject)
            return [
                WiderRule(
                    f"every page of {url.netloc}", rules.within(action.tool, f"{url.scheme}://{url.netloc}")
                )
            ]
    return []


def _starts(command: str) -> list[str]:
    """The program with its subcommands, then with fewer.

    A wrapper is never offered alone, as it runs anything.
    """
    if not shell.is_single(command):
        return []
    words = list(takewhile(_PLAIN_WORD.fullmatch, command.split()))[:3]
    shortest = 2 if shell.split(command).wrapped else 1
    starts = (" ".join(words[:count]) for count in range(len(words), shortest - 1, -1))
    return [start for start in starts if not start.endswith(" -m")][:2]
