"""Writing a foreign agent's soul, memory and skills into the home."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter
from wildgecu_tui.home.files import read_text, write_text
from wildgecu_tui.home.home import MAIN, Home
from wildgecu_tui.home.skill_files import copy_folder
from wildgecu_tui.home.skills import FILE_NAME, Skill
from wildgecu_tui.importing.foreign import ForeignAgent
from wildgecu_tui.text import plural

# The memory is part of every request, and a year of daily notes must not be.
_MOST_NOTE_CHARS = 6_000
_NAME_LINE = re.compile(r"^name[ \t]*:.*\n", re.MULTILINE | re.IGNORECASE)


class Memory:
    """The agent's memory with as many of its notes as fit. The others become files in its workspace."""

    def __init__(self, foreign: ForeignAgent, read: Callable[[Path], str], *, with_user: bool) -> None:
        parts, room = [foreign.memory], _MOST_NOTE_CHARS
        if with_user and foreign.about_user:
            parts.append(f"## About the user\n\n{foreign.about_user}")
        self._files: dict[str, str] = {}
        for path in foreign.notes:
            room -= len(note := read(path))
            if note and room >= 0:
                parts.append(f"## {path.stem}\n\n{note}")
            elif note:
                self._files[path.name] = note
        if self._files:
            parts.append("- More of my notes are in the folder memory/ of my workspace. I can grep them.")
        self.text = "\n\n".join(filter(None, parts))

    @property
    def detail(self) -> str:
        files = f", and {plural(len(self._files), 'note')} as files in its workspace" if self._files else ""
        return plural(len(self.text), "character") + files

    def save(self, agent: Home) -> None:
        for name, note in self._files.items():
            path = agent.workspace / "memory" / name
            while os.path.lexists(path) and read_text(path).strip() != note:
                path = path.with_stem(f"{path.stem}-imported")
            write_text(path, f"{note}\n")
        write_text(agent.memory_file, f"{self.text}\n")


def give_soul(agent: Home, soul: str, description: str) -> None:
    """Create an agent with this soul. The main agent always exists, so it only gets the soul."""
    if agent.name == MAIN:
        write_text(agent.soul_file, f"{soul}\n")
    else:
        agent.create_agent(agent.name, soul, description=description)


def copy_skill(skill: Skill, agent: Home, name: str) -> None:
    """Copy the skill under that name, without the skills inside it, which are imported by themselves."""
    text = read_text(skill.file)
    if name != skill.name or name != skill.folder.name:
        document = front_matter.split(text, skill.file)
        header = f'name: "{name}"\n{_NAME_LINE.sub("", document.header)}'
        text = "".join(document._replace(header=header))

    def leave_out(path: Path) -> bool:
        # The skill's own file is written anew, since a copy of it could be a link into the source.
        return path == skill.file or (path / FILE_NAME).is_file()

    try:
        copy_folder(skill.folder, agent.skills / name, text=text, leave_out=leave_out)
    except shutil.Error as error:
        raise UserError(f"{error.args[0][0][0]} cannot be copied.") from error
