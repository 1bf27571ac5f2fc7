"""Skills: instructions in `skills/<name>/SKILL.md` that an agent loads when it needs them."""

import re
from pathlib import Path

from msgspec import Struct

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import MAIN, Home, check_file_name
from wildgecu_tui.home.yaml_read import Warn, decode, ignore
from wildgecu_tui.text import did_you_mean

_LOOSE_KEY = re.compile(r"^(name|description):[ \t]+(?![|>])(\S.*)$", re.MULTILINE)


class Skill(Struct):
    name: str
    description: str
    body: str
    folder: Path
    agent: str


class _Header(Struct):
    name: str = ""
    description: str = ""


def load_skills(home: Home, warn: Warn = ignore) -> list[Skill]:
    """Main's skills and the agent's own, which win. A broken one is reported and left out."""
    skills: dict[str, Skill] = {}
    for owner in dict.fromkeys((home.agent(MAIN), home)):
        for path in sorted(owner.skills.glob("[!.]*/SKILL.md")):
            try:
                skill = _read(path, owner)
            except FileError as error:
                warn(str(error))
            else:
                skills[skill.name] = skill
    return sorted(skills.values(), key=lambda skill: skill.name)


def find_skill(home: Home, name: str) -> Skill:
    skills = load_skills(home)
    if found := next((skill for skill in skills if name in (skill.name, skill.folder.name)), None):
        return found
    hint = did_you_mean(name, [skill.name for skill in skills])
    raise UserError(f"{home.name} has no skill named '{name}'.{hint} `wildgecu skill ls` shows them all.")


def add_skill(home: Home, name: str, description: str, body: str) -> Path:
    from wildgecu_tui.home.yaml_edit import edited, set_keys

    path = home.skills / check_file_name(name, "skill") / "SKILL.md"
    if path.exists():
        raise UserError(f"The skill '{name}' already exists. Edit {path}, or remove it first.")
    home.create()
    header = edited("", set_keys(name=name, description=description), path)
    write_text(path, f"---\n{header}---\n{body.strip()}\n")
    return path


def remove_skill(home: Home, name: str) -> None:
    import shutil

    folder = home.skills / check_file_name(name, "skill")
    if not folder.is_dir():
        skill = find_skill(home, name)
        if skill.agent != home.name:
            raise UserError(f"'{name}' is a skill of main. Remove it with `wildgecu skill rm {name}`.")
        folder = skill.folder
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)


def _read(path: Path, owner: Home) -> Skill:
    document = front_matter.split(read_text(path), path)
    try:
        header = decode(document.header, _Header, path, first_line=document.header_line)
    except FileError:
        # Published skills often have `description: Use when: …`, which other agents accept.
        loose = {key: value.strip().strip("'\"") for key, value in _LOOSE_KEY.findall(document.header)}
        if "description" not in loose:
            raise
        header = _Header(**loose)
    # The name is also a slash command, which cannot hold a space.
    name = header.name.strip() if len(header.name.split()) == 1 else path.parent.name
    return Skill(name, " ".join(header.description.split()), document.body.strip(), path.parent, owner.name)
