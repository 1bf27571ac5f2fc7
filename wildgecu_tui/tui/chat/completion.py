"""What `/` and `@` may be completed to."""

import asyncio
import re
from pathlib import Path
from typing import NamedTuple

from wildgecu_tui.protocol import slash
from wildgecu_tui.text import best_matches
from wildgecu_tui.tui.team import Team, usable_references

_COMMAND = re.compile(r"/([\w.:-]*)")
_ARGUMENT = re.compile(r"/(open|model) +(\S*)")
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]*)|(\S*))\Z')
_MOST = 50


class Suggestion(NamedTuple):
    replaces: str  # the text just before the cursor
    text: str
    label: str
    detail: str = ""
    sends: bool = False  # whether Enter also sends the message, because no argument has to follow

    @property
    def is_typed(self) -> bool:
        return self.replaces == self.text.rstrip()


def suggest_commands(before: str, team: Team) -> list[Suggestion]:
    if typed := _COMMAND.fullmatch(before):
        commands = slash.available(team.current)
        found = best_matches(typed[1], commands, lambda command: command.name)
        if exact := slash.built_in(typed[1]):
            found = [exact._replace(name=typed[1]), *(command for command in found if command != exact)]
        return [
            Suggestion(before, f"/{it.name} ", f"/{it.name} {it.args}", it.description, sends=not it.args)
            for it in found
        ]
    if typed := _ARGUMENT.fullmatch(before):
        names = [it.name for it in team.agents] if typed[1] == "open" else usable_references(team.config)
        return [Suggestion(typed[2], name, name, sends=True) for name in best_matches(typed[2], names)]
    return []


def mention_at_end(before: str) -> re.Match[str] | None:
    return _MENTION.search(before, max(0, len(before) - 1000))


async def suggest_files(mention: re.Match[str], folder: Path) -> list[Suggestion]:
    paths = await asyncio.to_thread(_find_files, folder, mention[1] or mention[2] or "")
    return [Suggestion(mention[0], _spelled(path), path) for path in paths]


def _find_files(folder: Path, query: str) -> list[str]:
    from wildgecu_tui.tui.chat.files import candidates

    return best_matches(query, candidates(folder, query))[:_MOST]


def _spelled(path: str) -> str:
    """The path as a mention. A folder gets no closing quote or space, so completion goes on inside it."""
    quote = '"' if " " in path else ""
    return f"@{quote}{path}" + ("" if path.endswith("/") else f"{quote} ")
