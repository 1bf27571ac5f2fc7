"""Skills: instructions in a `SKILL.md` that an agent loads when it needs them."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, field

from wildgecu_tui.errors import UserError
from wildgecu_tui.home import front_matter
from wildgecu_tui.home.config import AgentConfig, Config, parse
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import MAIN, Home, check_file_name
from wildgecu_tui.home.yaml_read import Warn, decode, ignore
from wildgecu_tui.text import did_you_mean

FILE_NAME = "SKILL.md"
_LOOSE_KEY = re.compile(
    r"^(name|description|disable-model-invocation)[ \t]*:[ \t]*(?![|>])(\S.*)$", re.MULTILINE | re.IGNORECASE
)
_MAX_DEPTH = 6
_SUPPORT_FOLDERS = ("assets", "examples", "node_modules", "references", "scripts", "templates", "venv")
_NOT_A_SKILL = re.compile(r"readme|description|licen[sc]e|contributing|changelog|index", re.IGNORECASE)


class Skill(Struct):
    name: str
    description: str
    body: str
    folder: Path
    agent: str
    for_model: bool = True  # if not, it is only a slash command
    file_name: str = FILE_NAME

    @property
    def file(self) -> Path:
        return self.folder / self.file_name


class _Header(Struct):
    name: str = ""
    description: str = ""
    only_command: bool = field(default=False, name="disable-model-invocation")


def load_skills(home: Home, warn: Warn = ignore, replaced: Warn = ignore) -> list[Skill]:
    """The agent's own skills, those of main and those in `skill_dirs`. The first of a name wins.

    `warn` hears of each that cannot be loaded, and `replaced` of each that gives way to a nearer one.
    """
    folders = {owner.skills: owner for owner in (home, home.agent(MAIN))}
    skills: dict[str, Skill] = {}
    for folder, owner in (folders | added_folders(home, warn)).items():
        for skill in skills_in(folder, owner, warn):
            first = skills.setdefault(skill.name, skill)
            if first is not skill and not first.file.samefile(skill.file):
                report = warn if first.folder.is_relative_to(folder) else replaced
                report(f"{skill.file}: not loaded, since {first.file} is also named '{skill.name}'.")
    return sorted(skills.values(), key=lambda skill: skill.name)


def added_folders(home: Home, warn: Warn = ignore) -> dict[Path, Home]:
    """The folders of `skill_dirs`, each with the agent whose config names it."""
    folders: dict[Path, Home] = {}
    for owner, path, kind in (
        (home, home.agent_config_file, AgentConfig),
        (home.agent(MAIN), home.config_file, Config),
    ):
        try:
            text = read_text(path)
            names = parse(text, kind, home, None).skill_dirs if "skill_dirs" in text else []  # type: ignore[type-var,attr-defined]
        except FileError as error:
            warn(f"{error} The skills of its skill_dirs are not loaded.")
            continue
        for name in names:
            folder = Path(os.path.realpath(owner.folder / os.path.expanduser(name.replace("\0", ""))))  # noqa: PTH111
            if not os.path.isdir(folder):  # noqa: PTH112
                warn(f"{path}: skill_dirs names {name}, which is not a folder.")
            elif any(agent.folder.is_relative_to(folder) for agent in home.agents()):
                warn(
                    f"{path}: skill_dirs names {name}, which holds an agent's own files. Name one inside it."
                )
            else:
                folders.setdefault(folder, owner)
    return folders


def skills_in(folder: Path, owner: Home, warn: Warn = ignore) -> Iterator[Skill]:
    """The skills in a folder and in its category folders."""
    for path in _skill_files(folder, warn, set()) if os.path.lexists(folder) else ():
        try:
            status = path.stat()
            yield _cached(path, owner.name, (status.st_ino, status.st_ctime_ns, status.st_size))
        except FileError as error:
            warn(str(error))
        except OSError as error:
            warn(f"{path}: cannot be read ({error.strerror}).")


def parse_skill(text: str, path: Path, agent: str = MAIN) -> Skill:
    document = front_matter.split(text, path)
    # Published skills often have `description: Use when: …` or `Name:`, which other agents accept.
    loose = {key.lower(): value.strip().strip("'\"") for key, value in _LOOSE_KEY.findall(document.header)}
    try:
        header = decode(document.header, _Header, path, first_line=document.header_line)
    except FileError:
        if "description" not in loose:
            raise
        header = _Header(only_command=loose.get("disable-model-invocation", "false").lower() != "false")
    name = (header.name or loose.get("name", "")).strip()
    description = " ".join((header.description or loose.get("description", "")).split())
    # The name is also a slash command, which cannot hold a space.
    name = name if len(name.split()) == 1 and name.isprintable() else "-".join(path.parent.name.split())
    body = document.body.strip()
    return Skill(name, description, body, path.parent, agent, not header.only_command, path.name)


def find_skill(home: Home, name: str) -> Skill:
    skills = load_skills(home)
    if found := next((skill for skill in skills if name in (skill.name, skill.folder.name)), None):
        return found
    hint = did_you_mean(name, [skill.name for skill in skills])
    raise UserError(f"{home.name} has no skill named '{name}'.{hint} `wildgecu skill ls` shows them all.")


def add_skill(home: Home, name: str, description: str, body: str) -> Path:
    from wildgecu_tui.home.yaml_edit import edited, set_keys

    path = home.skills / check_file_name(name, "skill") / FILE_NAME
    if path.exists():
        raise UserError(f"The skill '{name}' already exists. Edit {path}, or remove it first.")
    home.create()
    header = edited("", set_keys(name=name, description=description), path)
    write_text(path, f"---\n{header}---\n{body.strip()}\n")
    return path


def remove_skill(home: Home, name: str) -> None:
    import shutil

    folder = home.skills / check_file_name(name, "skill")
    # A broken skill can be removed too, but not a category with all that is in it.
    if not os.path.lexists(folder) or any(
        file.parent != folder for file in _skill_files(folder, ignore, set())[:1]
    ):
        skill = find_skill(home, name)
        folder = skill.folder
        if skill.agent != home.name and folder.is_relative_to(home.agent(MAIN).skills):
            raise UserError(f"'{name}' is a skill of main. Remove it with `wildgecu skill rm {name}`.")
        if home.skills not in folder.parents or not folder.parent.resolve().is_relative_to(
            home.skills.resolve()
        ):
            raise UserError(f"'{name}' lies in {folder.resolve()}, outside the home. Delete it there.")
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)


@lru_cache(maxsize=4096)
def _cached(path: Path, agent: str, _version: object) -> Skill:
    """Every turn lists the skills, and there can be hundreds."""
    return parse_skill(read_text(path), path, agent)


def _skill_files(
    folder: Path, warn: Warn, seen: set[str], depth: int = 0, inside: bool = False
) -> list[Path]:
    """With `inside`, the folder lies in a skill, so whatever else it holds is that skill's own."""
    if (real := os.path.realpath(folder)) in seen:
        return []
    seen.add(real)
    try:
        entries = sorted((e for e in os.scandir(folder) if e.name[0] != "."), key=lambda entry: entry.name)
    except OSError as error:
        warn(f"{folder}: cannot be read ({error.strerror}).")
        return []
    found = [Path(entry) for entry in entries if entry.name.lower() == FILE_NAME.lower()][:1]
    inside, strays = inside or bool(found), []
    for entry in entries:
        if os.path.isdir(entry):  # noqa: PTH112
            if depth < _MAX_DEPTH and not (inside and entry.name in _SUPPORT_FOLDERS):
                found += _skill_files(Path(entry), warn, seen, depth + 1, inside)
            elif not inside:
                warn(f"{entry.path}: not loaded, since it lies more than {_MAX_DEPTH} folders deep.")
        elif not inside and not os.path.exists(entry):  # noqa: PTH110
            warn(f"{entry.path}: this link leads nowhere.")
        elif re.search(r"\.(md|md\.txt|zip|skill)$", entry.name.lower()):
            strays.append(entry)
    for entry in () if inside else strays:
        if not _NOT_A_SKILL.match(entry.name):
            warn(f"{entry.path}: not loaded. A skill is a folder with a file named {FILE_NAME}.")
    if depth and not inside and not found and not strays and not any(map(os.path.isdir, entries)):
        warn(f"{folder}: not loaded, since it has no {FILE_NAME}.")
    return found
